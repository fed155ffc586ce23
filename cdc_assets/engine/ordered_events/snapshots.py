"""Which snapshots are closed for which tables, and so where each table's boundary lies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from cdc_assets.contract.caveats import Doubt
from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.contract.rules import Rules
from cdc_assets.engine.findings import Finding
from cdc_assets.engine.results import NEVER
from cdc_assets.engine.staging.normal import SnapshotMark
from cdc_assets.engine.staging.positions import format_position
from cdc_assets.engine.staging.producers import parse_position
from cdc_assets.engine.staging.source_facts import SnapshotFacts

CLOCK_SLACK = 5_000_000
"""How far a snapshot's time may be from the log's clock."""
_OPENING = {SnapshotMark.FIRST, SnapshotMark.FIRST_IN_TABLE}
_CLOSING = {SnapshotMark.LAST, SnapshotMark.LAST_IN_TABLE}


class SnapshotPart(NamedTuple):
    """A row of `snapshot_tables.sql`."""

    position: str
    table_name: str
    mark: str | None
    row_count: int
    taken_at: int | None
    record_id: int
    source_name: str | None


class Mention(msgspec.Struct):
    """What one snapshot holds of one table."""

    record_id: int
    row_count: int = 0
    marks: set[str] = set()
    roots: set[str] = set()
    """The tables of which this one is a partition."""
    sources: dict[str, "Mention"] = {}
    """Under `from`, what it holds of each source name."""


class Snapshot(msgspec.Struct):
    position: str
    taken_at: int | None = None
    tables: dict[str, Mention] = {}
    facts: SnapshotFacts = msgspec.field(default_factory=SnapshotFacts)
    lacking_tables: set[str] = set()
    """Those of which it leaves out a live key."""
    filtered_tables: set[str] = set()
    unconfirmed_tables: set[str] = set()
    """Those for which the export cannot tell whether it is filtered."""
    late_tables: set[str] = set()
    """Those whose topics lack their first records, although the topics were new at this snapshot."""
    short_tables: set[str] = set()
    """Those with `from` of which it leaves out a name."""

    def by_name(self) -> dict[str, Mention]:
        return {
            name: own for table, whole in self.tables.items() for name, own in (whole.sources or {table: whole}).items()
        }

    @property
    def ends_at(self) -> int | None:
        return max(filter(None, (self.taken_at, self.facts.read_until)), default=None)

    @property
    def marks(self) -> set[str]:
        return {mark for mention in self.tables.values() for mark in mention.marks}

    def may_be_filtered(self, table: str) -> bool:
        return table in self.filtered_tables or table in self.unconfirmed_tables


def gather_snapshots(parts: Iterable[SnapshotPart]) -> list[Snapshot]:
    """Oldest first."""
    snapshots: dict[str, Snapshot] = {}
    for position, table, mark, row_count, taken_at, record_id, source_name in parts:
        snapshot = snapshots.setdefault(position, Snapshot(position))
        mention = snapshot.tables.setdefault(table, Mention(record_id))
        mention.record_id = min(mention.record_id, record_id)
        own = [mention.sources.setdefault(source_name, Mention(record_id))] if source_name else []
        for each in (mention, *own):
            each.row_count += row_count
            each.marks.update([mark] if mark else [])
        if taken_at is not None:
            snapshot.taken_at = max(taken_at, snapshot.taken_at or taken_at)
    return [snapshots[position] for position in sorted(snapshots)]


def snapshot_periods(snapshots: list[Snapshot]) -> list[tuple[int, int, str]]:
    """Each period between two snapshots: its start, its end, and the newest snapshot's position during it."""
    timed = sorted((snapshot.taken_at, snapshot.position) for snapshot in snapshots if snapshot.taken_at is not None)
    ends = [taken_at for taken_at, _ in timed[1:]] + [2**63 - 1]
    return [
        (taken_at, ends[index], max(position for _, position in timed[: index + 1]))
        for index, (taken_at, _) in enumerate(timed)
    ]


@dataclass
class Bootstrap:
    """How one table begins."""

    boundary: str | None = None
    findings: list[Finding] = field(default_factory=list)
    doubts: set[str] = field(default_factory=set)


