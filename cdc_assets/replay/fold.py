"""The third round: fold the events of one shard of keys, a commit at a time."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import pyarrow as pa
from msgspec import Struct

from cdc_assets.contract.caveats import Doubt
from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.replay import candidates as choosing
from cdc_assets.replay.blocking import Halts
from cdc_assets.replay.candidates import Images, Precedent
from cdc_assets.replay.columns import Uses, add_uses, uses_of
from cdc_assets.replay.distinct import Sifted, sift
from cdc_assets.replay.findings import AT_BOOTSTRAP, Finding, problem_of
from cdc_assets.replay.job import Job, add_counts, greatest, without_cycle_search
from cdc_assets.replay.kept import Kept, keep, keep_parquet
from cdc_assets.replay.ledger import ledger_rows
from cdc_assets.replay.points import NOWHERE, Point, order_of
from cdc_assets.replay.records import INSERTS, START, Event, Position, Shape
from cdc_assets.replay.row_files import Entry, find_rows, write_entries
from cdc_assets.replay.rows import Row, Table
from cdc_assets.replay.snapshots import Beginning
from cdc_assets.replay.spill import Shard, spill_all

Version = tuple[Row, Point]
"""A row that history keeps, and the commit that ended it."""


@dataclass(frozen=True)
class Plan:
    """How one table is folded. It rests on what other shards find, so a fold may have to be repeated."""

    unjudged: Halts
    """Where events are withheld unseen."""
    unapplied: Halts
    """Where faults that depend on rows have the table stop or skip. Such a commit is judged, and then taken back."""
    precedent: Precedent


@dataclass(frozen=True)
class FoldTask:
    job: Job
    shard: int
    events: list[Path]
    beginning: Beginning
    shapes: dict[int, Shape]
    spread: dict[str, range]
    plans: dict[str, Plan]
    earlier_rows: dict[str, list[Kept]]
    """Oldest first."""


class Account(Struct):
    """What became of a table's events. The accounts of shards, and of runs, add up."""

    dispositions: dict[str, int] = {}
    applied: Uses = {}
    sound: Uses = {}
    candidates: Uses = {}
    inserted: Uses = {}
    doubts: set[str] = set()
    skipped: set[Point] = set()
    """The commits at which a skip withheld changes."""

    def add(self, other: "Account") -> None:
        add_counts(self.dispositions, other.dispositions)
        add_uses(self.applied, other.applied)
        add_uses(self.sound, other.sound)
        add_uses(self.candidates, other.candidates)
        add_uses(self.inserted, other.inserted)
        self.doubts |= other.doubts
        self.skipped |= other.skipped


@dataclass
class Folded:
    accounts: dict[str, Account] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    row_findings: list[Finding] = field(default_factory=list)
    """Of the faults that depend on rows."""
    snapshot_times: dict[Position, int | None] = field(default_factory=dict)
    ledger: list[Kept] = field(default_factory=list)
    rows: dict[str, Kept] = field(default_factory=dict)
    """The rows that changed."""
    ended: dict[str, list[Path]] = field(default_factory=dict)
    """Spilled versions for the history."""


@without_cycle_search()
def fold_shard(task: FoldTask) -> Folded:
    by_table: defaultdict[str, list[Event]] = defaultdict(list)
    for piece in Shard(task.events, task.shard, Event).pieces():
        for event in piece:
            by_table[event.table].append(event)
    folded, ledger = Folded(), []
    while by_table:
        table, copies = by_table.popitem()
        sifted = sift(task.job, copies, task.shapes, task.beginning.is_load)
        fold = _TableFold(task, table, folded, copies, sifted.distinct)
        ledger.append(ledger_rows(task.job, table, fold.own(sifted.distinct)))
        for position, time in {(e.position or START, e.time) for e in sifted.distinct if e.operation == "snapshot"}:
            folded.snapshot_times[position] = greatest(folded.snapshot_times.get(position), time)
        if table in task.plans:
            fold.run(sifted, task.plans[table])
        else:
            fold.count("out_of_scope", sifted.distinct)
    if ledger:
        folded.ledger = [keep_parquet(task.job.new_file("parquet"), pa.concat_tables(ledger))]
    return folded


