"""Gather what readers find, and write it as the Parquet files of a part, in bounded memory."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.formats.column_files import ColumnFile, to_arrow
from cdc_assets.formats.images import TableImages
from cdc_assets.formats.normal import EVENTS, MARKS, UNREADABLE, Part, PartFacts, record_id
from cdc_assets.formats.reading import Event, Mark, UnreadableRecord
from cdc_assets.formats.splitting import Records, Unreadable
from cdc_assets.formats.types.plain import LONGEST_INTEGER, canonical_json, check_integers

_BATCH_BYTES = 2**20  # of records; parsed, they take up to twenty times as much
_UNREADABLE_BYTES = 200  # about what one takes while it waits to be written


class PartWriter:
    """Takes each record once: as an event, a mark that `says` something, a control or an unreadable record."""

    def __init__(self, rules: Rules, folder: Path, boundary: str = "") -> None:
        """`boundary` is the position of snapshot rows and marks that have none."""
        self._boundary = boundary
        self._facts = PartFacts()
        self._tables = {name: TableImages(name, table, self._facts) for name, table in rules.tables.items()}
        self._events: list[Event] = []
        self._marks: list[Mark] = []
        self._unreadable: list[tuple[int, str | None, str, str]] = []
        self._logs: set[tuple[int, str]] = set()
        # Each table's events are read together, so more tables need a larger batch.
        self._batch_bytes = _BATCH_BYTES * min(1 + len(rules.tables) // 16, 8)
        self._bytes_waiting = 0
        self._is_copy = False
        self._first_id = 0
        self._event_file = ColumnFile(folder / "events.parquet", EVENTS)
        self._mark_file = ColumnFile(folder / "marks.parquet", MARKS)
        self._unreadable_file = ColumnFile(folder / "unreadable.parquet", UNREADABLE)
        # These run once a record, so they are the containers' own methods.
        self.add_event = self._events.append
        self.add_mark = self._marks.append
        self.add_log_name = self._logs.add
        """Takes the number of an event's log, and the name that the event gives it."""

    def start_file(self, file: KeptFile) -> None:
        self._is_copy = file.is_copy
        self._first_id = record_id(file.number, 0)

    def add_records(self, records: Records, read: Callable[[int, bytes], None], table_name: str | None = None) -> None:
        """Has `read` add each record of the current file. `table_name` is the file's, for those that are unreadable."""
        size, first_id = 0, self._first_id
        for line, item in zip(records.lines, records.items, strict=True):
            known_table = table_name
            if isinstance(item, bytes):
                size += len(item)
                try:
                    if len(item) > LONGEST_INTEGER:
                        check_integers(item)
                    read(first_id + line, item)
                    continue
                except msgspec.DecodeError as error:
                    item = records.unreadable(item, f"it is not valid JSON ({error})")
                except UnreadableRecord as refusal:
                    item, known_table = records.unreadable(item, refusal.cause), refusal.table_name or table_name
            size += _UNREADABLE_BYTES
            self.add_unreadable(first_id + line, known_table, item.variant, item.cause)
        self.count_records(len(records.items), size)

    def add_damaged_file(self, file: KeptFile, table_name: str | None, cause: str) -> None:
        self.add_unreadable(record_id(file.number, 1), table_name, Unreadable.file(file.sha256, cause).variant, cause)
        self.count_records(1, _UNREADABLE_BYTES)

    def add_caveats(self, table_name: str, codes: Iterable[str]) -> None:
        if table_name in self._tables:
            self._facts.caveats.setdefault(table_name, set()).update(map(str, codes))

    def add_control(self) -> None:
        if self._is_copy:
            self._facts.repeated_controls += 1
        else:
            self._facts.controls += 1

    def add_unreadable(self, record_id: int, table_name: str | None, variant: str, cause: str) -> None:
        self._unreadable.append((record_id, table_name, variant, cause))

    def count_records(self, count: int, size: int) -> None:
        """Says that so many records, of so many bytes, were split from the file and have been added."""
        self._facts.records += count
        self._bytes_waiting += size
        if self._bytes_waiting >= self._batch_bytes:
            self._write_batch()

    def finish(self) -> Part:
        self._write_batch()
        for log, name in self._logs:
            self._facts.logs.setdefault(log, set()).add(name)
        return Part(self._event_file.close(), self._mark_file.close(), self._unreadable_file.close(), self._facts)

    def _write_batch(self) -> None:
        for unplaced in chain[Event | Mark](self._events, self._marks) if self._boundary else ():
            if unplaced.position == "":
                unplaced.position = self._boundary
        if self._events:
            self._write_events()
        if self._marks:
            self._write_marks()
        if self._unreadable:
            self._unreadable_file.add(dict(zip(UNREADABLE.names, zip(*self._unreadable, strict=True), strict=True)))
        for waiting in (self._events, self._marks, self._unreadable):
            waiting.clear()
        self._bytes_waiting = 0

    def _write_events(self) -> None:
        by_table: dict[str, list[Event]] = defaultdict(list)
        for event in self._events:
            by_table[event.table_name].append(event)
        for name in by_table.keys() & self._tables.keys():
            self._tables[name].complete(by_table[name])
        contents = map(canonical_json, map(attrgetter("transaction_id", "before", "after"), self._events))
        columns = _columns(self._events, (name for name in EVENTS.names if name != "content"))
        self._event_file.add(columns | {"content": _digests(contents)})

    def _write_marks(self) -> None:
        """A mark is one row for each of its counts, so its other fields are gathered once and then repeated."""
        marks = self._marks
        origins: list[int] = []
        counted: list[tuple[str | None, int | None]] = []
        for index, mark in enumerate(marks):
            if mark.counts:
                origins += [index] * len(mark.counts)
                counted += mark.counts.items()
            else:
                origins.append(index)
                counted.append((mark.table_name, None) if mark.counts is None else ("", 0))
        by_row = ("is_record", "digest", "table_name", "event_count")
        columns = _columns(marks, (name for name in MARKS.names if name not in by_row))
        columns["digest"] = _digests([(mark.says or _implied_by(mark)).encode() for mark in marks])
        rows = np.array(origins)
        indices = to_arrow(rows, pa.int64())
        columns = {name: to_arrow(values, MARKS.field(name).type).take(indices) for name, values in columns.items()}
        is_record = np.array([mark.says is not None for mark in marks])[rows] & (np.diff(rows, prepend=-1) > 0)
        table_names, event_counts = zip(*counted, strict=True)
        self._mark_file.add(columns | {"is_record": is_record, "table_name": table_names, "event_count": event_counts})


def _implied_by(mark: Mark) -> str:
    return f"{mark.kind} {mark.transaction_id} {mark.position} {mark.table_name} {mark.subject} {mark.counts}"


def _columns(rows: Sequence[Event] | Sequence[Mark], names: Iterable[str]) -> dict[str, Any]:
    return {name: list(map(attrgetter(name), rows)) for name in names}


def _digests(texts: Iterable[bytes]) -> Any:
    """The first 15 hex digits of each text's XXH3, as a number."""
    return (np.fromiter(map(xxh3_64_intdigest, texts), np.uint64) >> 4).astype(np.int64)
