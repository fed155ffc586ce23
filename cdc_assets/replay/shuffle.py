"""Scratch files that carry records from one round of tasks to the next, sorted into shards.

A file holds runs, each of the heads and then the bodies of some rows in the order of their shards. An index follows.
"""

import os
from collections.abc import Iterable, Iterator
from io import FileIO
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.frames import Frame, empty_frame
from cdc_assets.replay.columnar.row_form import as_frame, as_rows, head_of
from cdc_assets.replay.columnar.vectors import Ints, order_by

FRAME_BYTES = 12 * 2**20
"""About the size of the frames that are dealt, and read back, at one time."""

_FOOTER_BYTES = 8
_ENTRY = np.dtype([("shard", "<i8"), ("heads", "<i8", 2), ("bodies", "<i8", 2)])
"""Where the rows of one shard start and end in one run."""


class _Piece(NamedTuple):
    """Some rows of one run."""

    path: Path
    heads: range
    bodies: range

    @property
    def size(self) -> int:
        return len(self.heads) + len(self.bodies)


class Shuffle:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._index: list[bytes] = []

    def deal(self, frame: Frame, shards: Ints) -> None:
        """Write each row to its shard."""
        if not len(frame):
            return
        order = order_by(shards)
        heads, bodies, offsets = as_rows(frame, order)
        ordered = shards[order]
        starts = np.flatnonzero(np.diff(ordered, prepend=-1))
        bounds = np.column_stack([starts, np.append(starts[1:], len(order))])
        entries = np.empty(len(starts), _ENTRY)
        entries["shard"] = ordered[starts]
        with self._path.open("ab") as file:
            entries["heads"] = file.tell() + bounds * head_of(frame.schema).itemsize
            file.write(heads)
            entries["bodies"] = file.tell() + offsets[bounds]
            file.write(bodies)
        self._index.append(entries.tobytes())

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
        self._pieces = [piece for path in paths for piece in _find_pieces(path, wanted)]
        self.size = sum(piece.size for piece in self._pieces)
        self.row_count = sum(len(piece.heads) for piece in self._pieces) // head_of(schema).itemsize

    def frames(self) -> Iterator[Frame]:
        """Small pieces are joined, since each frame has a cost of its own."""
        waiting, size = [], 0
        for piece in self._pieces:
            waiting.append(piece)
            if (size := size + piece.size) >= FRAME_BYTES:
                yield self._read(waiting)
                waiting, size = [], 0
        if waiting:
            yield self._read(waiting)

    def whole(self) -> Frame:
        return self._read(self._pieces) if self._pieces else empty_frame(self._schema)

    def _read(self, pieces: list[_Piece]) -> Frame:
        heads, bodies = _Filling(each.heads for each in pieces), _Filling(each.bodies for each in pieces)
        for path, of_file in groupby(pieces, attrgetter("path")):
            with FileIO(path) as file:  # a buffer would read past each small piece, and copy it twice
                for piece in of_file:
                    heads.read(file, piece.heads)
                    bodies.read(file, piece.bodies)
        return as_frame(heads.whole, bodies.whole, self._schema)


class _Filling:
    """Memory that parts of files are read into, one after another."""

    def __init__(self, parts: Iterable[range]) -> None:
        self.whole = self._free = np.empty(sum(map(len, parts)), np.uint8).data

    def read(self, file: FileIO, part: range) -> None:
        file.seek(part.start)
        unread, self._free = self._free[: len(part)], self._free[len(part) :]
        while unread:
            if not (count := file.readinto(unread)):
                raise OSError(f"{file.name} is cut short")
            unread = unread[count:]


def _find_pieces(path: Path, shards: range) -> list[_Piece]:
    with path.open("rb") as file:
        file.seek(-_FOOTER_BYTES, os.SEEK_END)
        length = int.from_bytes(file.read(_FOOTER_BYTES))
        file.seek(-_FOOTER_BYTES - length, os.SEEK_END)
        index = np.frombuffer(file.read(length), _ENTRY)
    entries = index[(index["shard"] >= shards.start) & (index["shard"] < shards.stop)]
    pieces: list[_Piece] = []
    for heads, bodies in zip(entries["heads"].tolist(), entries["bodies"].tolist(), strict=True):
        if pieces and (pieces[-1].heads.stop, pieces[-1].bodies.stop) == (heads[0], bodies[0]):
            neighbour = pieces.pop()
            heads[0], bodies[0] = neighbour.heads.start, neighbour.bodies.start
        pieces.append(_Piece(path, range(*heads), range(*bodies)))
    return pieces
