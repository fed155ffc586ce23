"""Reads the rows of a Parquet file as Kafka Connect payloads."""

import json
import struct
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from cdc_assets.replay.reading.connect_schema import member_schema
from cdc_assets.replay.reading.files.avro_schema import ANNOTATIONS, Translator
from cdc_assets.replay.reading.files.compression import Allowance
from cdc_assets.replay.reading.files.payloads import (
    ZONED_TIMESTAMP,
    Schema,
    Spelling,
    as_base64,
    as_number,
    as_zoned,
    decimal_schema,
    time_schema,
)
from cdc_assets.replay.reading.files.stretch import Damaged

Payloads = Callable[[pa.Array], list[Any]]

_ROWS_AT_ONCE = 2048
_DECIMALS = {"ms": 3, "us": 6, "ns": 9}
_PREFIXES = {"ms": "", "us": "Micro", "ns": "Nano"}
_AS_STORED = {name: name for name in ("int8", "int16", "int32", "int64")} | {
    "bool": "boolean",
    "uint8": "int16",
    "uint16": "int32",
    "uint32": "int64",
    **dict.fromkeys(("string", "large_string", "string_view"), "string"),
}


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Damaged from error


def parquet_rows(file: IO[bytes], allowance: Allowance) -> tuple[Schema, Iterator[Any]]:
    with _decoding():
        parquet = pq.ParquetFile(file, coerce_int96_timestamp_unit="us", page_checksum_verification=True)
        footer = parquet.metadata
        for group in map(footer.row_group, range(footer.num_row_groups)):
            allowance.spend(group.total_byte_size + group.num_rows)
        leaves = (footer.schema.column(index).physical_type for index in range(footer.num_columns))
        schema, payloads = _translate(pa.struct(parquet.schema_arrow), _annotated(footer.metadata or {}), leaves)

    def rows() -> Iterator[Any]:
        with _decoding():
            for batch in parquet.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                yield from payloads(batch.to_struct_array())

    return schema, rows()


def _annotated(metadata: dict[bytes, bytes]) -> Schema:
    try:
        return Translator().translate(json.loads(metadata[b"parquet.avro.schema"]))[0]
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError):
        return {}


