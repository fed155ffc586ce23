"""Files that carry frames, or lists of items, from one task to another."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa
from msgspec import msgpack

from cdc_assets.replay.columnar.frames import Frame, concatenated, empty_frame

Item = TypeVar("Item")

_PIECE_ITEMS = 1000
_LENGTH_BYTES = 8


class Spill:
    """Writes pieces, each after its length."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_empty = True

    def add_frame(self, frame: Frame) -> None:
        if len(frame):
            self._write([frame.serialize()])

    def add_items(self, items: Sequence[Any]) -> None:
        if starts := range(0, len(items), _PIECE_ITEMS):
            self._write(msgpack.encode(items[start : start + _PIECE_ITEMS]) for start in starts)

    def close(self) -> list[Path]:
        """The file, or none if nothing was spilled."""
        return [] if self._is_empty else [self._path]

    def _write(self, pieces: Iterable[Any]) -> None:
        self._is_empty = False
        with self._path.open("ab") as file:
            for piece in pieces:
                file.writelines([len(piece).to_bytes(_LENGTH_BYTES), piece])


def spill_frame(path: Path, frame: Frame) -> list[Path]:
    spill = Spill(path)
    spill.add_frame(frame)
    return spill.close()


def spill_items(path: Path, items: Sequence[Any]) -> list[Path]:
    spill = Spill(path)
    spill.add_items(items)
    return spill.close()


def read_frame(paths: Iterable[Path], schema: pa.Schema) -> Frame:
    """All the frames of these files as one."""
    frames = [pa.ipc.read_record_batch(piece, schema) for path in paths for piece in _read_pieces(path)]
    return concatenated(frames or [empty_frame(schema)])


class Items(Generic[Item]):
    """What `spill_items` wrote. It can be read more than once."""

    def __init__(self, paths: Sequence[Path], kind: type[Item]) -> None:
        self._paths = paths
        self._decode = msgpack.Decoder(list[kind]).decode  # type: ignore[valid-type]

    def __iter__(self) -> Iterator[Item]:
        for path in self._paths:
            for piece in _read_pieces(path):
                yield from self._decode(piece)


def _read_pieces(path: Path) -> Iterator[pa.Buffer]:
    with pa.OSFile(str(path)) as file:
        while length := file.read(_LENGTH_BYTES):
            yield file.read_buffer(int.from_bytes(length))


def discard(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
