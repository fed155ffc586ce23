"""From canonical forms to the Arrow array of a published column."""

from functools import cache
from types import NoneType
from typing import Any

import pyarrow as pa

from cdc_assets.replay.columnar import buffers
from cdc_assets.replay.reading.values import moments
from cdc_assets.replay.reading.values.casts import decimal_digits
from cdc_assets.replay.reading.values.columns import canonical_text

_INTEGERS = {
    "TINYINT": pa.int8(),
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "UTINYINT": pa.uint8(),
    "USMALLINT": pa.uint16(),
    "UINTEGER": pa.uint32(),
    "UBIGINT": pa.uint64(),
}
_FLOATING = {"FLOAT": pa.float32(), "DOUBLE": pa.float64()}
_MOMENTS = {
    "DATE": (pa.date32(), moments.DAY),
    "TIMESTAMP": (pa.timestamp("us"), 1000),
    "TIMESTAMPTZ": (pa.timestamp("us", "UTC"), 1000),
    "TIMESTAMP_NS": (pa.timestamp("ns"), 1),
}


@cache
def arrow_type(type_name: str) -> pa.DataType:
    return arrow_array([], type_name).type


def arrow_array(forms: list[Any], type_name: str) -> pa.Array:
    if type_name.endswith("[]"):
        return buffers.of_lists(forms, arrow_array([each for form in forms for each in form or ()], type_name[:-2]))
    if type_name == "BOOLEAN":
        return buffers.of_flags(forms)
    if type_name in _INTEGERS:
        return buffers.of_numbers(forms, _INTEGERS[type_name])
    if type_name in _FLOATING:
        return buffers.of_numbers([None if form is None else float(form) for form in forms], _FLOATING[type_name])
    if type_name in _MOMENTS:
        return _moments(forms, *_MOMENTS[type_name])
    if type_name == "TIME":
        return buffers.of_numbers([form and moments.read_clock(form) // 1000 for form in forms], pa.time64("us"))
    if type_name == "BLOB":
        return buffers.of_bytes([None if form is None else bytes.fromhex(form) for form in forms])
    if not set(map(type, forms)) <= {str, NoneType}:
        forms = [None if form is None else canonical_text(form) for form in forms]
    digits = decimal_digits(type_name)
    return buffers.of_texts(forms).cast(pa.decimal128(*digits)) if digits else buffers.of_texts(forms)


def _moments(forms: list[Any], kind: pa.DataType, nanos_per_unit: int) -> pa.Array:
    if not any(word in forms for word in moments.INFINITIES):
        return buffers.of_texts(forms).cast(kind)
    greatest = 2 ** (kind.bit_width - 1) - 1
    special = {None: None, "infinity": greatest, "-infinity": -greatest}
    counts = [special[form] if form in special else moments.read_moment(form)[0] // nanos_per_unit for form in forms]
    return buffers.of_numbers(counts, kind)
