"""A first `layout` for a log in no known format, from the names of its fields."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from cdc_assets.profiling.detection import Record

_LIKELY_NAMES = {
    "table": "table|table_?name|entity|collection",
    "operation": "op|operation|op_?type|action|change_?type|event_?type|kind|type",
    "position": "lsn|scn|seq|sequence|seq_?no|position|pos|offset|version",
    "after": "after|new|data|row|payload",
    "before": "before|old",
}
_REQUIRED = ("operation", "position")
_LIKELY_CODES = {
    "insert": "i c ins insert inserted created",
    "update": "u upd update updated",
    "delete": "d del delete deleted",
    "snapshot": "r read load snapshot",
    "truncate": "t truncate",
    "begin": "begin",
    "end": "commit end",
}
_MEANINGS = {code: meaning for meaning, codes in _LIKELY_CODES.items() for code in codes.split()}
_MOST_CODES = 12


def fields_of(records: Sequence[Record]) -> dict[str, list[Any]]:
    """Each field with its values: a record's own members, and then theirs."""
    fields: dict[str, list[Any]] = {}
    for record in records:
        for name, value in _members(record):
            fields.setdefault(name, []).append(value)
    return dict(sorted(fields.items(), key=lambda field: "." in field[0]))


def sketch_layout(fields: dict[str, list[Any]]) -> dict[str, Any]:
    layout: dict[str, Any] = {}
    for role, names in _LIKELY_NAMES.items():
        fitting = (field for field in fields if re.fullmatch(rf"(.*\.)?_*({names})", field, re.IGNORECASE))
        found = next(fitting, None)
        if found or role in _REQUIRED:
            layout[role] = found or "FIELD"
    codes = sorted({code for code in fields.get(layout["operation"], ()) if type(code) is str and code})[:_MOST_CODES]
    layout["operations"] = {code: _MEANINGS.get(code.lower(), "MEANING") for code in codes or "IUD"}
    return layout


def _members(record: Record) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        yield name, value
        if type(value) is dict:
            yield from ((f"{name}.{inner}", member) for inner, member in value.items())
