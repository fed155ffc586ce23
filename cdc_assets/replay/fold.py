"""The third round: screen the events of one shard of keys, and fold them a commit at a time."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import pyarrow as pa

from cdc_assets.contract.caveats import Doubt
from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.replay import candidates
from cdc_assets.replay.account import Account
from cdc_assets.replay.blocking import Halts
from cdc_assets.replay.candidates import Images, Precedent
from cdc_assets.replay.columns import add_uses, uses_by_position, uses_of
from cdc_assets.replay.distinct import Sifted, sift
from cdc_assets.replay.findings import AT_BOOTSTRAP, Finding, problem_of
from cdc_assets.replay.job import Job, add_counts, greatest, without_cycle_search
from cdc_assets.replay.kept import Kept, keep, keep_parquet
from cdc_assets.replay.ledger import ledger_rows
from cdc_assets.replay.overflow import Changes, in_lots
from cdc_assets.replay.points import NOWHERE
from cdc_assets.replay.records import INSERTS, START, Event, Position, Shape
from cdc_assets.replay.row_files import Entry, find_rows, write_entries
from cdc_assets.replay.rows import Row, Table, Version
from cdc_assets.replay.snapshots import Beginning
from cdc_assets.replay.spill import Shard, spill_all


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
    truncated: set[str]
    """The tables whose truncates went to several shards."""
    plans: dict[str, Plan]
    """For the shard's tables that are in scope."""
    earlier_rows: dict[str, list[Kept]]
    """Oldest first."""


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
    job, folded = task.job, Folded()
    folds = {table: _TableFold(task, table, folded) for table in task.plans}
    for lot in in_lots(job, Shard(task.events, task.shard, Event)):
        by_table: defaultdict[str, list[Event]] = defaultdict(list)
        for event in lot:
            by_table[event.table].append(event)
        ledger = []
        for table, copies in by_table.items():
            sifted, books = sift(job, copies, task.shapes, task.beginning.is_load), _Books(task, table, folded)
            distinct = books.own(sifted.distinct)
            add_counts(books.account.dispositions, {"repeat": len(books.own(copies)) - len(distinct)})
            ledger.append(ledger_rows(job, table, distinct))
            for position, time in {(e.position or START, e.time) for e in distinct if e.operation == "snapshot"}:
                folded.snapshot_times[position] = greatest(folded.snapshot_times.get(position), time)
            if table in folds:
                folds[table].screen(sifted)
            else:
                books.count("out_of_scope", distinct)
        if ledger:
            folded.ledger.append(keep_parquet(job.new_file("parquet"), pa.concat_tables(ledger)))
    for fold in folds.values():
        fold.apply()
    return folded


class _Books:
    """Notes the fate of one table's events."""

    def __init__(self, task: FoldTask, table: str, folded: Folded) -> None:
        self.account = folded.accounts.setdefault(table, Account())
        self._table, self._beginning = table, task.beginning
        self._shares_truncates = table in task.truncated and task.shard != task.spread[table].start

    def own(self, events: list[Event]) -> list[Event]:
        """Every shard of a table gets its truncates, and the first accounts for them."""
        return [event for event in events if event.operation != "truncate"] if self._shares_truncates else events

    def count(self, disposition: str, events: list[Event]) -> None:
        add_counts(self.account.dispositions, {disposition: len(self.own(events))})

    def refuse(self, event: Event, problem: Problem) -> Finding:
        self.count("conflict" if problem.reason == Reason.CONFLICTING_COPY else "invalid", [event])
        if event.operation == "snapshot":
            is_passed_over = self._beginning.fate_of_snapshot_row(self._table, event.position or START)
            return Finding(problem, NOWHERE if is_passed_over else AT_BOOTSTRAP)
        if event.commit == NOWHERE:
            return Finding(problem, AT_BOOTSTRAP)
        return Finding(problem, event.commit if event.commit <= self._beginning.cutoff else NOWHERE)


