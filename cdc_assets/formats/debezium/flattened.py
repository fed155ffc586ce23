"""Put a record that ExtractNewRecordState has flattened back into its envelope."""

from collections.abc import Collection
from typing import Any

import msgspec

from cdc_assets.formats.debezium.record import Record, Source, Transaction
from cdc_assets.formats.debezium.schemas import METADATA_PREFIX
from cdc_assets.formats.reading import UnreadableRecord, as_name

_CONNECTOR_CLOCKS = ("ts_ms", "ts_us")
_SOURCE_FIELDS = {
    f"{prefix}{field.encode_name}": field.name
    for prefix in ("__", "__source_")  # the second overrides the first
    for field in msgspec.structs.fields(Source)
    if prefix != "__" or field.name not in _CONNECTOR_CLOCKS
}


def in_envelope(members: dict[str, Any]) -> tuple[Record, Source]:
    """The record's `op` is None if it has none."""
    source = Source(**{name: members[member] for member, name in _SOURCE_FIELDS.items() if member in members})
    transaction = Transaction(members.get("__transaction_id"), members.get("__transaction_total_order"))
    deleted = members.get("__deleted")
    op = "d" if deleted is True or deleted == "true" else members.get("__op")
    row = {name: value for name, value in members.items() if not name.startswith(METADATA_PREFIX)}
    return Record(row if op == "d" else None, None if op in ("d", "t") else row, source, transaction, op), source


def find_table(source: Source, topic: Any, schema_name: Any, scope: Collection[str]) -> str:
    """For a record whose fields do not name its table in full."""
    for name in (as_name(topic), (as_name(schema_name) or "").removesuffix(".Value")):
        if name and name.count(".") > 1:
            return ".".join(name.split(".")[-2:])
    if as_name(source.table):
        matches = [name for name in scope if name.endswith(f".{source.table}")]
        if len(matches) == 1:
            return matches[0]
    raise UnreadableRecord(
        "it is a flattened record that names no table; add table,schema,db to the transform's add.fields"
    )
