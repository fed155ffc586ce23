"""Format 2 of wal2json, as docs/producers/wal2json.md specifies it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.reading.jsontext import Unreadable, compact, parse
from cdc_assets.replay.reading.layout import Carried, Layout
from cdc_assets.replay.reading.placeholders import Placeholders
from cdc_assets.replay.reading.positions import number, pg_lsn, pg_spelling, spelled
from cdc_assets.replay.reading.producer import Producer
from cdc_assets.replay.reading.values.casts import decimal_type
from cdc_assets.replay.reading.values.moments import read_moment
from cdc_assets.replay.reading.values.typenames import UNTYPED, Typing
from cdc_assets.replay.records import Batch, Event, Framing, Marker, Operation, Position

_OPERATIONS: dict[str, Operation] = {"I": "insert", "U": "update", "D": "delete", "T": "truncate"}
_TYPES = {
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "oid": "BIGINT",
    "numeric": "NUMERIC",
    "real": "FLOAT",
    "double precision": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time without time zone": "TIME",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMPTZ",
    "bytea": "BLOB",
}

_Entries = tuple[tuple[str, str | None, bool], ...]
"""Each column's name, its type, and whether it has a default or forbids null."""


class _Image(NamedTuple):
    text: bytes = b""
    entries: _Entries = ()


class Wal2json(Producer):
    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self._layout = lru_cache(maxsize=2048)(self._find_layout)

    def position_from_text(self, text: Any, log: int) -> Position | None:
        lsn = pg_lsn(text)
        return None if lsn is None else spelled(log, [lsn], pg_spelling(lsn))

    def read(self, file: KeptFile) -> Iterator[Batch]:
        return self.batches(file, lambda _: self._read_record)

    def _read_record(self, text: bytes) -> None:
        record = parse(text)
        action = record.get("action") if type(record) is dict else None
        if type(action) is not str:
            raise Unreadable
        xid, timestamp = number(record.get("xid")), record.get("timestamp")
        transaction = None if xid is None else str(xid)
        time = _time(timestamp) if type(timestamp) is str else None
        position = self.position_from_text(record.get("lsn"), self.logs.at(time))
        if action not in ("B", "C", "M"):
            self._read_event(record, position, transaction, time)
        elif action == "M" or transaction is None:
            self.batch.controls += 1
        else:
            is_end = action == "C"
            self.batch.markers.append(Marker(is_end, transaction, position, time, interleaved=True, needs_begin=is_end))

    def _read_event(
        self, record: dict[str, Any], position: Position | None, transaction: str | None, time: int | None
    ) -> None:
        names = record.get("schema"), record.get("table")
        if not all(type(name) is str and name for name in names):
            raise Unreadable
        table, operation = "{}.{}".format(*names), _OPERATIONS.get(record["action"], "unknown")
        old, new = _image(record.get("identity")), _image(record.get("columns"))
        framing: Framing = "loose" if transaction is None else "framed"
        event = Event(table, operation, position, None, transaction, framing, time, None, 0, old.text, new.text, True)
        self.add_event(event, self._layout(table, old.entries, new.entries, operation == "insert"))

    def _find_layout(self, table: str, old: _Entries, new: _Entries, describes: bool) -> Layout | None:
        if table not in self.rules.tables:
            return None
        old_types, new_types = ({name: _typing(kind) for name, kind, _ in entries} for entries in (old, new))
        filled = frozenset(name for name, _, is_filled in new if is_filled)
        lose_nan = [name for name, typing in new_types.items() if typing.is_fractional]
        caveats = ["uncounted_rows", *(f"nan_as_null:{name}" for name in lose_nan)]
        return Layout(self.rules, table, Carried(new_types, old_types, describes, filled), Placeholders(), caveats)


@lru_cache(maxsize=256)
def _time(text: str) -> int | None:
    try:
        nanos, has_offset = read_moment(text)
    except ValueError:
        return None
    return nanos // 1000 if has_offset and nanos > 0 and nanos % 1000 == 0 else None


def _image(given: Any) -> _Image:
    if type(given) is not list:
        return _Image()
    values, entries = {}, []
    for entry in given:
        name = entry.get("name") if type(entry) is dict else None
        if type(name) is not str or "value" not in entry or name in values:
            raise Unreadable
        values[name], kind = entry["value"], entry.get("type")
        is_filled = entry.get("default") is not None or entry.get("optional") is False
        entries.append((name, kind if type(kind) is str else None, is_filled))
    return _Image(compact(values), tuple(entries))


def _typing(name: str | None) -> Typing:
    if name is None:
        return UNTYPED
    element = name.removesuffix("[]")
    if digits := re.fullmatch(r"numeric\(([0-9]{1,4})(?:,([0-9]{1,4}))?\)", element):
        kind = decimal_type(int(digits[1]), int(digits[2] or 0))
    else:
        kind = _TYPES.get(re.sub(r"\([^()]*\)", "", element), "VARCHAR")
    return Typing(kind, is_array=element != name)
