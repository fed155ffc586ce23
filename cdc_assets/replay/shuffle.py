"""Scratch files that carry records from one round of tasks to the next, sorted into shards.

A file holds blocks, each of some rows of one shard. Then come an entry for each block, in the order of the shards, the
offset of each shard's entries and of their end, and the number of shards. So a task reads only its own entries.
"""

import os
import struct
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
from cdc_assets.replay.columnar.vectors import Ints, order_by

FRAME_BYTES = 12 * 2**20
"""About the size of the frames that are dealt, and read back, at one time."""

_CELL_BYTES = 4
"""What a value takes in a frame beyond what it takes in a block."""
_NUMBER, _ENTRY = struct.Struct("<q"), struct.Struct("<3q")


class _Block(NamedTuple):
    """An entry, and its file."""

    start: int
    end: int
    row_count: int
    path: Path


class Shuffle:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._index: list[Ints] = []
        """Rows of a shard and an entry."""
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
            bounds = file.tell() + offsets
            file.write(data)
        self._index.append(np.column_stack([filled, bounds[:-1], bounds[1:], counts[filled]]))
        self.size += _size_as_frame(len(data), len(frame), frame.schema)

    def close(self) -> list[Path]:
        """The file, or none if nothing was dealt."""
        if not self._index:
            return []
        index = np.concatenate(self._index)
        entries, counts = index[order_by(index[:, 0]), 1:], np.bincount(index[:, 0])
        with self._path.open("ab") as file:
            offsets = file.tell() + _ENTRY.size * np.append(0, counts.cumsum())
            file.write(np.concatenate([entries.ravel(), offsets, [len(counts)]]).astype(_NUMBER.format).data)
        return [self._path]


class Shard:
    """The rows of one shard of some files, or of neighbouring shards. It can be read more than once."""

    def __init__(self, paths: Iterable[Path], shards: int | range, schema: pa.Schema) -> None:
        self._schema = schema
        wanted = range(shards, shards + 1) if isinstance(shards, int) else shards
        self._blocks = [block for path in paths for block in _find_blocks(path, wanted)]
        self.row_count = sum(block.row_count for block in self._blocks)
        self.size = _size_as_frame(sum(block.end - block.start for block in self._blocks), self.row_count, schema)

    def frames(self) -> Iterator[Frame]:
        """Small blocks are joined, since each frame has a cost of its own."""
        waiting, size = [], 0
        for block in self._blocks:
            waiting.append(block)
            if (size := size + _size_as_frame(block.end - block.start, block.row_count, self._schema)) >= FRAME_BYTES:
                yield as_frame(_read(waiting), self._schema)
                waiting, size = [], 0
        if waiting:
            yield as_frame(_read(waiting), self._schema)

    def whole(self) -> Frame:
        return as_frame(_read(self._blocks), self._schema)


def _size_as_frame(stored_size: int, row_count: int, schema: pa.Schema) -> int:
    return stored_size + row_count * len(schema) * _CELL_BYTES


def _read(blocks: list[_Block]) -> Blocks:
    offsets = np.array([0, *accumulate(block.end - block.start for block in blocks)], np.int64)
    data = free = np.empty(offsets[-1], np.uint8).data
    for path, of_file in groupby(blocks, attrgetter("path")):
        with FileIO(path) as file:  # a buffer would read past each small block, and copy it twice
            for start, end in _stretches(of_file):
                _fill(free[: end - start], file, start)
                free = free[end - start :]
    return Blocks(data, offsets)


def _stretches(blocks: Iterable[_Block]) -> list[tuple[int, int]]:
    """Neighbours are read as one."""
    stretches: list[tuple[int, int]] = []
    for start, end, _, _ in blocks:
        follows = bool(stretches) and stretches[-1][1] == start
        stretches.append((stretches.pop()[0] if follows else start, end))
    return stretches


def _find_blocks(path: Path, shards: range) -> list[_Block]:
    """In the order in which they were written."""
    with FileIO(path) as file:
        last = file.seek(-_NUMBER.size, os.SEEK_END)
        count = _number_at(file, last)
        start, end = (
            _number_at(file, last - _NUMBER.size * (count + 1 - min(shard, count)))
            for shard in (shards.start, shards.stop)
        )
        _fill(entries := memoryview(bytearray(end - start)), file, start)
    return [_Block._make((*entry, path)) for entry in sorted(_ENTRY.iter_unpack(entries))]


def _number_at(file: FileIO, start: int) -> int:
    _fill(data := memoryview(bytearray(_NUMBER.size)), file, start)
    return int.from_bytes(data, "little")


def _fill(unread: memoryview, file: FileIO, start: int) -> None:
    file.seek(start)
    while unread:
        if not (count := file.readinto(unread)):
            raise OSError(f"{file.name} is cut short")
        unread = unread[count:]
