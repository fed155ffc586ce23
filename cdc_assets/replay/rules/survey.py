"""The small facts about a whole export that reading it turns up. Surveys of parts add up to that of the whole."""

from collections.abc import Iterable, Mapping
from typing import TypeVar, get_args

from msgspec import Struct

from cdc_assets.replay.events import Claim, Event, MarkKind, Operation, Shapes, SnapshotMark, greatest, least
from cdc_assets.replay.positions import START, Position
from cdc_assets.replay.rules.filtered import Verdict
from cdc_assets.replay.rules.runs import Runs, joined_runs

Counted = TypeVar("Counted")


def add_counts(total: dict[Counted, int], more: Mapping[Counted, int]) -> None:
    for name, count in more.items():
        total[name] = total.get(name, 0) + count


class Origin(Struct):
    """When, and where in a log, one server wrote."""

    first_time: int
    last_time: int
    least: Position
    greatest: Position

    def extend(self, time: int, position: Position) -> None:
        if not self.first_time <= time <= self.last_time:
            self.first_time, self.last_time = min(self.first_time, time), max(self.last_time, time)
        if position > self.greatest:
            self.greatest = position
        elif position < self.least:
            self.least = position


class Delivery(Struct):
    """The rows of a snapshot that came through one partition of a Kafka topic."""

    source_names: set[str] = set()
    offsets: Runs = []

    def add(self, other: "Delivery") -> None:
        self.source_names |= other.source_names
        self.offsets = joined_runs(self.offsets + other.offsets, 1)

    def note(self, source_name: str, offset: int) -> None:
        self.source_names.add(source_name)
        if self.offsets and self.offsets[-1][1] == offset - 1:
            self.offsets[-1] = self.offsets[-1][0], offset
        else:
            self.offsets.append((offset, offset))


class Snapshot(Struct):
    time: int | None = None
    marks: set[tuple[str, MarkKind]] = set()
    """By source name."""
    rows: dict[str, set[str]] = {}
    """For each table, enough of its distinct rows to tell one from several."""
    source_rows: dict[str, set[str]] = {}
    """The same for each source name of a table with `from`."""
    read_time: int | None = None
    """The greatest."""
    connectors: set[str] = set()
    """Those of its rows with a mark."""
    has_offset_zero: bool = False
    deliveries: dict[str, Delivery] = {}
    """By `topic/partition`."""

    def add(self, other: "Snapshot") -> None:
        self.time = greatest(self.time, other.time)
        self.marks |= other.marks
        self.read_time = greatest(self.read_time, other.read_time)
        self.connectors |= other.connectors
        self.has_offset_zero |= other.has_offset_zero
        for name, delivery in other.deliveries.items():
            self.deliveries.setdefault(name, Delivery()).add(delivery)
        for own, others in ((self.rows, other.rows), (self.source_rows, other.source_rows)):
            for name, rows in others.items():
                if len(known := own.setdefault(name, set())) < 2:
                    known |= rows


class SourceUse(Struct):
    """Of the events of one source name of a table with `from`."""

    least: Position | None = None
    greatest: Position | None = None
    has_row_changes: bool = False
    """Some are neither snapshot rows nor truncates."""

    def add(self, other: "SourceUse") -> None:
        self.least, self.greatest = least(self.least, other.least), greatest(self.greatest, other.greatest)
        self.has_row_changes |= other.has_row_changes


class KnownEvents(Struct):
    """What the export's events show about the columns of a table that has a dump."""

    shapes: dict[int, tuple[Position, Position]] = {}
    """The least and the greatest position at which each is used."""
    old_key_types: set[tuple[str, str]] = set()
    """A key column, and a type that an old image carries for it."""
    needs: set[tuple[str, str]] = set()
    """A column, and a type that an untyped value of it needs."""

    def add(self, other: "KnownEvents") -> None:
        for shape, span in other.shapes.items():
            self.note_use(shape, span)
        self.old_key_types |= other.old_key_types
        self.needs |= other.needs

    def note_use(self, shape: int, positions: Iterable[Position]) -> None:
        used = [*self.shapes.get(shape, ()), *positions]
        self.shapes[shape] = min(used), max(used)