class _TableFold:
    def __init__(self, task: FoldTask, table: str, folded: Folded, copies: list[Event], distinct: list[Event]) -> None:
        self._task, self._job, self._name, self._folded = task, task.job, table, folded
        self._account = folded.accounts[table] = Account()
        self._applied: list[Event] = []
        self._ended: list[Version] = []
        is_first_shard = task.shard == task.spread[table].start
        self._shares_truncates = not is_first_shard and "truncate" in map(attrgetter("operation"), distinct)
        self._account.dispositions["repeat"] = len(self.own(copies)) - len(self.own(distinct))

    def own(self, events: list[Event]) -> list[Event]:
        """Every shard of a table gets its truncates, and the first accounts for them."""
        return [event for event in events if event.operation != "truncate"] if self._shares_truncates else events

    def count(self, disposition: str, events: list[Event]) -> None:
        add_counts(self._account.dispositions, {disposition: len(self.own(events))})

    def run(self, sifted: Sifted, plan: Plan) -> None:
        job, account = self._job, self._account
        for event, problem in sifted.faulty:
            self._list(event, problem, self._folded.findings)
        chosen = choosing.choose_candidates(self._name, sifted.clear, self._task.beginning, self._digest)
        for disposition, events in chosen.passed_over.items():
            self.count(disposition, events)
        if chosen.has_second_load:
            account.doubts.add(Doubt.SECOND_LOAD)
        snapshot, changes = chosen.snapshot, chosen.changes
        if choosing.needs_precedent(job):
            account.candidates = uses_of(snapshot + changes, order_of)
            inserts = [event for event in changes if event.operation in INSERTS or event.operation == "upsert"]
            account.inserted = uses_of(snapshot + inserts, order_of)
        images = Images(self._task.shapes, plan.precedent)
        if choosing.forbids_anything(job):
            snapshot, changes = self._permitted(snapshot, images), self._permitted(changes, images)
        self._fold(snapshot, self._judged(changes, plan.unjudged), plan.unapplied, images)
        self.count("applied", self._applied)
        account.applied = uses_of(self._applied, order_of)
        if not account.applied or job.rules.rules.block == "publish_nothing":
            sound = sorted(sifted.clear + sifted.ambiguous, key=_own_position)
            account.sound = uses_of(sound, _own_position)
        if job.proves_completeness and "loose" in map(attrgetter("framing"), self._applied):
            account.doubts.add(Doubt.OUTSIDE_TRANSACTION)

    def _digest(self, event: Event) -> str:
        return self._job.reader.variant(event, self._task.shapes.get(event.shape))

    def _list(self, event: Event, problem: Problem, findings: list[Finding]) -> None:
        self.count("conflict" if problem.reason == Reason.CONFLICTING_COPY else "invalid", [event])
        beginning = self._task.beginning
        point: Point | None
        if event.position is None:
            point = AT_BOOTSTRAP
        elif event.operation == "snapshot":
            point = NOWHERE if beginning.fate_of_snapshot_row(self._name, event.position) else AT_BOOTSTRAP
        else:
            point = event.commit if event.commit <= beginning.cutoff else NOWHERE
        findings.append(Finding(problem, point))

    def _permitted(self, events: list[Event], images: Images) -> list[Event]:
        permitted = []
        for event in events:
            if fault := choosing.forbidden(self._job, event, images):
                self._list(event, problem_of(self._job, fault[0], event, fault[1]), self._folded.findings)
            else:
                permitted.append(event)
        return permitted

    def _judged(self, changes: list[Event], halts: Halts) -> list[Event]:
        if halts == Halts():
            return changes
        self._account.skipped |= {e.commit for e in changes if e.commit < halts.stop} & halts.skips
        self.count("withheld", [event for event in changes if halts.holds(event.commit)])
        return [event for event in changes if not halts.holds(event.commit)]

    def _fold(self, snapshot: list[Event], changes: list[Event], halts: Halts, images: Images) -> None:
        choices = self._job.rules.rules
        keeps_history = self._job.rules.tables[self._name].history
        earlier = self._earlier_rows(changes)
        table = Table(dict(earlier), self._job, images, changes)
        for row in snapshot:
            if fault := table.apply(row):
                self._list(row, problem_of(self._job, fault, row), self._folded.row_findings)
            else:
                self._applied.append(row)
        stop, skips, applied = halts.stop, halts.skips, self._applied
        for commit, events in groupby(changes, attrgetter("commit")):
            if commit > stop:
                self.count("withheld", list(events))
                continue
            table.journal.clear()
            before, is_troubled = len(applied), commit == stop or commit in skips
            for event in events:
                if fault := table.apply(event):
                    problem = problem_of(self._job, fault, event)
                    self._list(event, problem, self._folded.row_findings)
                    is_troubled |= choices.invalid_event == "block" and not self._job.has_waiver(problem)
                else:
                    applied.append(event)
            if is_troubled:
                table.undo()
                self.count("withheld", applied[before:])
                if choices.block != "skip_transaction":
                    stop = commit
                elif len(applied) > before:
                    self._account.skipped.add(commit)
                del applied[before:]
            elif keeps_history:
                replaced = dict(reversed(table.journal)).values()
                self._ended += [(row, commit) for row in replaced if row is not None and row.removed_by is None]
        self._store(table.rows, earlier)

    def _earlier_rows(self, changes: list[Event]) -> dict[str, Row]:
        """The rows that earlier runs left, of the keys that the changes name."""
        files = self._task.earlier_rows.get(self._name)
        if not files:
            return {}
        keys = {key for event in changes for key in (event.key, event.old_key) if key is not None}
        return find_rows([self._job.folder / file.name for file in files], keys)

    def _store(self, rows: dict[str, Row], earlier: dict[str, Row]) -> None:
        entries = [Entry(key, row, had) for key, row in rows.items() if row is not (had := earlier.get(key))]
        entries += [Entry(key, None, had) for key, had in earlier.items() if key not in rows]
        for row in rows.values():
            row.shed()
        if entries:
            write_entries(path := self._job.new_file("rows"), entries)
            self._folded.rows[self._name] = keep(path)
        self._folded.ended[self._name] = spill_all(self._job.new_scratch_file(), self._ended)


def _own_position(event: Event) -> bytes:
    return event.position or START
