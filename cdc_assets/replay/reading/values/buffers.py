"""Arrow arrays from Python lists, in which None is null. `pyarrow.array` would do, but it imports pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa


def of_texts(values: Sequence[str | None]) -> pa.Array:
    texts = [value or "" for value in values]
    joined = "".join(texts)
    lengths = map(len, texts if joined.isascii() else map(str.encode, texts))
    return _of_varying_size(pa.large_string(), values, list(lengths), joined.encode()).cast(pa.string())


def of_bytes(values: Sequence[bytes | None]) -> pa.Array:
    lengths = [len(value or b"") for value in values]
    return _of_varying_size(pa.large_binary(), values, lengths, b"".join(filter(None, values))).cast(pa.binary())


def of_flags(values: Sequence[bool | None]) -> pa.Array:
    return pa.Array.from_buffers(pa.bool_(), len(values), [_validity(values), _bitmap(list(map(bool, values)))])


def of_numbers(values: Sequence[int | float | None], kind: pa.DataType) -> pa.Array:
    """`kind` may be a date, time or timestamp, whose values are then counts of its unit."""
    letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    validity = _validity(values)
    filled = values if validity is None else [0 if value is None else value for value in values]
    data = np.array(filled, f"{letter}{kind.byte_width}")
    return pa.Array.from_buffers(kind, len(values), [validity, pa.py_buffer(data)])


def of_lists(values: Sequence[Sequence[Any] | None], elements: pa.Array) -> pa.Array:
    """`elements` holds those of all the lists, in order."""
    buffers = [_validity(values), _offsets([len(value or ()) for value in values], np.int32)]
    return pa.Array.from_buffers(pa.list_(elements.type), len(values), buffers, children=[elements])


def _of_varying_size(kind: pa.DataType, values: Sequence[Any], lengths: list[int], data: bytes) -> pa.Array:
    buffers = [_validity(values), _offsets(lengths, np.int64), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(values), buffers)


def _offsets(lengths: list[int], kind: type) -> pa.Buffer:
    return pa.py_buffer(np.cumsum([0, *lengths], dtype=kind))


def _validity(values: Sequence[Any]) -> pa.Buffer | None:
    is_given = [value is not None for value in values]
    return None if all(is_given) else _bitmap(is_given)


def _bitmap(bits: list[bool]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(np.frombuffer(bytes(bits), np.uint8), bitorder="little"))
