"""From canonical forms to the Arrow array of a published column."""

from itertools import accumulate
from types import NoneType
from typing import Any

import pyarrow as pa

from cdc_assets.replay.reading.values import moments
from cdc_assets.replay.reading.values.casts import decimal_digits
from cdc_assets.replay.reading.values.columns import canonical_text

_NATIVE = {
    "BOOLEAN": pa.bool_(),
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
_TEMPORAL = {
    "DATE": (pa.date32(), pa.int32(), moments.DAY),
    "TIMESTAMP": (pa.timestamp("us"), pa.int64(), 1000),
    "TIMESTAMPTZ": (pa.timestamp("us", "UTC"), pa.int64(), 1000),
    "TIMESTAMP_NS": (pa.timestamp("ns"), pa.int64(), 1),
}


def arrow_array(forms: list[Any], type_name: str) -> pa.Array:
    if type_name.endswith("[]"):
        offsets = pa.array(accumulate((len(form or ()) for form in forms), initial=0), pa.int32())
        elements = arrow_array([element for form in forms for element in form or ()], type_name[:-2])
        return pa.ListArray.from_arrays(offsets, elements, mask=pa.array([form is None for form in forms], pa.bool_()))
    if type_name in _NATIVE:
        return pa.array(forms, _NATIVE[type_name])
    if type_name in _FLOATING:
        return pa.array([None if form is None else float(form) for form in forms], _FLOATING[type_name])
    if type_name in _TEMPORAL:
        return _temporal(forms, *_TEMPORAL[type_name])
    if type_name == "TIME":
        return pa.array([form and moments.read_clock(form) // 1000 for form in forms], pa.time64("us"))
    if type_name == "BLOB":
        return pa.array([None if form is None else bytes.fromhex(form) for form in forms], pa.binary())
    if not set(map(type, forms)) <= {str, NoneType}:
        forms = [None if form is None else canonical_text(form) for form in forms]
    texts = pa.array(forms, pa.string())
    digits = decimal_digits(type_name)
    return texts.cast(pa.decimal128(*digits)) if digits else texts


def _temporal(forms: list[Any], published: pa.DataType, stored: pa.DataType, unit: int) -> pa.Array:
    if not any(word in forms for word in moments.INFINITIES):
        return pa.array(forms, pa.string()).cast(published)
    greatest = 2 ** (stored.bit_width - 1) - 1
    special = {None: None, "infinity": greatest, "-infinity": -greatest}
    counts = [special[form] if form in special else moments.read_moment(form)[0] // unit for form in forms]
    return pa.array(counts, stored).view(published)