class _TableFold:
    def __init__(self, task: FoldTask, table: str, folded: Folded) -> None:
        self._task, self._job, self._name, self._folded = task, task.job, table, folded
        self._plan, self._books = task.plans[table], _Books(task, table, folded)
        self._images = Images(task.shapes, self._plan.precedent)
        self._table = Table(task.job, self._images)
        self._stop = self._plan.unapplied.stop
        self._snapshot: list[Event] = []
        self._changes = Changes(task.job)
        self._earlier: dict[str, Row | None] = {}
        """What earlier runs left for the keys that have been looked up."""

    def screen(self, sifted: Sifted) -> None:
        """Settle the fate of every event that does not depend on rows, and keep the rest for `apply`."""
        job, books, account = self._job, self._books, self._books.account
        self._folded.findings += [books.refuse(event, problem) for event, problem in sifted.faulty]
        add_uses(account.sound, uses_by_position(sifted.clear + sifted.ambiguous))
        chosen = candidates.choose_candidates(self._name, sifted.clear, self._task.beginning, self._digest)
        for disposition, events in chosen.passed_over.items():
            books.count(disposition, events)
        if chosen.has_second_load:
            account.doubts.add(Doubt.SECOND_LOAD)
        snapshot, changes = chosen.snapshot, chosen.changes
        account.supply.note(snapshot + changes, self._task.shapes)
        if candidates.needs_precedent(job):
            inserts = [event for event in changes if event.operation in INSERTS or event.operation == "upsert"]
            add_uses(account.candidates, uses_of(snapshot + changes))
            add_uses(account.inserted, uses_of(snapshot + inserts))
        if candidates.forbids_anything(job):
            snapshot, changes = self._permitted(snapshot), self._permitted(changes)
        self._snapshot += snapshot
        self._changes.add(self._judged(changes))

    def apply(self) -> None:
        self._apply_snapshot()
        for changes in self._changes.windows():
            self._look_up(changes)
            self._table.find_pairs(changes)
            self._apply_commits(changes)
        self._store()

    def _digest(self, event: Event) -> str:
        return self._job.reader.variant(event, self._task.shapes.get(event.shape))

    def _permitted(self, events: list[Event]) -> list[Event]:
        permitted = []
        for event in events:
            if problem := candidates.forbidden(self._job, event, self._images):
                self._folded.findings.append(self._books.refuse(event, problem))
            else:
                permitted.append(event)
        return permitted

    def _judged(self, changes: list[Event]) -> list[Event]:
        halts = self._plan.unjudged
        if halts == Halts():
            return changes
        self._books.account.skipped |= {event.commit for event in changes if event.commit < halts.stop} & halts.skips
        self._books.count("withheld", [event for event in changes if halts.holds(event.commit)])
        return [event for event in changes if not halts.holds(event.commit)]

    def _apply_snapshot(self) -> None:
        applied = []
        for row in self._snapshot:
            if fault := self._table.apply(row):
                self._refuse(row, fault)
            else:
                applied.append(row)
        self._note_applied(applied)

    def _refuse(self, event: Event, fault: Reason) -> bool:
        """Returns whether the fault is a trouble."""
        problem = problem_of(self._job, fault, event)
        self._folded.row_findings.append(self._books.refuse(event, problem))
        return self._job.rules.rules.invalid_event == "block" and not self._job.has_waiver(problem)

    def _apply_commits(self, changes: list[Event]) -> None:
        table, skips = self._table, self._plan.unapplied.skips
        keeps_history = self._job.rules.tables[self._name].history
        applied: list[Event] = []
        withheld: list[Event] = []
        ended: list[Version] = []
        for commit, events in groupby(changes, attrgetter("commit")):
            if commit > self._stop:
                withheld += events
                continue
            table.journal.clear()
            before, is_troubled = len(applied), commit == self._stop or commit in skips
            for event in events:
                if fault := table.apply(event):
                    is_troubled |= self._refuse(event, fault)
                else:
                    applied.append(event)
            if is_troubled:
                table.undo()
                if self._job.rules.rules.block != "skip_transaction":
                    self._stop = commit
                elif len(applied) > before:
                    self._books.account.skipped.add(commit)
                withheld += applied[before:]
                del applied[before:]
            elif keeps_history:
                ended += [(row, commit) for row in table.replaced_rows()]
        self._note_applied(applied)
        self._books.count("withheld", withheld)
        self._folded.ended.setdefault(self._name, []).extend(spill_all(self._job.new_scratch_file(), ended))

    def _note_applied(self, events: list[Event]) -> None:
        self._books.count("applied", events)
        add_uses(self._books.account.applied, uses_of(events))
        if self._job.proves_completeness and "loose" in map(attrgetter("framing"), events):
            self._books.account.doubts.add(Doubt.OUTSIDE_TRANSACTION)

    def _look_up(self, changes: list[Event]) -> None:
        """Bring in the rows that earlier runs left for the keys that the changes name."""
        if paths := [self._job.folder / file.name for file in self._task.earlier_rows[self._name]]:
            keys = {
                key
                for event in changes
                for key in (event.key, event.old_key)
                if key is not None and key not in self._earlier
            }
            rows = find_rows(paths, keys)
            self._earlier |= {key: rows.get(key) for key in keys}
            self._table.rows |= rows

    def _store(self) -> None:
        rows, earlier = self._table.rows, self._earlier
        entries = [Entry(key, row.shed(), had) for key, row in rows.items() if row is not (had := earlier.get(key))]
        entries += [Entry(key, None, had) for key, had in earlier.items() if had is not None and key not in rows]
        if entries:
            write_entries(path := self._job.new_file("rows"), entries)
            self._folded.rows[self._name] = keep(path)
