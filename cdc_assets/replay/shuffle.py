"""Scratch files that carry records from one round of tasks to the next, sorted into shards.

A file holds blocks, each of some rows of one shard, then an index of them, and then the length of that.
"""

import os
from collections.abc import Iterable, Iterator
from io import FileIO
from itertools import accumulate, groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.blocks import Blocks, as_blocks, as_frame
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import Ints

FRAME_BYTES = 12 * 2**20
"""About the size of the frames that are dealt, and read back, at one time."""

_CELL_BYTES = 4
"""What a value takes in a frame beyond what it takes in a block."""
_FOOTER_BYTES = 8
_NUMBER = np.dtype("<i8")
_ENTRY_NUMBERS = 4
"""A block's shard, its start, its size and its number of rows."""


class _Block(NamedTuple):
    path: Path
    start: int
    size: int
    row_count: int


class Shuffle:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._index: list[bytes] = []
        self.size = 0
        """About the memory that all the rows take as frames."""

    def deal(self, frame: Frame, shards: Ints) -> None:
        """Write each row to its shard."""
        if not len(frame):
            return
        counts = np.bincount(shards)
        filled = np.flatnonzero(counts)
        data, offsets = as_blocks(frame, ((counts > 0).cumsum() - 1)[shards])
        with self._path.open("ab") as file:
            entries = np.column_stack([filled, file.tell() + offsets[:-1], np.diff(offsets), counts[filled]])
            file.write(data)
        self._index.append(entries.astype(_NUMBER).tobytes())
        self.size += _size_as_frame(len(data), len(frame), frame.schema)

    def close(self) -> list[Path]:
        """The file, or none if nothing was dealt."""
        if not self._index:
            return []
        with self._path.open("ab") as file:
            file.writelines([*self._index, sum(map(len, self._index)).to_bytes(_FOOTER_BYTES)])
        return [self._path]


class Shard:
    """The rows of one shard of some files, or of neighbouring shards. It can be read more than once."""

    def __init__(self, paths: Iterable[Path], shards: int | range, schema: pa.Schema) -> None:
        self._schema = schema
        wanted = range(shards, shards + 1) if isinstance(shards, int) else shards
        self._blocks = [block for path in paths for block in _find_blocks(path, wanted)]
        self.row_count = sum(block.row_count for block in self._blocks)
        self.size = _size_as_frame(sum(block.size for block in self._blocks), self.row_count, schema)

    def frames(self) -> Iterator[Frame]:
        """Small blocks are joined, since each frame has a cost of its own."""
        waiting, size = [], 0
        for block in self._blocks:
            waiting.append(block)
            if (size := size + _size_as_frame(block.size, block.row_count, self._schema)) >= FRAME_BYTES:
                yield as_frame(_read(waiting), self._schema)
                waiting, size = [], 0
        if waiting:
            yield as_frame(_read(waiting), self._schema)

    def whole(self) -> Frame:
        return as_frame(_read(self._blocks), self._schema)


def _size_as_frame(stored_size: int, row_count: int, schema: pa.Schema) -> int:
    return stored_size + row_count * len(schema) * _CELL_BYTES


def _read(blocks: list[_Block]) -> Blocks:
    offsets = np.array([0, *accumulate(block.size for block in blocks)], np.int64)
    data = free = np.empty(offsets[-1], np.uint8).data
    for path, of_file in groupby(blocks, attrgetter("path")):
        with FileIO(path) as file:  # a buffer would read past each small block, and copy it twice
            for block in of_file:
                file.seek(block.start)
                _fill(free[: block.size], file)
                free = free[block.size :]
    return Blocks(data, offsets)


def _fill(unread: memoryview, file: FileIO) -> None:
    while unread:
        if not (count := file.readinto(unread)):
            raise OSError(f"{file.name} is cut short")
        unread = unread[count:]


def _find_blocks(path: Path, shards: range) -> list[_Block]:
    with FileIO(path) as file:
        file.seek(-_FOOTER_BYTES, os.SEEK_END)
        index = np.empty(length := int.from_bytes(file.read(_FOOTER_BYTES)), np.uint8)
        file.seek(-_FOOTER_BYTES - length, os.SEEK_END)
        _fill(index.data, file)
    entries = index.view(_NUMBER).reshape(-1, _ENTRY_NUMBERS)
    wanted = entries[(entries[:, 0] >= shards.start) & (entries[:, 0] < shards.stop), 1:]
    return [_Block(path, *entry) for entry in wanted.tolist()]
