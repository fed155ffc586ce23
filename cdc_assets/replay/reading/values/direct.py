"""Short ways from values that are known to fit to the Arrow array of their own type, without canonical forms."""

import base64
import sys
from types import NoneType
from typing import Any

import pyarrow as pa
from msgspec import Raw

from cdc_assets.replay.columnar.buffers import of_numbers, of_texts
from cdc_assets.replay.columnar.vectors import as_column, given, matches, numbers
from cdc_assets.replay.reading.values.arrays import arrow_type
from cdc_assets.replay.reading.values.casts import INTEGER_RANGES, decimal_digits
from cdc_assets.replay.reading.values.patterns import ISO_PATTERNS, fixed_point
from cdc_assets.replay.reading.values.shortcuts import ENCODED_RANGES, STRINGS_STAY, base64_pattern, has_decimal_comma
from cdc_assets.replay.reading.values.typenames import Typing

_MILLIS = ("Timestamp", "Time")


def direct_array(values: list[Any], typing: Typing) -> pa.Array | None:
    """What `Column.read_all` and `arrow_array` would give, or None if there is no short way for these values."""
    kinds = set(map(type, values)) - {NoneType}
    if typing.type is None or typing.is_array or has_decimal_comma(typing):
        return None
    if kinds == {int}:
        return _of_integers(values, typing.type, typing.encoding)
    if kinds == {str}:
        return _of_strings(values, typing.type, typing)
    if kinds <= {Raw, int} and typing.encoding in STRINGS_STAY and typing.type == "DOUBLE":
        return of_numbers(
            [None if v is None else float(bytes(v) if type(v) is Raw else v) for v in values], pa.float64()
        )
    return None


def _of_integers(values: list[int | None], kind: str, encoding: str | None) -> pa.Array | None:
    if kind in INTEGER_RANGES and encoding is None:
        return of_numbers(values, arrow_type(kind))
    if not (bounds := ENCODED_RANGES.get((kind, encoding or ""))):
        return None
    column = of_numbers(values, pa.int64())
    counts = numbers(column)
    if counts.min() < bounds[0] or counts.max() > bounds[1]:
        return None
    counts = counts * 1000 if encoding in _MILLIS else counts
    return as_column(counts.astype(f"i{arrow_type(kind).byte_width}"), given(column)).view(arrow_type(kind))


def _of_strings(values: list[str | None], kind: str, typing: Typing) -> pa.Array | None:
    texts = of_texts(values)
    if kind == "VARCHAR" and typing.encoding is None:
        return texts
    if decimal_digits(kind) and typing.encoding in STRINGS_STAY:
        pattern = fixed_point(kind)
    elif kind in INTEGER_RANGES and typing.encoding is None:
        pattern = "0|-?[1-9][0-9]*"
    else:
        pattern = ISO_PATTERNS.get(kind) if typing.encoding is None else base64_pattern(typing)
    if not pattern or not (matches(texts, pattern) == given(texts)).all():
        return None
    if typing.encoding in STRINGS_STAY:
        return texts.cast(arrow_type(kind))
    unscaled = (int.from_bytes(base64.b64decode(value or ""), signed=True) for value in values)
    data = b"".join([number.to_bytes(16, sys.byteorder, signed=True) for number in unscaled])
    return pa.Array.from_buffers(arrow_type(kind), len(values), [texts.buffers()[0], pa.py_buffer(data)])