def _translate(kind: pa.DataType, annotated: Schema, leaves: Iterator[str]) -> tuple[Schema, Payloads]:
    """`leaves` gives the physical type of each column in turn."""
    if pa.types.is_dictionary(kind):
        schema, decoded = _translate(kind.value_type, annotated, leaves)
        return schema, lambda array: decoded(array.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        schema, payloads = _extension(kind, leaves)
    elif pa.types.is_nested(kind):
        schema, payloads = _nested(kind, annotated, leaves)
    elif pa.types.is_decimal(kind) or pa.types.is_temporal(kind):
        return _logical(kind, is_int96=next(leaves, "") == "INT96")
    else:
        next(leaves, "")
        schema, payloads = _primitive(kind)
    return schema | annotated.get(ANNOTATIONS, {}), payloads


def _extension(kind: pa.BaseExtensionType, leaves: Iterator[str]) -> tuple[Schema, Payloads]:
    schema, stored = _translate(kind.storage_type, {}, leaves)
    if kind.extension_name == "arrow.uuid":
        schema, stored = {"type": "string"}, _each(lambda data: str(uuid.UUID(bytes=data)))
    return schema, lambda array: stored(array.storage)


def _nested(kind: pa.DataType, annotated: Schema, leaves: Iterator[str]) -> tuple[Schema, Payloads]:
    if pa.types.is_struct(kind):
        fields = {f.name: _translate(f.type, member_schema(annotated, f.name) or {}, leaves) for f in kind}
        if len(fields) < kind.num_fields:
            raise Damaged
        schema = {"type": "struct", "fields": [inner | {"field": name} for name, (inner, _) in fields.items()]}
        return schema, partial(_objects, {name: payloads for name, (_, payloads) in fields.items()})
    if pa.types.is_map(kind):
        key_schema, keys = _translate(kind.key_type, {}, leaves)
        _, items = _translate(kind.item_type, {}, leaves)
        return {"type": "map"}, partial(_maps, keys, items, key_schema.get("type") == "string")
    item_schema, items = _translate(kind.value_type, annotated.get("items", {}), leaves)
    return {"type": "array", "items": item_schema}, partial(_lists, items)


def _objects(fields: dict[str, Payloads], array: pa.StructArray) -> list[Any]:
    columns = [payloads(child) for payloads, child in zip(fields.values(), array.flatten(), strict=True)]
    rows = zip(array.is_valid().to_pylist(), *columns, strict=True)
    return [dict(zip(fields, values, strict=True)) if is_valid else None for is_valid, *values in rows]


def _lists(items: Payloads, array: pa.Array) -> list[Any]:
    elements = iter(items(array.flatten()))
    lengths = array.value_lengths().to_pylist()
    return [None if length is None else [next(elements) for _ in range(length)] for length in lengths]


def _maps(keys: Payloads, items: Payloads, has_string_keys: bool, array: pa.MapArray) -> list[Any]:
    pairs = list(zip(keys(array.keys), items(array.items), strict=True))
    spans = zip(array.is_valid().to_pylist(), pairwise(array.offsets.to_pylist()), strict=True)
    gather = dict if has_string_keys else list
    return [gather(pairs[start:end]) if is_valid else None for is_valid, (start, end) in spans]


def _logical(kind: pa.DataType, is_int96: bool) -> tuple[Schema, Payloads]:
    if pa.types.is_decimal(kind):
        unscaled = _each(lambda data: _fewest_bytes(int.from_bytes(data, "little", signed=True)))
        return decimal_schema(kind.precision, kind.scale), lambda array: unscaled(
            array.view(pa.binary(kind.byte_width))
        )
    if pa.types.is_date(kind):
        return time_schema("Date", "int32"), lambda array: _counts(array.cast(pa.date32()))
    if pa.types.is_duration(kind):
        return time_schema("MicroDuration") if kind.unit == "us" else {"type": "int64"}, _counts
    if pa.types.is_time(kind):
        return time_schema(f"{_PREFIXES[kind.unit]}Time", f"int{kind.bit_width}"), _counts
    if kind.tz is None and not is_int96:
        return time_schema(f"{_PREFIXES[kind.unit]}Timestamp"), _counts
    zoned = _each(partial(as_zoned, _DECIMALS[kind.unit]))
    return ZONED_TIMESTAMP, lambda array: zoned(array.view(pa.int64()))


def _primitive(kind: pa.DataType) -> tuple[Schema, Payloads]:
    if str(kind) in _AS_STORED:
        return {"type": _AS_STORED[str(kind)]}, _stored
    if pa.types.is_uint64(kind):
        return decimal_schema(20, 0), _each(_fewest_bytes)
    if pa.types.is_float16(kind):
        halves = _each(lambda data: as_number(struct.unpack("<e", data)[0]))
        return {"type": "float"}, lambda array: halves(array.view(pa.binary(2)))
    if pa.types.is_floating(kind):
        return {"type": "double" if kind.bit_width == 64 else "float"}, _each(as_number)
    return ({}, _stored) if pa.types.is_null(kind) else ({"type": "bytes"}, _each(as_base64))


def _stored(array: pa.Array) -> list[Any]:
    values: list[Any] = array.to_pylist()
    return values


def _counts(array: pa.Array) -> list[Any]:
    return _stored(array.view(pa.int32() if array.type.bit_width == 32 else pa.int64()))


def _each(spelling: Spelling) -> Payloads:
    return lambda array: [None if value is None else spelling(value) for value in array.to_pylist()]


def _fewest_bytes(whole: int) -> str:
    return as_base64(whole.to_bytes((whole if whole >= 0 else ~whole).bit_length() // 8 + 1, signed=True))
