"""Rows on disk, in small compressed blocks ordered by the key's slot, so that a few keys are found without the rest."""

import mmap
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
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


_split_block = msgpack.Decoder(list[Raw]).decode
_decode_entries = msgpack.Decoder(list[Entry]).decode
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


def find_rows(paths: Sequence[Path], keys: Collection[str]) -> dict[str, Row]:
    """The newest row of each key that has one. The files are given oldest first."""
    wanted = np.array(sorted({slot_of(key.encode()) for key in keys}), _SLOT)
    found: dict[str, Row | None] = {}
    for path in paths if keys else ():
        file = _RowFile(path)
        starts, ends = file.slots.searchsorted(wanted), file.slots.searchsorted(wanted, "right")
        spans = zip(starts[starts < ends].tolist(), ends[starts < ends].tolist(), strict=True)
        entries = file.pick(index for start, end in spans for index in range(start, end))
        found |= {entry.key: entry.row for entry in entries if entry.key in keys}
    return {key: row for key, row in found.items() if row is not None}


def read_entries(path: Path, slots: range) -> Iterator[Entry]:
    file = _RowFile(path)
    start, end = file.slots.astype(np.int64).searchsorted([slots.start, slots.stop]).tolist()
    for number in range(start // _BLOCK_ENTRIES, -(-end // _BLOCK_ENTRIES) if start < end else 0):
        first = number * _BLOCK_ENTRIES
        yield from _decode_entries(file.block(number))[max(start - first, 0) : end - first]


class _RowFile:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        count = int.from_bytes(self._data[-8:])
        slots_start = len(self._data) - 8 - count * _SLOT.itemsize
        offsets_start = slots_start - (-(-count // _BLOCK_ENTRIES) + 1) * _OFFSET.itemsize
        self._offsets = np.frombuffer(self._data[offsets_start:slots_start], _OFFSET)
        self.slots = np.frombuffer(self._data[slots_start:-8], _SLOT).copy()
        self._decompress = zstandard.ZstdDecompressor().decompress

    def block(self, number: int) -> bytes:
        return self._decompress(self._data[self._offsets[number] : self._offsets[number + 1]])

    def pick(self, indexes: Iterable[int]) -> Iterator[Entry]:
        for number, within in groupby(indexes, lambda index: index // _BLOCK_ENTRIES):
            block = _split_block(self.block(number))
            yield from (_decode_entry(block[index % _BLOCK_ENTRIES]) for index in within)
