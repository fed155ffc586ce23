"""Arrow arrays from Python lists, in which None is null."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from cdc_assets.replay.compiled import Built

_LETTERS = {1: "b", 2: "h", 4: "i", 8: "q"}


def of_texts(values: Sequence[str | None]) -> pa.Array:
    texts: Sequence[Any] = values
    try:
        joined, validity = "".join(texts), None
    except TypeError:
        texts = [value or "" for value in values]
        joined, validity = "".join(texts), _validity(values)
    offsets = _offsets(texts if joined.isascii() else list(map(str.encode, texts)))
    return pa.Array.from_buffers(pa.string(), len(values), [validity, offsets, pa.py_buffer(joined.encode())])


def of_bytes(values: Sequence[Any]) -> pa.Array:
    """The values may be anything with a buffer."""
    try:
        joined, validity = b"".join(values), None
    except TypeError:
        values, validity = [value or b"" for value in values], _validity(values)
        joined = b"".join(values)
    return pa.Array.from_buffers(pa.binary(), len(values), [validity, _offsets(values), pa.py_buffer(joined)])


def of_flags(values: Sequence[bool | None]) -> pa.Array:
    if None in values:
        return pa.Array.from_buffers(pa.bool_(), len(values), [_validity(values), _bitmap(list(map(bool, values)))])
    return pa.Array.from_buffers(pa.bool_(), len(values), [None, _bitmap(values)])


def of_numbers(values: Sequence[int | float | None], kind: pa.DataType) -> pa.Array:
    """`kind` may be a date, time or timestamp, whose values are then counts of its unit."""
    letter = _LETTERS[kind.byte_width]
    if pa.types.is_floating(kind):
        letter = "f" if kind.byte_width == 4 else "d"
    pack = struct.Struct(f"={len(values)}{letter.upper() if pa.types.is_unsigned_integer(kind) else letter}").pack
    try:
        data, validity = pack(*values), None
    except struct.error:
        data, validity = pack(*[0 if value is None else value for value in values]), _validity(values)
    return pa.Array.from_buffers(kind, len(values), [validity, pa.py_buffer(data)])


def of_lists(values: Sequence[Sequence[Any] | None], elements: pa.Array) -> pa.Array:
    """`elements` holds those of all the lists, in order."""
    buffers = [_validity(values), _offsets([value or () for value in values])]
    return pa.Array.from_buffers(pa.list_(elements.type), len(values), buffers, children=[elements])


def of_built(built: Built, kind: pa.DataType) -> pa.Array:
    """From what the compiled module built."""
    length, buffers = built
    return pa.Array.from_buffers(kind, length, list(map(pa.py_buffer, buffers)))


def _offsets(values: Sequence[Any]) -> pa.Buffer:
    offsets = np.frombuffer(struct.pack(f"={len(values) + 1}i", 0, *map(len, values)), np.int32).cumsum()
    if offsets[-1] >= 2**31:
        raise OverflowError("the values do not fit in one array")
    return pa.py_buffer(offsets.astype(np.int32))


def _validity(values: Sequence[Any]) -> pa.Buffer | None:
    is_given = [value is not None for value in values]
    return None if all(is_given) else _bitmap(is_given)


def _bitmap(bits: Sequence[Any]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(np.frombuffer(bytes(bits), np.uint8), bitorder="little"))
