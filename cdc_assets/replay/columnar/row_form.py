"""A frame laid out row by row, so that any run of rows can be cut out, or joined to another, as plain bytes.

A row's head has a bit for each column that is not null, and then each number, flag, and length of a text.
Its body is its texts, one after another.
"""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.replay.columnar.buffers import of_built
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import (
    ABSENT,
    Ints,
    as_column,
    contents,
    flags,
    given,
    numbers,
    scalar,
    sizes,
    take,
)
from cdc_assets.replay.compiled import compiled

_TEXT, _FLAG = "u4", "?"
_LETTERS = {pa.string(): _TEXT, pa.binary(): _TEXT, pa.bool_(): _FLAG, pa.uint8(): "u1", pa.int64(): "i8"}


def head_of(schema: pa.Schema) -> np.dtype[Any]:
    """For at most 32 columns, of which one at least holds text or bytes."""
    return _head(_letters(schema))


def as_rows(frame: Frame, order: Ints) -> tuple[memoryview, memoryview, Ints]:
    """The heads and the bodies of all rows in this order, and the offsets between the bodies."""
    letters = _letters(frame.schema)
    if native := compiled():
        heads, bodies, offsets = native.as_rows(frame.columns, letters, order)
        return memoryview(heads), memoryview(bodies), np.frombuffer(offsets, np.int64)
    filled, texts = np.zeros(len(frame), _head(letters)), []
    for place, (column, letter) in enumerate(zip(frame.columns, letters, strict=True)):
        filled["given"] |= given(column).astype(np.uint32) << place
        filled[str(place)] = (sizes if letter == _TEXT else flags if letter == _FLAG else numbers)(column)
        texts += [column.cast(pa.binary()).fill_null(scalar(b""))] if letter == _TEXT else []
    text, starts = contents(take(pc.binary_join_element_wise(*texts, scalar(b"")), order))
    return filled[order].view(np.uint8).data, memoryview(text), np.append(starts, len(text))


def as_frame(heads: memoryview, bodies: memoryview, schema: pa.Schema) -> Frame:
    letters = _letters(schema)
    if native := compiled():
        return Frame.from_arrays(
            list(map(of_built, native.as_columns(heads, bodies, letters), schema.types)), schema=schema
        )
    filled = np.frombuffer(heads, _head(letters))
    text_places = [place for place, letter in enumerate(letters) if letter == _TEXT]
    offsets = np.append(0, np.column_stack([filled[str(place)] for place in text_places]).cumsum(dtype=np.int64))
    texts = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, [None, *map(pa.py_buffer, (offsets, bodies))])
    columns = []
    for place, kind in enumerate(schema.types):
        is_given = filled["given"] >> place & 1 == 1
        if place in text_places:
            indexes = np.arange(text_places.index(place), len(texts), len(text_places))
            columns.append(take(texts, np.where(is_given, indexes, ABSENT)).cast(pa.binary()).view(kind))
        else:
            columns.append(as_column(filled[str(place)].copy(), is_given))
    return Frame.from_arrays(columns, schema=schema)


def _letters(schema: pa.Schema) -> tuple[str, ...]:
    return tuple(map(_LETTERS.__getitem__, schema.types))


@cache
def _head(letters: tuple[str, ...]) -> np.dtype[Any]:
    return np.dtype([("given", "u4"), *((str(place), letter) for place, letter in enumerate(letters))])
