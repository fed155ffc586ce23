"""Tells what described records mean, and reads them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from cdc_assets.contract.layouts import COMMIT_FIELD, FILE_FIELD, Meaning
from cdc_assets.contract.layouts import Layout as Description
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.records import Batch, is_shared_file, table_of_path
from cdc_assets.replay.events import Claim, ClaimKind, Event, Framing, Marker, MarkKind, SnapshotMark
from cdc_assets.replay.positions import START, Position
from cdc_assets.replay.readers.described.fields import Fields, Record, View, matches
from cdc_assets.replay.readers.described.places import Places
from cdc_assets.replay.readers.described.rows import Rows
from cdc_assets.replay.readers.described.signals import Signals
from cdc_assets.replay.readers.placeholders import Placeholders
from cdc_assets.replay.readers.reader import Reader, origin_name
from cdc_assets.replay.readers.statements import claims_of
from cdc_assets.replay.readers.table_reader import Carried, TableReader
from cdc_assets.replay.values.json_text import Unreadable, compact, parse
from cdc_assets.replay.values.respelling import WHITE_SPACE

_MARKS: dict[str, MarkKind] = {"snapshot_start": "first_in_table", "snapshot_end": "last_in_table"}
_OF_A_SNAPSHOT = {"snapshot", *_MARKS}


class _Container(NamedTuple):
    """What the records with one schema, or one CSV header, share."""

    fields: Fields
    rows: Rows
    is_csv: bool


class Described(Reader):
    def __init__(self, rules: Rules, description: Description) -> None:
        super().__init__(rules)
        self.description = description
        self.places = Places(description, rules.source.date_order)
        self.placeholders = Placeholders(filter(None, [description.unavailable]))
        self.meaning_of_code = lru_cache(maxsize=256)(self._meaning_of_code)
        self.limits = [limit.value for limit in description.limits]
        self._null_lookalikes = {"NULL", "\\N", "", *([None] if "" in rules.source.csv.null_text else [])}
        self._load_position = self.load_position()
        self._container = lru_cache(maxsize=256)(self._make_container)
        self._table = lru_cache(maxsize=2048)(self._make_table)

    def position_from_text(self, text: str, log: int) -> Position | None:
        return self.places.from_text(text, log)

    def read_file(self, file: KeptFile) -> Iterator[Batch]:
        names_its_tables = self.description.table or is_shared_file(file.path, self.rules)
        if file.size and not names_its_tables and table_of_path(file.path, self.rules) is None:
            self.refuse_file(file, None)
        else:
            yield from super().read_file(file)

    def read_batch(self, batch: Batch, file: KeptFile) -> None:
        table = None if self.description.table else batch.table or table_of_path(file.path, self.rules)
        if table:
            self.route(table)  # so that the survey has the name, even if it gives no event
        records: list[Record] = []
        texts: list[bytes] = []
        numbers: list[int] = []  # in the file

        def take(text: bytes) -> None:
            if type(record := parse(text)) is dict:
                records.append(record)
                texts.append(text)
                numbers.append(len(self.tags) - 1)
            elif record is None:
                self.controls += 1
            else:
                raise Unreadable

        self.read_each(batch, take, table)
        start = 0
        # A load's rows may lack the operation column, and a file may have a second header.
        for described_by, run in groupby(records, tuple) if batch.is_csv else [(batch.schema, iter(records))]:
            alike = list(run)
            events, unreadable = self._read_records(alike, self._container(described_by), table, file)
            for index, event in events:
                self.tags[numbers[start + index]] = self.tag_of(event.source_table)
            for index in unreadable:
                self.refuse(batch.variant(texts[start + index]), table)
            start += len(alike)

    def _make_container(self, described_by: str | tuple[str, ...] | None) -> _Container:
        """From a schema, or from the columns of a CSV row."""
        if is_csv := isinstance(described_by, tuple):
            schema: Any = {"fields": [{"field": name} for name in described_by or ()]}
        else:
            schema = described_by and parse(described_by)
        fields = Fields(schema, self.rules.limits.nesting)
        return _Container(fields, Rows(self.description, fields), is_csv)

    def _make_table(self, table: str, container: _Container, holder: str | None) -> TableReader | None:
        return self.table_reader(table, container.rows.carried(holder))

    def table_reader(self, source_name: str, carried: Carried, caveats: Iterable[str] = ()) -> TableReader | None:
        carried = replace(
            carried,
            start_null=frozenset(carried.new if self.rules.source.format == "delta" else ()),
            updates_log="what_changed" if self.description.absent == "clear_if_in_before" else "not_blank",
            deletes_log="not_blank" if self.description.whole_deletes else None,
        )
        return super().table_reader(source_name, carried, caveats)

    def _meanings(self, view: View, codes: list[str | None]) -> list[Meaning | None]:
        meanings = list(map(self.meaning_of_code, codes))
        for case in reversed(self.description.cases):
            meanings = [
                case.then if holds else other for holds, other in zip(view.holds(case.when), meanings, strict=True)
            ]
        return meanings

    def _tables(self, view: View, file_table: str | None) -> list[str | None]:
        if not self.description.table:
            return [file_table] * len(view)
        names = zip(*map(view.texts, self.description.table), strict=True)
        return [".".join(each) if all(each) else None for each in names]

    def _meaning_of_code(self, code: str | None) -> Meaning | None:
        return next((meaning for glob, meaning in self.description.operations.items() if matches(code, glob)), None)

    def _read_records(
        self, records: Sequence[Record], container: _Container, file_table: str | None, file: KeptFile
    ) -> tuple[list[tuple[int, Event]], list[int]]:
        """Returns the events, each with its record's index, and the indexes of the unreadable records."""
        description, view = self.description, View(container.fields, records)
        view.special[FILE_FIELD] = [file.path.rpartition("/")[2].strip(WHITE_SPACE)] * len(view)
        codes, times = view.texts(description.operation), list(map(self.places.time, view.texts(description.time)))
        meanings, tables = self._meanings(view, codes), self._tables(view, file_table)
        logs = self.logs_at(times)
        places = self.places.of_records(view, logs)
        view.special[COMMIT_FIELD] = [place.commit for place in places]
        signals, unreadable = Signals(description, view), []
        transactions = signals.transactions(tables)
        servers, gtids = view.texts(description.server), view.texts(description.gtid)
        events: list[tuple[int, Event]] = []
        for index, (meaning, table, time, place) in enumerate(zip(meanings, tables, times, places, strict=True)):
            position, transaction = place.position, transactions[index]
            if is_snapshot := meaning in _OF_A_SNAPSHOT:
                position, transaction = (description.snapshot_position and position) or self._load_position, None
            if meaning == "control":
                self.controls += 1
            elif meaning == "begin" and transaction:
                self.markers.append(Marker(False, transaction, position, time))
            elif meaning == "end" and transaction:
                self.markers.append(
                    signals.end(transaction, table, signals.counts[index], position, time, implied=False)
                )
            elif (
                meaning in ("begin", "end")
                or table is None
                or not (meaning or codes[index] or not self.is_claimed(table))
            ):
                unreadable.append(index)
            elif meaning == "snapshot_start" or meaning == "snapshot_end":
                self._add_mark(SnapshotMark(position or START, table, _MARKS[meaning]))
            else:
                framing: Framing = (
                    "alone" if is_snapshot else "framed" if transaction and signals.are_framed[index] else "loose"
                )
                events.append(
                    (index, Event(table, meaning or "unknown", position, transaction, framing, time, b"", b""))
                )
                if place.log_name and not is_snapshot:
                    self.survey.log_names.add((logs[index], place.log_name))
                if time and position and not is_snapshot and (origin := origin_name(servers[index], gtids[index])):
                    self.survey.note_origin(logs[index], origin, time, position)
        self._add_events(events, records, container, signals)
        if "control" in meanings:
            statements, drops = view.texts(description.statement), view.holds(description.drops)
            alters = view.holds(description.alters)
            for n in [index for index, meaning in enumerate(meanings) if meaning == "control"]:
                position = None if self.log_starts and times[n] is None else places[n].position
                kind: ClaimKind | None = "empties" if drops[n] else "alters" if alters[n] else None
                self._add_message(statements[n], kind, tables[n], position)
        return events, unreadable

    def _add_message(
        self, statement: str | None, kind: ClaimKind | None, table: str | None, position: Position | None
    ) -> None:
        if statement:
            self.survey.note_message(claims_of(statement, table and table.rpartition(".")[0]), position)
        elif kind and table:
            self.survey.note_message([Claim(kind, table.lower())], position)

    def _add_mark(self, mark: SnapshotMark) -> None:
        self.survey.note_mark(mark)
        self.survey.snapshot_markers.add(mark)
        self.survey.count_copies(None, 1)

    def _add_events(
        self, events: list[tuple[int, Event]], records: Sequence[Record], container: _Container, signals: Signals
    ) -> None:
        holders = container.rows.holders(records)
        groups: defaultdict[tuple[Any, ...], list[tuple[int, Event]]] = defaultdict(list)
        for each in events:
            (given, holder), event = holders[each[0]], each[1]
            groups[event.source_table, event.operation, holder, tuple(given or ())].append(each)
        for (name, operation, holder, _), alike in groups.items():
            table, caveats = self._table(name, container, holder), set(self.limits)
            own, objects = [records[index] for index, _ in alike], [holders[index][0] for index, _ in alike]
            old_images, new_images = container.rows.images(own, objects, holder, operation, table)
            for (index, event), old, new in zip(alike, old_images, new_images, strict=True):
                event.before, event.after = b"" if old is None else compact(old), b"" if new is None else compact(new)
                if event.framing == "framed":
                    caveats.update(self._read_signals(index, event, signals))
            self.events[table, operation] += [event for _, event in alike]
            if table and container.is_csv and not self.description.after:
                caveats.update(table.as_published(self._ambiguous_nulls(new_images, table)))
            self.survey.caveats.update((table.table, caveat) for caveat in caveats if table)

    def _read_signals(self, index: int, event: Event, signals: Signals) -> list[str]:
        """For a framed event. Returns its table's caveats."""
        caveats = [] if self.description.count or self.description.previous_count else ["uncounted_rows"]
        if not (event.transaction and event.position):
            return caveats
        self.markers += signals.implied_by(index, event, event.transaction)
        least_size = signals.least_size(index)
        event.at_least = least_size or 0
        return [*caveats, "unnumbered_rows"] if least_size is None else caveats

    def _ambiguous_nulls(self, images: list[Record | None], table: TableReader) -> list[str]:
        rows, lookalikes = list(filter(None, images)), self._null_lookalikes
        names = set[str]().union(*rows) - set(table.at_source(table.not_text))
        return [
            f"ambiguous_null:{name}" for name in names if not lookalikes.isdisjoint([row.get(name, 0) for row in rows])
        ]
