"""Scratch files that carry records from one round of tasks to the next, sorted into shards."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
from msgspec import msgpack

from cdc_assets.replay.columnar.frames import Frame, concatenated, empty_frame
from cdc_assets.replay.columnar.vectors import Ints, order_by, runs, take

Item = TypeVar("Item")

FRAME_BYTES = 12 * 2**20
"""About the size of the frames that are spilled, and read back, at one time."""

_PIECE_ITEMS = 1000
_FOOTER_BYTES = 8
_INDEX = np.dtype("<i8")


class Spill:
    """Writes pieces, and then an index of their shards."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pieces: list[tuple[int, int, int]] = []
        """The shard, offset and length of each."""

    def deal(self, frame: Frame, shards: Ints) -> None:
        """Write each row to its shard."""
        if (shards[1:] < shards[:-1]).any():
            order = order_by(shards)
            frame, shards = take(frame, order), shards[order]
        if len(frame):
            self._write((shard, frame.slice(start, length).serialize()) for shard, start, length in runs(shards))

    def add_frame(self, frame: Frame) -> None:
        """To shard 0."""
        if len(frame):
            self._write([(0, frame.serialize())])

    def add_items(self, items: Sequence[Any]) -> None:
        """To shard 0."""
        if starts := range(0, len(items), _PIECE_ITEMS):
            self._write((0, msgpack.encode(items[start : start + _PIECE_ITEMS])) for start in starts)

    def close(self) -> list[Path]:
        """The file, or none if nothing was spilled."""
        if not self._pieces:
            return []
        index = np.array(self._pieces, _INDEX).tobytes()
        with self._path.open("ab") as file:
            file.write(index + len(index).to_bytes(_FOOTER_BYTES))
        return [self._path]

    def _write(self, pieces: Iterable[tuple[int, Any]]) -> None:
        with self._path.open("ab") as file:
            offset = file.tell()
            for shard, piece in pieces:
                self._pieces.append((shard, offset, len(piece)))
                offset += file.write(piece)


def spill_frame(path: Path, frame: Frame) -> list[Path]:
    spill = Spill(path)
    spill.add_frame(frame)
    return spill.close()


def spill_items(path: Path, items: Sequence[Any]) -> list[Path]:
    spill = Spill(path)
    spill.add_items(items)
    return spill.close()


class Shard:
    """The frames of one shard of some spill files. It can be read more than once."""

    def __init__(self, paths: Iterable[Path], number: int, schema: pa.Schema) -> None:
        self._schema = schema
        self._places = {path: _find_pieces(path, number) for path in paths}
        self.size = sum(length for places in self._places.values() for _, length in places)

    def _pieces(self) -> Iterator[Frame]:
        for path, places in self._places.items():
            for piece in _read_pieces(path, places):
                yield pa.ipc.read_record_batch(piece, self._schema)

    def frames(self) -> Iterator[Frame]:
        """Small pieces are joined, since each frame has a cost of its own."""
        waiting, size = [], 0
        for piece in self._pieces():
            waiting.append(piece)
            if (size := size + piece.get_total_buffer_size()) >= FRAME_BYTES:
                yield concatenated(waiting)
                waiting, size = [], 0
        if waiting:
            yield concatenated(waiting)

    def whole(self) -> Frame:
        return concatenated(list(self._pieces()) or [empty_frame(self._schema)])


class Items(Generic[Item]):
    """What `spill_items` wrote. It can be read more than once."""

    def __init__(self, paths: Sequence[Path], kind: type[Item]) -> None:
        self._paths = paths
        self._decode = msgpack.Decoder(list[kind]).decode  # type: ignore[valid-type]

    def pieces(self) -> Iterator[list[Item]]:
        for path in self._paths:
            yield from map(self._decode, _read_pieces(path, _find_pieces(path, 0)))

    def __iter__(self) -> Iterator[Item]:
        for piece in self.pieces():
            yield from piece


def _find_pieces(path: Path, shard: int) -> list[list[int]]:
    with path.open("rb", buffering=0) as file:
        file.seek(-_FOOTER_BYTES, os.SEEK_END)
        length = int.from_bytes(file.read(_FOOTER_BYTES))
        file.seek(-_FOOTER_BYTES - length, os.SEEK_END)
        index = np.frombuffer(file.read(length), _INDEX).reshape(-1, 3)
    places: list[list[int]] = index[index[:, 0] == shard, 1:].tolist()
    return places


def _read_pieces(path: Path, places: list[list[int]]) -> Iterator[pa.Buffer]:
    if places:
        with pa.OSFile(str(path)) as file:
            for offset, length in places:
                file.seek(offset)
                yield file.read_buffer(length)


def discard(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
