"""Rows on disk, in small compressed blocks ordered by the key's slot, so that a few keys are found without the rest."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import zstandard
from msgspec import Raw, Struct, msgpack

from cdc_assets.replay.job import slot_of
from cdc_assets.replay.rows import Row

_BLOCK_ENTRIES = 64
_SLOT, _OFFSET = np.dtype("<u4"), np.dtype("<u8")


class Entry(Struct, array_like=True, gc=False):
    key: str
    row: Row | None
    replaced: Row | None = None
    """The row that the key had in the files before this one."""


_decode_block = msgpack.Decoder(list[Raw]).decode
_decode_entry = msgpack.Decoder(Entry).decode


def write_entries(path: Path, entries: Sequence[Entry]) -> None:
    """The file holds the blocks, their offsets, each entry's slot, and the number of entries."""
    slots = np.array([slot_of(entry.key.encode()) for entry in entries], _SLOT)
    order = slots.argsort()
    ordered = [entries[index] for index in order.tolist()]
    compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
    starts = range(0, len(entries), _BLOCK_ENTRIES)
    blocks = [compress(msgpack.encode(ordered[start : start + _BLOCK_ENTRIES])) for start in starts]
    offsets = np.cumsum([0, *map(len, blocks)]).astype(_OFFSET)
    with path.open("wb") as file:
        file.writelines([*blocks, offsets.tobytes(), slots[order].tobytes(), len(entries).to_bytes(8)])


def find_entries(path: Path, keys: Collection[str], slots: Sequence[int]) -> Iterator[Entry]:
    file = _RowFile(path)
    found = file.read(np.flatnonzero(np.isin(file.slots, np.array(slots, _SLOT))).tolist())
    return (entry for entry in found if entry.key in keys)


def read_entries(path: Path, slots: range) -> Iterator[Entry]:
    file = _RowFile(path)
    start, end = file.slots.astype(np.int64).searchsorted([slots.start, slots.stop]).tolist()
    return file.read(range(start, end))


class _RowFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            file.seek(-8, 2)
            count = int.from_bytes(file.read())
            offset_bytes = (-(-count // _BLOCK_ENTRIES) + 1) * _OFFSET.itemsize
            file.seek(-8 - count * _SLOT.itemsize - offset_bytes, 2)
            self._offsets: list[int] = np.frombuffer(file.read(offset_bytes), _OFFSET).tolist()
            self.slots = np.frombuffer(file.read(count * _SLOT.itemsize), _SLOT)

    def read(self, indexes: Sequence[int]) -> Iterator[Entry]:
        decompress = zstandard.ZstdDecompressor().decompress
        current, block = -1, []
        with self._path.open("rb") as file:
            for index in indexes:
                number, within = divmod(index, _BLOCK_ENTRIES)
                if number != current:
                    file.seek(self._offsets[number])
                    block = _decode_block(decompress(file.read(self._offsets[number + 1] - self._offsets[number])))
                    current = number
                yield _decode_entry(block[within])