class Survey(Struct):
    record_count: int = 0
    """Counted as the files were split."""
    copies: dict[str | None, int] = {}
    """The delivered events of each table, in scope or not, and under None the other records that can be repeats."""
    dumped: dict[str, int] = {}
    """How many of a table's copies are rows of dumps."""
    controls: int = 0
    """Control records without an identity, in files whose bytes had not come before."""
    unreadable: dict[tuple[str | None, str], int] = {}
    """Copies by table and digest."""
    snapshot_markers: set[SnapshotMark] = set()
    """The records that are only a mark."""
    snapshots: dict[Position, Snapshot] = {}
    shapes: Shapes = {}
    needs: set[tuple[str, str, str]] = set()
    """A table, a column, and a type that an untyped value of it needs."""
    log_names: set[tuple[int, str]] = set()
    """The index of a log, and a name that one of its events carries."""
    caveats: set[tuple[str, str]] = set()
    """A table, and an entry that the producer's page adds to its `unproven` list."""
    has_end_marker: bool = False
    origins: dict[int, dict[str, Origin]] = {}
    """By the index of their log, and by name."""
    claims: set[tuple[Claim, Position | None, bool]] = set()
    """Each with the position of its message, and whether that only restates the schema."""
    message_positions: set[Position] = set()
    """Of the schema messages that do not restate, whatever they say."""
    tombstone_topics: set[str | None] = set()
    least_offsets: dict[tuple[str, str], int] = {}
    """Of the events of each table in each `topic/partition`."""
    filtered: dict[tuple[str, Position], Verdict] = {}
    """By table and snapshot. This takes a fold to find."""
    known: dict[str, KnownEvents] = {}
    """For each table that has both a dump and an event in the export."""
    dumps_with_rows: set[tuple[str, Position]] = set()
    operations: set[tuple[str, Operation]] = set()
    """A table in scope, and an operation that one of its events in the export has."""
    sources: dict[str, dict[str, SourceUse]] = {}
    """By table and source name."""
    snapshot_columns: dict[str, set[str]] = {}
    """By table, in scope or not."""
    routes: dict[str, str] = {}
    """For each source name that reading has asked the rules about, its table, in scope or not."""
    completed_names: dict[str, str] = {}
    """For each name that came without a schema, the source name that the rules made of it."""

    def add(self, other: "Survey") -> None:
        self.record_count += other.record_count
        self.controls += other.controls
        add_counts(self.copies, other.copies)
        add_counts(self.dumped, other.dumped)
        add_counts(self.unreadable, other.unreadable)
        self.snapshot_markers |= other.snapshot_markers
        for position, snapshot in other.snapshots.items():
            self.snapshot(position).add(snapshot)
        self.routes |= other.routes
        self.completed_names |= other.completed_names
        self.shapes |= other.shapes
        self.needs |= other.needs
        self.log_names |= other.log_names
        self.caveats |= other.caveats
        self.claims |= other.claims
        self.message_positions |= other.message_positions
        self.tombstone_topics |= other.tombstone_topics
        self.dumps_with_rows |= other.dumps_with_rows
        for table, known in other.known.items():
            self.known_events(table).add(known)
        for (table, partition), offset in other.least_offsets.items():
            self.note_offset(table, partition, offset)
        self.operations |= other.operations
        for table, names in other.snapshot_columns.items():
            self.snapshot_columns.setdefault(table, set()).update(names)
        for table, uses in other.sources.items():
            for name, use in uses.items():
                self.source_use(table, name).add(use)
        self.has_end_marker |= other.has_end_marker
        for log, origins in other.origins.items():
            for name, origin in origins.items():
                self.note_origin(log, name, origin.first_time, origin.least)
                self.note_origin(log, name, origin.last_time, origin.greatest)

    def forget(self, table: str) -> None:
        """All that depends on the table's rules."""
        self.needs = {each for each in self.needs if each[0] != table}
        self.caveats = {each for each in self.caveats if each[0] != table}
        self.dumps_with_rows = {each for each in self.dumps_with_rows if each[0] != table}
        self.operations = {each for each in self.operations if each[0] != table}
        self.known.pop(table, None)
        self.snapshot_columns.pop(table, None)
        names = self.sources.pop(table, {})
        for snapshot in self.snapshots.values():
            snapshot.rows.pop(table, None)
            for name in names:
                snapshot.source_rows.pop(name, None)

    def relearn(self, table: str, other: "Survey") -> None:
        """What `forget` left out, and the rows of its dumps, from a survey of all the files that have the table."""
        self.count_dumped(table, other.dumped.get(table, 0) - self.dumped.get(table, 0))
        self.copies.pop(table, None)
        if table in other.copies:
            self.copies[table] = other.copies[table]
        self.needs |= {each for each in other.needs if each[0] == table}
        self.caveats |= {each for each in other.caveats if each[0] == table}
        self.dumps_with_rows |= {each for each in other.dumps_with_rows if each[0] == table}
        if table in other.known:
            self.known_events(table).add(other.known[table])
        if table in other.snapshot_columns:
            self.snapshot_columns[table] = other.snapshot_columns[table]
        if table in other.sources:
            self.sources[table] = other.sources[table]
        self.operations |= other.operations
        self.shapes |= other.shapes
        for position, snapshot in other.snapshots.items():
            if table in snapshot.rows:
                self.snapshot(position).rows[table] = snapshot.rows[table]
            for name in snapshot.source_rows.keys() & other.sources.get(table, {}):
                self.snapshot(position).source_rows[name] = snapshot.source_rows[name]

    def forget_empty_snapshots(self) -> None:
        """A load's only row may have turned out to be its header."""
        for position, snapshot in list(self.snapshots.items()):
            if not snapshot.rows:
                snapshot.time = None
                if not snapshot.marks:
                    del self.snapshots[position]

    def note_origin(self, log: int, name: str, time: int, position: Position) -> None:
        origins = self.origins.setdefault(log, {})
        if name in origins:
            origins[name].extend(time, position)
        else:
            origins[name] = Origin(time, time, position, position)

    def note_offset(self, table: str, partition: str, offset: int) -> None:
        if offset < self.least_offsets.setdefault((table, partition), offset):
            self.least_offsets[table, partition] = offset

    def count_copies(self, table: str | None, count: int) -> None:
        self.copies[table] = self.copies.get(table, 0) + count

    def count_dumped(self, table: str, count: int) -> None:
        self.record_count += count
        add_counts(self.dumped, {table: count})

    def exported(self, table: str) -> int:
        """How many of the table's copies came in the export."""
        return self.copies.get(table, 0) - self.dumped.get(table, 0)

    def note_message(self, claims: Iterable[Claim], position: Position | None, restates: bool = False) -> None:
        self.claims.update((claim, position, restates) for claim in claims)
        if position and not restates:
            self.message_positions.add(position)

    def note_mark(self, mark: SnapshotMark) -> None:
        self.snapshot(mark.position).marks.add((mark.table, mark.kind))

    def note_snapshot_rows(self, rows: Iterable[Event], by_source: bool) -> None:
        for row in rows:
            snapshot = self.snapshot(row.position or START)
            if row.time != snapshot.time:
                snapshot.time = greatest(snapshot.time, row.time)
            if len(snapshot.rows.get(row.table, ())) < 2:
                snapshot.rows.setdefault(row.table, set()).add(f"{row.key} {row.digest()}")
            if by_source and len(snapshot.source_rows.get(row.source_table, ())) < 2:
                snapshot.source_rows.setdefault(row.source_table, set()).add(f"{row.key} {row.digest()}")

    def note_source(self, events: list[Event]) -> None:
        """They have one source name and operation."""
        first, positions = events[0], [event.position for event in events if event.position]
        is_row_change = first.operation not in ("snapshot", "truncate")
        use = SourceUse(min(positions, default=None), max(positions, default=None), is_row_change)
        self.source_use(first.table, first.source_table).add(use)

    def has_only(self, table: str, *operations: Operation) -> bool:
        """It has no event in the export with another operation."""
        return all((table, each) not in self.operations for each in get_args(Operation) if each not in operations)

    def source_use(self, table: str, name: str) -> SourceUse:
        return self.sources.setdefault(table, {}).setdefault(name, SourceUse())

    def known_events(self, table: str) -> KnownEvents:
        return self.known.setdefault(table, KnownEvents())

    def snapshot(self, position: Position) -> Snapshot:
        return self.snapshots.get(position) or self.snapshots.setdefault(position, Snapshot())
