"""Translates an Avro schema into a Kafka Connect schema, and into the spelling of its stored values."""

from functools import partial
from typing import Any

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

ANNOTATIONS = "annotations"
"""Under this key a translated schema repeats what Kafka Connect's annotations gave it."""

_PRIMITIVES = {"boolean": "boolean", "int": "int32", "long": "int64", "enum": "string", "fixed": "bytes"} | {
    name: name for name in ("float", "double", "string", "bytes")
}
_LOGICAL = {
    ("int", "date"): time_schema("Date", "int32"),
    ("int", "time-millis"): time_schema("Time", "int32"),
    ("long", "time-micros"): time_schema("MicroTime"),
    ("long", "time-interval-micros"): time_schema("MicroDuration"),
    ("long", "local-timestamp-millis"): time_schema("Timestamp"),
    ("long", "local-timestamp-micros"): time_schema("MicroTimestamp"),
    ("long", "local-timestamp-nanos"): time_schema("NanoTimestamp"),
}
_DECIMALS_OF_INSTANT = {"timestamp-millis": 3, "timestamp-micros": 6, "timestamp-nanos": 9}


def without_logical_types(node: Any) -> Any:
    """The schema under which fastavro gives values as they are stored."""
    if isinstance(node, list):
        return list(map(without_logical_types, node))
    if not isinstance(node, dict):
        return node
    return {key: without_logical_types(value) for key, value in node.items() if key not in ("logicalType", "default")}


def plain_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: plain_json(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(plain_json, value))
    return as_base64(value) if isinstance(value, bytes) else as_number(value) if isinstance(value, float) else value


class Translator:
    def __init__(self) -> None:
        self._named: dict[str, tuple[Schema, Spelling]] = {}

    def translate(self, node: Any, namespace: str = "") -> tuple[Schema, Spelling]:
        if isinstance(node, list):
            branches = [
                self.translate(branch, namespace) for branch in node if branch not in ("null", {"type": "null"})
            ]
            return branches[0] if len(branches) == 1 else ({}, plain_json)
        if isinstance(node, str):
            node = {"type": node}
        kind = node["type"]
        if not isinstance(kind, str):
            return self.translate(kind, namespace)
        if kind not in (*_PRIMITIVES, "record", "error", "array", "map"):
            # A record inside itself is not among the named ones yet.
            return self._named.get(f"{namespace}.{kind}") or self._named.get(kind) or ({}, plain_json)
        name = node["name"] if kind in ("record", "error", "enum", "fixed") else ""
        if name:
            name = name if "." in name else f"{node.get('namespace', namespace) or ''}.{name}".lstrip(".")
            namespace = name.rpartition(".")[0]
        schema, spelling = self._stored(node, namespace) if "connect.name" in node else self._logical(node, namespace)
        given = {key: node[f"connect.{key}"] for key in ("name", "parameters", "type") if f"connect.{key}" in node}
        self._named[name] = translated = schema | given | {ANNOTATIONS: given}, spelling
        return translated

    def _logical(self, node: dict[str, Any], namespace: str) -> tuple[Schema, Spelling]:
        kind, logical = node["type"], str(node.get("logicalType"))
        if kind in ("int", "long") and logical in _DECIMALS_OF_INSTANT:
            decimals = _DECIMALS_OF_INSTANT[logical]
            return ZONED_TIMESTAMP, partial(_unless_null, partial(as_zoned, decimals))
        if kind in ("bytes", "fixed") and logical == "decimal":
            return decimal_schema(node.get("precision"), node.get("scale", 0)), plain_json
        return (_LOGICAL[kind, logical], plain_json) if (kind, logical) in _LOGICAL else self._stored(node, namespace)

    def _stored(self, node: dict[str, Any], namespace: str) -> tuple[Schema, Spelling]:
        kind = node["type"]
        if kind in _PRIMITIVES:
            return {"type": _PRIMITIVES[kind]}, plain_json
        if kind == "array":
            items, item = self.translate(node["items"], namespace)
            return {"type": "array", "items": items}, lambda given: given and list(map(item, given))
        if kind == "map":
            _, member = self.translate(node["values"], namespace)
            return {"type": "map"}, lambda given: given and {key: member(value) for key, value in given.items()}
        fields = {field["name"]: self.translate(field["type"], namespace) for field in node["fields"]}
        schema = {"type": "struct", "fields": [inner | {"field": name} for name, (inner, _) in fields.items()]}
        return schema, lambda given: given and {name: spell(given[name]) for name, (_, spell) in fields.items()}


def _unless_null(spelling: Spelling, value: Any) -> Any:
    return None if value is None else spelling(value)
