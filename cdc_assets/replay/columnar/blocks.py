"""A frame cut into blocks of rows, each of which can be stored alone and later be joined to any others.

A block has its number of rows, its columns, and a spare word. A column of text is each length plus one, or 0 for null,
and then the texts. Any other is 1 for each value that is given and 0 for null, and then the values.
A run of numbers is packed as the least of them, a width in bytes, and each one's distance from the least in that width.
So a column that says the same in every row takes next to no room.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.buffers import of_built
from cdc_assets.replay.columnar.frames import Frame, empty_frame
from cdc_assets.replay.columnar.vectors import Ints, as_column, contents, flags, given, numbers, order_by, sizes, take
from cdc_assets.replay.compiled import compiled

_TEXT, _FLAG, _BYTE, _NUMBER = range(4)
_KINDS = {pa.string(): _TEXT, pa.binary(): _TEXT, pa.bool_(): _FLAG, pa.uint8(): _BYTE, pa.int64(): _NUMBER}
_DTYPES = {_FLAG: np.bool_, _BYTE: np.uint8, _NUMBER: np.int64}
_WORD = np.dtype("<i8")
_MASKS = np.array([2 ** (8 * width) - 1 for width in range(_WORD.itemsize + 1)], np.uint64)
"""The greatest distance that each width holds."""


class Blocks(NamedTuple):
    data: memoryview
    offsets: Ints
    """Where each block starts, and where the last one ends."""


def as_blocks(frame: Frame, block_of_row: Ints) -> Blocks:
    """No block may be empty. Each has its rows in the frame's order."""
    if native := compiled():
        data, offsets = native.as_blocks(frame.columns, _kinds(frame.schema), block_of_row)
        return Blocks(memoryview(data), np.frombuffer(offsets, np.int64))
    if not len(frame):
        return Blocks(memoryview(b""), np.zeros(1, np.int64))
    order, counts = order_by(block_of_row), np.bincount(block_of_row)
    bounds = np.append(0, counts.cumsum())
    parts = [
        _words(counts),
        *(part for column in frame.columns for part in _parts_of(take(column, order), bounds)),
        _words(np.zeros_like(counts)),
    ]
    by_block = np.arange(len(parts) * len(counts)).reshape(len(parts), -1).T.ravel()
    text, part_starts = contents(take(pa.concat_arrays(parts), by_block))
    return Blocks(memoryview(text), np.append(part_starts[:: len(parts)], len(text)))


def as_frame(blocks: Blocks, schema: pa.Schema) -> Frame:
    if len(blocks.offsets) == 1:
        return empty_frame(schema)
    if native := compiled():
        columns = list(map(of_built, native.as_columns(*blocks, _kinds(schema)), schema.types))
    else:
        columns = list(map(_Reader(blocks).column, schema.types))
    return Frame.from_arrays(columns, schema=schema)


def _kinds(schema: pa.Schema) -> list[int]:
    return list(map(_KINDS.__getitem__, schema.types))


def _parts_of(column: pa.Array, bounds: Ints) -> Iterator[pa.Array]:
    """Each has some bytes for every block."""
    kind, is_given = _KINDS[column.type], given(column).astype(np.int64)
    if kind == _TEXT:
        yield from _packed(sizes(column) + is_given, bounds)
        text, starts = contents(column)
        yield _cut(text, np.append(starts, len(text))[bounds])
    else:
        yield from _packed(is_given, bounds)
        yield from _packed(flags(column).astype(np.int64) if kind == _FLAG else numbers(column), bounds)


def _packed(values: Ints, bounds: Ints) -> Iterator[pa.Array]:
    counts, least = np.diff(bounds), np.minimum.reduceat(values, bounds[:-1])
    widths = _MASKS.searchsorted((np.maximum.reduceat(values, bounds[:-1]) - least).view(np.uint64))
    yield _words(least)
    yield _cut(widths.astype(np.uint8).tobytes(), np.arange(len(bounds)))
    if widest := widths.max():
        distances = (values - least.repeat(counts)).astype(_WORD).view(np.uint8).reshape(len(values), -1)
        is_kept = (np.arange(widest) < widths[:, None]).repeat(counts, axis=0)
        yield _cut(distances[:, :widest][is_kept].tobytes(), np.append(0, (widths * counts).cumsum()))


def _words(values: Ints) -> pa.Array:
    return _cut(values.astype(_WORD).tobytes(), np.arange(len(values) + 1) * _WORD.itemsize)


def _cut(data: bytes, offsets: Ints) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


class _Reader:
    """Moves through all blocks in step."""

    def __init__(self, blocks: Blocks) -> None:
        self._data, self._places = blocks.data, blocks.offsets[:-1]
        self._spare_words = blocks.offsets[1:] - _WORD.itemsize
        self._word_at = np.ndarray(len(blocks.data) - _WORD.itemsize + 1, _WORD, blocks.data, strides=(1,))
        self._counts = self._word_at[self._skip(_WORD.itemsize)]
        self._starts = self._counts.cumsum() - self._counts
        self._rows_in_block = np.arange(self._counts.sum()) - self._starts.repeat(self._counts)

    def column(self, kind: pa.DataType) -> pa.Array:
        codes = self._numbers()
        if _KINDS[kind] != _TEXT:
            return as_column(self._numbers().astype(_DTYPES[_KINDS[kind]]), codes != 0)
        lengths = np.maximum(codes - 1, 0)
        starts = self._skip(np.add.reduceat(lengths, self._starts))
        text = b"".join(map(self._data.__getitem__, map(slice, starts.tolist(), self._places.tolist())))
        if len(text) >= 2**31:
            raise OverflowError("the values do not fit in one array")
        buffers = np.packbits(codes != 0, bitorder="little"), np.append(0, lengths.cumsum()).astype(np.int32), text
        return pa.Array.from_buffers(kind, len(codes), list(map(pa.py_buffer, buffers)))

    def _numbers(self) -> Ints:
        values: Ints = self._word_at[self._skip(_WORD.itemsize)].repeat(self._counts)
        widths = self._word_at[self._skip(1)] & 0xFF
        starts = self._skip(widths * self._counts)
        if widths.any():
            places = starts.repeat(self._counts) + self._rows_in_block * widths.repeat(self._counts)
            values += self._word_at[places] & _MASKS[widths].view(np.int64).repeat(self._counts)
        return values

    def _skip(self, sizes: Ints | int) -> Ints:
        """Returns where the skipped bytes start."""
        starts, self._places = self._places, self._places + sizes
        if (self._places > self._spare_words).any():
            raise ValueError("a block does not fit its columns")
        return starts
