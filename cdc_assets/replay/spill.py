"""Scratch files that carry items from one round of tasks to the next, sorted into shards."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Raw, msgpack

Item = TypeVar("Item")

_PIECE_ITEMS = 1000
_FOOTER_BYTES = 8
_INDEX = np.dtype("<i8")

_split = msgpack.Decoder(list[Raw]).decode


def encode_each(items: Sequence[Any]) -> list[Raw]:
    """Encoding a list and splitting that is much faster than encoding its items one by one."""
    return _split(msgpack.encode(items))


class Spill:
    """Append items to `shards`, and call `flush` now and then to bound the memory that they take."""

    def __init__(self, path: Path) -> None:
        self.shards: defaultdict[int, list[Any]] = defaultdict(list)
        self._path = path
        self._pieces: list[tuple[int, int, int]] = []
        """The shard, offset and length of each."""

    def flush(self) -> None:
        if not self.shards:
            return
        encode_into, piece = msgpack.Encoder().encode_into, bytearray()
        with self._path.open("ab", buffering=2**20) as file:
            offset = file.tell()
            for shard, items in self.shards.items():
                for start in range(0, len(items), _PIECE_ITEMS):
                    encode_into(items[start : start + _PIECE_ITEMS], piece)
                    self._pieces.append((shard, offset, len(piece)))
                    offset += file.write(piece)
        self.shards.clear()

    def close(self) -> list[Path]:
        """The file, or none if nothing was spilled."""
        self.flush()
        if not self._pieces:
            return []
        index = np.array(self._pieces, _INDEX).tobytes()
        with self._path.open("ab") as file:
            file.write(index + len(index).to_bytes(_FOOTER_BYTES))
        return [self._path]


def spill_all(path: Path, items: Iterable[Any]) -> list[Path]:
    """Spill the items as shard 0."""
    spill = Spill(path)
    spill.shards[0].extend(items)
    return spill.close()


class Shard(Generic[Item]):
    """One shard of some spill files. It can be read more than once."""

    def __init__(self, paths: Iterable[Path], number: int, kind: type[Item]) -> None:
        self._decode = msgpack.Decoder(list[kind]).decode  # type: ignore[valid-type]
        self._pieces = {path: pieces for path in paths if (pieces := _find_pieces(path, number))}
        self.size = sum(length for pieces in self._pieces.values() for _, length in pieces)

    def pieces(self) -> Iterator[list[Item]]:
        for path, pieces in self._pieces.items():
            with path.open("rb", buffering=0) as file:
                for offset, length in pieces:
                    file.seek(offset)
                    yield self._decode(file.read(length))

    def __iter__(self) -> Iterator[Item]:
        for piece in self.pieces():
            yield from piece


def _find_pieces(path: Path, shard: int) -> list[list[int]]:
    with path.open("rb", buffering=0) as file:
        file.seek(-_FOOTER_BYTES, os.SEEK_END)
        length = int.from_bytes(file.read(_FOOTER_BYTES))
        file.seek(-_FOOTER_BYTES - length, os.SEEK_END)
        index = np.frombuffer(file.read(length), _INDEX).reshape(-1, 3)
    pieces: list[list[int]] = index[index[:, 0] == shard, 1:].tolist()
    return pieces


def discard(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