class SnapshotRules:
    """The section "Snapshots and the boundary" of docs/reference/semantics.md."""

    def __init__(self, snapshots: list[Snapshot], rules: Rules, cutoff: str, dumps: Iterable[Snapshot] = ()) -> None:
        self._dumps = [dump for dump in dumps if dump.position <= cutoff]
        self._snapshots = [snapshot for snapshot in snapshots if snapshot.position <= cutoff]
        self._rules = rules
        self._marks = {snapshot.position: snapshot.marks for snapshot in snapshots}
        self._is_older_producer = all(marks <= {SnapshotMark.LAST} for marks in self._marks.values())

    @property
    def counted(self) -> list[Snapshot]:
        """Those that can give a boundary or a problem."""
        begins = self._rules.source.begins
        if self._rules.rules.later_snapshot != "ignore" or begins == "overlapping_snapshot":
            return self._snapshots
        return self._snapshots[:1] if begins == "snapshot" else []

    @property
    def ignored(self) -> list[Snapshot]:
        return self._snapshots[len(self.counted) :]

    @property
    def later(self) -> list[Snapshot]:
        """Those that can move a boundary."""
        return {"snapshot": self.counted[1:], "empty": self.counted}.get(self._rules.source.begins, [])

    @property
    def first_boundary(self) -> str | None:
        export = self._rules.source
        if export.begins == "snapshot":
            return self.counted[0].position if self.counted else None
        return None if export.boundary is None else parse_position(export.boundary, self._rules)

    def at(self, position: str | None, table: str) -> Snapshot | None:
        """The table's dump at that position, or else the export's snapshot."""
        dumps = (dump for dump in self._dumps if table in dump.tables)
        return next((snapshot for snapshot in (*dumps, *self.counted) if snapshot.position == position), None)

    def newest_dump(self, table: str, below: str = NEVER) -> str | None:
        return max((d.position for d in self._dumps if table in d.tables and d.position < below), default=None)

    def with_dump(self, boundary: str | None, table: str, below: str) -> str | None:
        """The table's boundary below a position, from the one that the export's snapshots alone would give."""
        dump, snapshot = self.newest_dump(table, below), self.at(boundary, table)
        is_newer = dump and snapshot and snapshot.position > dump and self.is_closed(snapshot, table)
        return dump if dump and not is_newer else boundary

    def is_set_aside(self, snapshot: Snapshot, table: str) -> bool:
        return table in snapshot.filtered_tables and self.is_doubted(snapshot, table)

    def is_doubted(self, snapshot: Snapshot, table: str) -> bool:
        """It may be filtered, and no waiver says that it is whole."""
        if not snapshot.may_be_filtered(table):
            return False
        problem_id = _about(Reason.FILTERED_SNAPSHOT, snapshot, table).problem.problem_id
        return all(waiver.problem != problem_id for waiver in self._rules.waivers)

    def bootstrap(self, table: str) -> Bootstrap:
        bootstrap = self._find_boundary(table)
        is_load = self._rules.source.begins == "overlapping_snapshot"
        is_dumped = bootstrap.boundary is not None and bootstrap.boundary == self.newest_dump(table)
        for snapshot in self.counted:
            if snapshot.may_be_filtered(table):
                bootstrap.findings.append(_about(Reason.FILTERED_SNAPSHOT, snapshot, table))
            is_applied = (is_load or snapshot.position == bootstrap.boundary) and not is_dumped
            if is_applied and (gaps := list(_offset_gaps(snapshot, table))):
                bootstrap.findings += gaps
                bootstrap.doubts.add(Doubt.GAP_IN_SNAPSHOT)
        return bootstrap

    def _find_boundary(self, table: str) -> Bootstrap:
        export, snapshots, dump = self._rules.source, self.counted, self.newest_dump(table)
        if export.begins == "overlapping_snapshot":
            if dump:
                return Bootstrap(dump)
            is_marked = any(self.is_closed(snapshot, table) for snapshot in snapshots)
            return Bootstrap(doubts=set() if is_marked else {Doubt.UNMARKED_LOAD})
        if export.begins == "snapshot" and not snapshots and not dump:
            return Bootstrap(findings=[Finding(Problem(Reason.OPEN_SNAPSHOT, table), None, [])])

        first = snapshots[0] if export.begins == "snapshot" and not dump else None
        bootstrap, ignored = Bootstrap(dump or self.first_boundary), self.ignored
        if dump:
            snapshots, ignored = ([each for each in some if each.position > dump] for some in (snapshots, ignored))
        if any(table in snapshot.tables for snapshot in ignored):
            bootstrap.doubts.add(Doubt.IGNORED_SNAPSHOT)

        for snapshot in snapshots:
            if self.is_closed(snapshot, table) and not self.is_set_aside(snapshot, table):
                bootstrap.boundary = snapshot.position
        for snapshot in snapshots:
            if snapshot.position < (bootstrap.boundary or ""):
                continue
            if self.is_doubted(snapshot, table):
                bootstrap.doubts.add(Doubt.FILTERED_SNAPSHOT)
            elif not (self.is_closed(snapshot, table) or (snapshot is first and self._shows_empty(snapshot, table))):
                bootstrap.findings.append(_about(Reason.OPEN_SNAPSHOT, snapshot, table))
                bootstrap.doubts.add(Doubt.OPEN_SNAPSHOT)
        return bootstrap

    def is_closed(self, snapshot: Snapshot, table: str) -> bool:
        mention = snapshot.tables.get(table)
        if mention is None or table in snapshot.short_tables:
            return False
        return all(self._closes(snapshot, name, own) for name, own in (mention.sources or {table: mention}).items())

    def _closes(self, snapshot: Snapshot, name: str, mention: Mention) -> bool:
        closes = bool(mention.marks & _CLOSING)
        is_lone_first_row = SnapshotMark.FIRST in mention.marks and len(snapshot.by_name()) > 1
        return (
            (closes and bool(mention.marks & _OPENING))
            or (mention.row_count == 1 and (is_lone_first_row or (closes and not self._lacks_start(snapshot, name))))
            or (self._is_older_producer and SnapshotMark.LAST in self._marks[snapshot.position])
        )

    def _lacks_start(self, snapshot: Snapshot, table: str) -> bool:
        """An earlier snapshot began with another table, and this one's beginning has not come."""
        return SnapshotMark.FIRST not in self._marks[snapshot.position] and any(
            SnapshotMark.FIRST in mention.marks and name != table
            for earlier in self._snapshots
            if earlier.position < snapshot.position
            for name, mention in earlier.by_name().items()
        )

    def _shows_empty(self, snapshot: Snapshot, table: str) -> bool:
        marks = self._marks[snapshot.position]
        # A first table that is empty sends no row, and so no first mark.
        has_start = SnapshotMark.FIRST in marks or all(self.is_closed(snapshot, name) for name in snapshot.tables)
        is_whole = has_start and SnapshotMark.LAST in marks
        return is_whole and table not in snapshot.tables and table not in snapshot.late_tables


def _offset_gaps(snapshot: Snapshot, table: str) -> Iterator[Finding]:
    for name, partition in snapshot.facts.partitions.items():
        if table in partition.tables and len(runs := partition.offsets) > 1:
            spanned, came = runs[-1][1] - runs[0][0] + 1, sum(end - start + 1 for start, end in runs)
            finding = _about(Reason.GAP_IN_SNAPSHOT, snapshot, table)
            finding.problem = finding.problem._replace(
                subject=name, declared_count=spanned, observed_count=came, missing_count=spanned - came
            )
            finding.cause = f"in {name}, the first hole is from offset {runs[0][1] + 1} to {runs[1][0] - 1}"
            yield finding


def _about(reason: Reason, snapshot: Snapshot, table: str) -> Finding:
    problem = Problem(reason, table, position=format_position(snapshot.position))
    shown_by = [snapshot.tables[table]] if table in snapshot.tables else snapshot.tables.values()
    return Finding(problem, snapshot.position, [min(mention.record_id for mention in shown_by)], is_harmless=True)
