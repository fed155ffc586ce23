"""Arrow arrays from Python values, and back.

They are built from their buffers, because `pyarrow.array` imports pandas: in a new worker process that takes as long as
reading 100,000 records.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_LINE_FEED = ord("\n")
_encode_lines = msgspec.json.Encoder().encode_lines


def to_arrow(values: Any, kind: pa.DataType, is_valid: Any = None) -> pa.Array:
    """From a list or an array, to int64, bool or string. With `is_valid`, `values` are just those that are not null."""
    if isinstance(values, pa.Array):
        return values
    if isinstance(values, np.ndarray) or is_valid is not None:
        return _from_present(values, kind, is_valid)
    if kind == pa.string():
        with suppress(TypeError):  # at the first null
            return _from_present(values, kind, None)
    present = [value for value in values if value is not None]
    if len(present) < len(values):
        is_valid = np.frombuffer(bytes([value is not None for value in values]), bool)
    return _from_present(present, kind, is_valid)


def json_texts(values: Sequence[Any], is_valid: Any = None) -> pa.Array:
    """The JSON text of each value; with `is_valid`, in the places that it marks."""
    lines = _encode_lines(values)
    feeds = np.flatnonzero(np.frombuffer(lines, np.uint8) == _LINE_FEED)
    return _strings(lines.replace(b"\n", b""), np.diff(feeds, prepend=-1) - 1, is_valid)


def from_buffers(kind: pa.DataType, is_valid: bytes, *buffers: bytes) -> pa.Array:
    """From Arrow's own buffers, except that `is_valid` and booleans have a byte for each row."""
    validity = np.frombuffer(is_valid, bool) if 0 in is_valid else None
    if kind == pa.bool_():
        return _array(kind, len(is_valid), validity, np.packbits(np.frombuffer(buffers[0], bool), bitorder="little"))
    return _array(kind, len(is_valid), validity, *buffers)


def take(values: pa.Array, indices: Any) -> pa.Array:
    return pc.call_function("array_take", [values, to_arrow(indices, pa.int64())])


def repeated(text: str, count: int) -> pa.Array:
    return pa.repeat(scalar(text), count)


def concatenated(*pieces: pa.Array | str) -> pa.Array:
    """Row by row."""
    return pc.binary_join_element_wise(*(scalar(piece) if isinstance(piece, str) else piece for piece in (*pieces, "")))


def piece(texts: pa.Array, separator: str, index: int) -> pa.Array:
    """Each text must have that many pieces."""
    pieces = pc.split_pattern(texts, separator, max_splits=index + 1)
    return take(pieces.values, to_numpy(pieces.offsets)[:-1] + index)


def to_numpy(values: pa.Array) -> Any:
    """For booleans or numbers without a null."""
    return np.from_dlpack(values.cast(pa.uint8())).view(bool) if values.type == pa.bool_() else np.from_dlpack(values)


def null_rows(values: pa.Array) -> list[int]:
    return np.flatnonzero(to_numpy(values.is_null())).tolist() if values.null_count else []


@lru_cache(maxsize=4096)
def scalar(text: str) -> pa.Scalar:
    return to_arrow([text], pa.string())[0]


def _from_present(present: Any, kind: pa.DataType, is_valid: Any) -> pa.Array:
    if kind == pa.string():
        data = "".join(present).encode()
        lengths = np.fromiter(map(len, present), np.int32, len(present))
        if len(data) > lengths.sum():
            lengths = np.fromiter(map(len, map(str.encode, present)), np.int32, len(present))
        return _strings(data, lengths, is_valid)
    if kind == pa.bool_():
        values = _spread(np.asarray(present, bool), is_valid)
        return _array(kind, len(values), is_valid, np.packbits(values, bitorder="little"))
    values = _spread(np.ascontiguousarray(present, np.int64), is_valid)
    return _array(kind, len(values), is_valid, values)


def _strings(data: bytes, lengths: Any, is_valid: Any) -> pa.Array:
    lengths = _spread(lengths, is_valid)
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    return _array(pa.string(), len(lengths), is_valid, offsets, data)


def _array(kind: pa.DataType, count: int, is_valid: Any, *buffers: Any) -> pa.Array:
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    return pa.Array.from_buffers(kind, count, [validity, *map(pa.py_buffer, buffers)])


def _spread(present: Any, is_valid: Any) -> Any:
    """With a zero in the place of each null."""
    if is_valid is None:
        return present
    spread = np.zeros(len(is_valid), present.dtype)
    spread[is_valid] = present
    return spread
