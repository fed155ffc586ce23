"""Pieces on disk, in small compressed blocks ordered by slot, so that a few keys are found without the rest."""

import mmap
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import zstandard

from cdc_assets.replay.columnar.blocks import Blocks, as_blocks, as_frame
from cdc_assets.replay.columnar.frames import Frame, concatenated
from cdc_assets.replay.columnar.vectors import Ints, encode, flags, greatest_by, least_by, order_by, take, where
from cdc_assets.replay.job import Job, slots_of
from cdc_assets.replay.kept import Kept, keep
from cdc_assets.replay.pieces import NO_PIECES, PIECES

_BLOCK_PIECES = 128
_BLOCKS_HELD = 256
_SLOT, _OFFSET = np.dtype("<u4"), np.dtype("<u8")


def keep_pieces(job: Job, pieces: Frame) -> Kept:
    """The file holds the blocks, their offsets, each piece's slot, and the number of pieces."""
    slots = slots_of(pieces["key"]).astype(_SLOT)
    order = order_by(slots.astype(np.int64))
    data, bounds = as_blocks(take(pieces, order), np.arange(len(pieces)) // _BLOCK_PIECES)
    compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
    blocks = [compress(data[start:end]) for start, end in pairwise(bounds.tolist())]
    offsets = np.cumsum([0, *map(len, blocks)]).astype(_OFFSET)
    with (path := job.new_file("rows")).open("wb") as file:
        file.writelines([*blocks, offsets.tobytes(), slots[order].tobytes(), len(pieces).to_bytes(8)])
    return keep(path)


def find_pieces(paths: Sequence[Path], keys: pa.Array) -> Frame:
    """Of the newest row of each key that has one. The files are given oldest first."""
    if not len(keys):
        return NO_PIECES
    slots, found = np.unique(slots_of(keys)).astype(_SLOT), []
    for file in map(_RowFile, paths):
        starts = file.slots.searchsorted(slots)
        lengths = file.slots.searchsorted(slots, "right") - starts
        found.append(file.pick(np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths)))
    pieces = _merged(found)
    return where(pieces, ~flags(pieces["is_replaced"]) & flags(pc.is_in(pieces["key"], value_set=keys)))


def read_pieces(paths: Sequence[Path], slots: range) -> Frame:
    """What the files, given oldest first, together change of the keys in these slots."""
    found = []
    for file in map(_RowFile, paths):
        found.append(file.pick(np.arange(*file.slots.astype(np.int64).searchsorted([slots.start, slots.stop]))))
    return _merged(found)


def _merged(frames: list[Frame]) -> Frame:
    """For each key, the row that the first file with it replaced, and the row that the last one left."""
    frames = [frame for frame in frames if len(frame)]
    if len(frames) <= 1:
        return frames[0] if frames else NO_PIECES
    pieces, files = concatenated(frames), np.repeat(np.arange(len(frames)), list(map(len, frames)))
    keys, distinct = encode(pieces["key"])
    first, last = least_by(keys, files, len(distinct), len(frames)), greatest_by(keys, files, len(distinct), 0)
    return where(pieces, files == np.where(flags(pieces["is_replaced"]), first[keys], last[keys]))


class _RowFile:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        count = int.from_bytes(self._data[-8:])
        slots_start = len(self._data) - 8 - count * _SLOT.itemsize
        offsets_start = slots_start - (-(-count // _BLOCK_PIECES) + 1) * _OFFSET.itemsize
        self._offsets = np.frombuffer(self._data[offsets_start:slots_start], _OFFSET)
        self.slots = np.frombuffer(self._data[slots_start:-8], _SLOT).copy()
        self._decompress = zstandard.ZstdDecompressor().decompress

    def pick(self, indexes: Ints) -> Frame:
        """The indexes must rise."""
        numbers, blocks = np.unique(indexes // _BLOCK_PIECES, return_inverse=True)
        picked = [NO_PIECES]
        for start in range(0, len(numbers), _BLOCKS_HELD):
            held = self._blocks(numbers[start : start + _BLOCKS_HELD].tolist())
            own = slice(*blocks.searchsorted([start, start + _BLOCKS_HELD]))
            places = (blocks[own] - start) * _BLOCK_PIECES + indexes[own] % _BLOCK_PIECES
            picked.append(held if len(places) == len(held) else take(held, places))
        return concatenated(picked[1:] or picked)

    def _blocks(self, numbers: list[int]) -> Frame:
        blocks = [self._decompress(self._data[self._offsets[n] : self._offsets[n + 1]]) for n in numbers]
        return as_frame(Blocks(memoryview(b"".join(blocks)), np.cumsum([0, *map(len, blocks)])), PIECES)
