"""The history of a real capture as whole rows, so that it can be written again in other producers' formats."""

import base64
import csv
import json
import re
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache

import pyarrow as pa

from cdc_assets_tests.support import capture

SHOP = "wal2json_v2"
_TYPES = {
    "integer": ("INTEGER", pa.int32(), int),
    "bigint": ("BIGINT", pa.int64(), int),
    "boolean": ("BOOLEAN", pa.bool_(), bool),
    "double precision": ("DOUBLE", pa.float64(), float),
    "date": ("DATE", pa.date32(), date.fromisoformat),
    "time without time zone": ("TIME", pa.time64("us"), time.fromisoformat),
    "timestamp without time zone": ("TIMESTAMP", pa.timestamp("us"), datetime.fromisoformat),
    "timestamp with time zone": ("TIMESTAMPTZ", pa.timestamp("us", "UTC"), datetime.fromisoformat),
    "bytea": ("BLOB", pa.binary(), bytes.fromhex),
    "integer[]": ("INTEGER[]", pa.list_(pa.int32()), lambda text: json.loads(f"[{text[1:-1].lower()}]")),
    "text[]": ("VARCHAR[]", pa.list_(pa.string()), lambda text: next(csv.reader([text[1:-1]]))),
}


@dataclass(frozen=True)
class Change:
    table: str
    old: dict | None
    new: dict | None
    lsn: int
    """Of the change itself. Transactions interleave in it."""

    @property
    def kind(self):
        return "insert" if self.old is None else "delete" if self.new is None else "update"

    @property
    def row(self):
        return self.new or self.old

    @property
    def moves_key(self):
        return self.kind == "update" and key_of(self.table, self.old) != key_of(self.table, self.new)

    def halves(self):
        """A key change as a delete and an insert."""
        if not self.moves_key:
            return [self]
        return [Change(self.table, self.old, None, self.lsn), Change(self.table, None, self.new, self.lsn)]


@dataclass(frozen=True)
class Transaction:
    id: int
    commit: int
    time: datetime
    changes: list[Change]
    line: int


def _type(source_type):
    if digits := re.fullmatch(r"numeric\((\d+),(\d+)\)", source_type):
        return f"DECIMAL({digits[1]},{digits[2]})", pa.decimal128(int(digits[1]), int(digits[2])), Decimal
    return _TYPES.get(source_type, ("VARCHAR", pa.string(), str))


@cache
def columns(table):
    return {name: _type(kind) for name, kind in capture(SHOP).dumps["final"][table]["columns"].items()}


def key_of(table, row):
    return tuple(row[name] for name in capture(SHOP).dumps["final"][table]["key"])


def arrow_schema(table):
    return pa.schema({name: arrow for name, (_, arrow, _) in columns(table).items()})


def rules(format, begins="empty", declares=True, waives=False, **export):
    shop = capture(SHOP)
    tables = {name: {"key": shop.dumps["final"][name]["key"]} for name in shop.tables}
    for name, table in tables.items() if declares else ():
        table["columns"] = {column: declared for column, (declared, _, _) in columns(name).items()}
    choices = {"completeness": "waived"} if waives else {}
    export |= {"location": "export", "format": format, "begins": begins}
    return {"export": export, "tables": tables, "rules": choices}


@cache
def transactions():
    """Those that change a table in scope. A truncate is a delete of each row."""
    shop = capture(SHOP)
    live = {table: {} for table in shop.tables}
    found, changes = [], []
    for line, text in enumerate(shop.lines):
        record = json.loads(text, parse_float=Decimal)
        table, lsn = f"public.{record.get('table')}", int(record["lsn"].replace("/", ""), 16)
        if record["action"] == "C" and changes:
            found.append(Transaction(record["xid"], lsn, datetime.fromisoformat(record["timestamp"]), changes, line))
            changes = []
        elif record["action"] == "T" and table in live:
            changes += [Change(table, row, None, lsn) for row in live[table].values()]
            live[table] = {}
        elif table in live:
            old = live[table].pop(key_of(table, _row(table, record["identity"]))) if "identity" in record else None
            new = None
            if "columns" in record:
                new = (old or dict.fromkeys(columns(table))) | _row(table, record["columns"])
                live[table][key_of(table, new)] = new
            changes.append(Change(table, old, new, lsn))
    return found


def _row(table, entries):
    read = {name: convert for name, (_, _, convert) in columns(table).items()}
    return {e["name"]: None if e["value"] is None else read[e["name"]](e["value"]) for e in entries}


def overlapping_load():
    """Table -> its rows at the second checkpoint, and the transactions since the first."""
    first, second = (capture(SHOP).checkpoints[name] for name in ("checkpoint_1", "checkpoint_2"))
    live = {table: {} for table in capture(SHOP).tables}
    for change in (change for t in transactions() if t.line < second for change in t.changes):
        if change.old:
            del live[change.table][key_of(change.table, change.old)]
        if change.new:
            live[change.table][key_of(change.table, change.new)] = change.new
    return {table: list(rows.values()) for table, rows in live.items()}, [t for t in transactions() if t.line >= first]


def net_changes(some):
    """Table -> what the transactions do to each key, taken together."""
    first, last = {}, {}
    for half in (half for t in some for change in t.changes for half in change.halves()):
        key = (half.table, key_of(half.table, half.row))
        first.setdefault(key, half.old)
        last[key] = half.new
    net = {}
    for key, old in first.items():
        if old != last[key]:
            net.setdefault(key[0], []).append(Change(key[0], old, last[key], 0))
    return net


def as_json(row):
    """Decimals stay bare numbers, which `as_line` writes with all their digits."""
    return row and {name: base64.b64encode(v).decode() if isinstance(v, bytes) else v for name, v in row.items()}


def csv_line(values, null, separator=","):
    def field(value):
        if isinstance(value, list):
            value = "{" + ",".join("NULL" if item is None else str(item) for item in value) + "}"
        if isinstance(value, str):
            return '"' + value.replace('"', '""') + '"'
        return null if value is None else value.hex().upper() if isinstance(value, bytes) else str(value)

    return separator.join(map(field, values))
