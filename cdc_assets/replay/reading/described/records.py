"""Tells what a described record means, and reads it."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import repeat
from typing import NamedTuple

from cdc_assets.contract.layouts import COMMIT_FIELD, FILE_FIELD, Meaning
from cdc_assets.contract.layouts import Layout as Description
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.reading.described.fields import Fields, View, matches
from cdc_assets.replay.reading.described.file_tables import table_of_file
from cdc_assets.replay.reading.described.places import Place, Places
from cdc_assets.replay.reading.described.rows import Rows
from cdc_assets.replay.reading.described.signals import Signals
from cdc_assets.replay.reading.files.csv_columns import CsvFile
from cdc_assets.replay.reading.files.stretch import Stretch
from cdc_assets.replay.reading.files.stretches import stretches_of
from cdc_assets.replay.reading.jsontext import Unreadable, compact, parse
from cdc_assets.replay.reading.layout import Layout
from cdc_assets.replay.reading.placeholders import Placeholders
from cdc_assets.replay.reading.producer import Producer, ReadRecord, damaged
from cdc_assets.replay.records import START, Batch, Event, Framing, Marker, Operation, Position, SnapshotMark


class _Container(NamedTuple):
    """What the records of one stretch share."""

    fields: Fields
    rows: Rows
    is_csv: bool


class Described(Producer):
    def __init__(self, rules: Rules, description: Description) -> None:
        super().__init__(rules)
        self.description = description
        self.places = Places(description, rules.source.date_order)
        self.placeholders = Placeholders(filter(None, [description.unavailable]))
        self.meaning_of_code = lru_cache(maxsize=256)(self._meaning_of_code)
        self.limits = [limit.value for limit in description.limits]
        self._null_lookalikes = {"NULL", "\\N", "", *([None] if "" in rules.source.csv.null_text else [])}
        self._signals = Signals(description)
        self._load_position = self.load_position()
        self._container = lru_cache(maxsize=256)(self._make_container)
        self._layout = lru_cache(maxsize=2048)(self._make_layout)

    def position_from_text(self, text: str, log: int) -> Position | None:
        return self.places.from_text(text, log)

    def read(self, file: KeptFile) -> Iterator[Batch]:
        description, name = self.description, file.path.rpartition("/")[2]
        table = None if description.table else table_of_file(file.path, self.rules, description.table_folders)
        if table is None and not description.table and file.size:
            return iter([damaged(file, None)])
        is_load = self._meaning(View(self._container(b"", False).fields, {}, {FILE_FIELD: name})) == "snapshot"
        csv = CsvFile(self.rules, table, description.operation.split("|"), is_load)
        stretches = stretches_of(file, self.rules.limits, csv.split if description.reads_csv else None)

        def reader_for(stretch: Stretch) -> ReadRecord:
            return partial(self._read_record, self._container(stretch.schema, stretch.is_csv), table, name)

        return self.batches(file, reader_for, stretches, table)

    def _make_container(self, schema: bytes, is_csv: bool) -> _Container:
        fields = Fields(parse(schema) if schema else None, self.rules.limits.nesting)
        return _Container(fields, Rows(self.description, fields), is_csv)

    def _make_layout(self, table: str, container: _Container, holder: str | None) -> Layout:
        return Layout(self.rules, table, container.rows.carried(holder), self.placeholders)

    def _meaning(self, view: View) -> Meaning | None:
        for case in self.description.cases:
            if view.holds(case.when):
                return case.then
        return self.meaning_of_code(view.text(self.description.operation))

    def _meaning_of_code(self, code: str | None) -> Meaning | None:
        return next((meaning for glob, meaning in self.description.operations.items() if matches(code, glob)), None)

    def _read_record(self, container: _Container, table: str | None, file_name: str, text: bytes) -> None:
        record, description = parse(text), self.description
        if record is not None and type(record) is not dict:
            raise Unreadable
        view = View(container.fields, record or {}, {FILE_FIELD: file_name})
        meaning = "control" if record is None else self._meaning(view)
        if meaning == "control":
            self.batch.controls += 1
            return
        if description.table:
            names = list(map(view.text, description.table))
            table = ".".join(filter(None, names)) if all(names) else None
        time = self.places.time(view.text(description.time))
        log = self.logs.at(time)
        if meaning in ("snapshot", "snapshot_start", "snapshot_end"):
            own = self.places.of_record(view, log).position if description.snapshot_position else None
            place, transaction = Place(own or self._load_position), None
        else:
            place = self.places.of_record(view, log)
            with_commit = View(view.fields, view.record, {FILE_FIELD: file_name, COMMIT_FIELD: place.commit})
            transaction = self._signals.transaction(with_commit.text(description.transaction), table)

        if meaning == "begin" or meaning == "end":
            self._read_marker(meaning == "end", view, transaction, table, place.position, time)
        elif table is None or (not meaning and table in self.rules.tables and not view.text(description.operation)):
            raise Unreadable
        elif meaning == "snapshot_start" or meaning == "snapshot_end":
            is_start = meaning == "snapshot_start"
            mark = SnapshotMark(place.position or START, table, "first_in_table" if is_start else "last_in_table")
            self.batch.marks.add(mark)
            self.batch.snapshot_markers.append(mark)
        else:
            operation: Operation = meaning or "unknown"
            is_framed = transaction is not None and self._signals.frames(view)
            framing: Framing = "alone" if operation == "snapshot" else "framed" if is_framed else "loose"
            event = Event(table, operation, place.position, None, transaction, framing, time, None, 0, b"", b"")
            self._read_event(event, view, container)
            if place.log_name:
                self.batch.log_names.add((log, place.log_name))

    def _read_marker(
        self,
        is_end: bool,
        view: View,
        transaction: str | None,
        table: str | None,
        position: Position | None,
        time: int | None,
    ) -> None:
        if transaction is None:
            raise Unreadable
        if is_end:
            count = view.count(self.description.count)
            self.batch.markers.append(self._signals.end(transaction, table, count, position, time, implied=False))
        else:
            self.batch.markers.append(Marker(False, transaction, position, time))

    def _read_event(self, event: Event, view: View, container: _Container) -> None:
        description, table = self.description, self.rules.tables.get(event.table)
        found = container.rows.find(view.record)
        layout = self._layout(event.table, container, found.holder) if table else None
        old, new = container.rows.images(found, event.operation, layout)
        event.before, event.after = (b"" if image is None else compact(image) for image in (old, new))
        self.add_event(event, layout)
        caveats = self.limits.copy()
        if event.framing == "framed" and not description.count and not description.previous_count:
            caveats.append("uncounted_rows")
        if event.framing == "framed" and event.transaction and event.position:
            self.batch.markers += self._signals.implied_by(view, event, event.transaction)
            least_size = self._signals.least_size(view)
            event.at_least = least_size or 0
            if least_size is None:
                caveats.append("unnumbered_rows")
        if layout and new and container.is_csv and not description.after:
            doubtful = [name for name, value in new.items() if value in self._null_lookalikes]
            caveats += [f"ambiguous_null:{name}" for name in doubtful if name not in layout.not_text]
        if layout:
            self.batch.caveats.update(zip(repeat(event.table), caveats))
