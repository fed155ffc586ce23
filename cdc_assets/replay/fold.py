"""The third round: screen the events of one shard of keys, and fold them a commit at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.contract.caveats import Doubt
from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.replay import candidates
from cdc_assets.replay.account import Account
from cdc_assets.replay.blocking import Halts
from cdc_assets.replay.calm_keys import CalmKeys, Copies, compare_copies
from cdc_assets.replay.calm_rows import apply_chains
from cdc_assets.replay.candidates import Images
from cdc_assets.replay.columnar.frames import Frame, concatenated, with_columns
from cdc_assets.replay.columnar.vectors import Mask, encode, groups_of, scalar, take, where
from cdc_assets.replay.columns import add_uses, uses_by_position, uses_of
from cdc_assets.replay.distinct import Sifted, sift
from cdc_assets.replay.findings import AT_BOOTSTRAP, Finding, problem_of
from cdc_assets.replay.forms import EVENTS, LISTINGS, OPERATION
from cdc_assets.replay.job import Job, add_counts, greatest, without_cycle_search
from cdc_assets.replay.kept import Kept, keep
from cdc_assets.replay.ledger import keep_ledger
from cdc_assets.replay.overflow import Changes, fits_in_one_lot, in_lots
from cdc_assets.replay.pieces import NO_PIECES, pieces_of_rows
from cdc_assets.replay.plan import Plan
from cdc_assets.replay.points import NOWHERE
from cdc_assets.replay.records import INSERTS, START, Event, Position, Shape
from cdc_assets.replay.row_files import find_rows, write_pieces
from cdc_assets.replay.rows import Row, Table, Version
from cdc_assets.replay.snapshots import Beginning
from cdc_assets.replay.spill import Shard, spill_frame

FEW_EVENTS = 400
"""For fewer of one table than this, looking for calm keys costs more than it saves."""
_BRING_A_ROW = INSERTS | {"snapshot", "upsert"}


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
    """Spilled pieces of versions for the history."""


@without_cycle_search()
def fold_shard(task: FoldTask) -> Folded:
    job, folded = task.job, Folded()
    folds = {table: _TableFold(task, table, folded) for table in task.plans}
    shard = Shard(task.events, task.shard, EVENTS.schema)
    for lot in in_lots(job, shard):
        codes, tables = encode(lot["table"])
        listings = []
        for code, indexes in groups_of(codes):
            table, copies = tables[code].as_py(), lot if len(tables) == 1 else take(lot, indexes)
            may_be_calm = len(copies) >= FEW_EVENTS and fits_in_one_lot(shard)
            listings.append(_screen(task, _Books(task, table, folded), folds.get(table), copies, may_be_calm))
        if listings:
            _note_snapshot_times(LISTINGS.join(listings), folded.snapshot_times)
            folded.ledger.append(keep_ledger(job, listings))
    for fold in folds.values():
        fold.apply()
    return folded


def _screen(task: FoldTask, books: "_Books", fold: "_TableFold | None", copies: Frame, may_be_calm: bool) -> Frame:
    """Returns the distinct events that this shard accounts for. A table out of scope has no fold."""
    events, calm = copies, LISTINGS.empty
    if may_be_calm:
        compared = compare_copies(copies)
        is_calm = fold.screen_calm(copies, compared) if fold else ~compared.has_rival & ~compared.is_exact
        events, calm = where(copies, ~is_calm & ~compared.is_exact), where(LISTINGS.select(copies), is_calm)
    sifted = sift(task.job, EVENTS.unpack(events), task.shapes, task.beginning.is_load)
    distinct = books.own_rows(LISTINGS.join([calm, LISTINGS.pack(sifted.distinct)]))
    books.add({"repeat": len(books.own_rows(copies)) - len(distinct)})
    if fold:
        fold.screen(sifted)
    else:
        books.add({"out_of_scope": len(distinct)})
    return distinct


def _note_snapshot_times(listings: Frame, times: dict[Position, int | None]) -> None:
    rows = np.flatnonzero(OPERATION.among(listings["operation"], ["snapshot"]))
    codes, positions = encode(take(listings["position"], rows))
    for code, indexes in groups_of(codes):
        position, time = positions[code].as_py() or START, pc.max(take(listings["time"], rows[indexes])).as_py()
        times[position] = greatest(times.get(position), time)


class _Books:
    """Notes the fate of one table's events."""

    def __init__(self, task: FoldTask, table: str, folded: Folded) -> None:
        self.account = folded.accounts.setdefault(table, Account())
        self._table, self._beginning = table, task.beginning
        self._shares_truncates = table in task.truncated and task.shard != task.spread[table].start

    def own_rows(self, events: Frame) -> Frame:
        """Every shard of a table gets its truncates, and the first accounts for them."""
        return where(events, ~OPERATION.among(events["operation"], ["truncate"])) if self._shares_truncates else events

    def add(self, dispositions: dict[str, int]) -> None:
        add_counts(self.account.dispositions, dispositions)

    def count(self, disposition: str, events: list[Event]) -> None:
        own = [event for event in events if event.operation != "truncate"] if self._shares_truncates else events
        self.add({disposition: len(own)})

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
        self._keeps_history = task.job.rules.tables[table].history
        self._snapshot: list[Event] = []
        self._changes = Changes(task.job)
        self._earlier: dict[str, Row | None] = {}
        """What earlier runs left for the keys that have been looked up."""
        self._calm: CalmKeys | None = None

    def screen_calm(self, events: Frame, copies: Copies) -> Mask:
        """Like `screen`, for the calm keys among all of the table's events. Returns which events are theirs."""
        calm = CalmKeys(self._job, self._name, events, copies, self._task.beginning, self._plan, self._images)
        self._look_up(calm.changed_keys())
        calm.find(self._table)
        if calm.is_calm.any():
            self._calm, account = calm, self._books.account
            add_uses(account.sound, uses_by_position(calm.sound()))
            self._books.add(calm.passed_over())
            self._note_candidates(calm.candidates())
            account.skipped.update(calm.skipped_commits())
        return calm.is_calm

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
        self._note_candidates(snapshot + changes)
        if candidates.forbids_anything(job):
            snapshot, changes = self._permitted(snapshot), self._permitted(changes)
        self._snapshot += snapshot
        self._changes.add(self._judged(changes))

    def apply(self) -> None:
        self._apply_snapshot()
        for changes in self._changes.windows():
            self._look_up(key for event in changes for key in (event.key, event.old_key))
            self._table.find_pairs(changes)
            self._apply_commits(changes)
        self._store(self._apply_calm(self._calm) if self._calm else NO_PIECES)

    def _note_candidates(self, events: list[Event]) -> None:
        account = self._books.account
        account.supply.note(events, self._task.shapes)
        if candidates.needs_precedent(self._job):
            add_uses(account.candidates, uses_of(events))
            add_uses(account.inserted, uses_of([event for event in events if event.operation in _BRING_A_ROW]))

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
        self._books.count("applied", applied)
        self._note_applied(applied)

    def _refuse(self, event: Event, fault: Reason) -> bool:
        """Returns whether the fault is a trouble."""
        problem = problem_of(self._job, fault, event)
        self._folded.row_findings.append(self._books.refuse(event, problem))
        return self._job.rules.rules.invalid_event == "block" and not self._job.has_waiver(problem)

    def _apply_commits(self, changes: list[Event]) -> None:
        table, skips = self._table, self._plan.unapplied.skips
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
            elif self._keeps_history:
                ended += table.ended_versions(commit)
        self._books.count("applied", applied)
        self._books.count("withheld", withheld)
        self._note_applied(applied)
        self._note_ended(pieces_of_rows(ended))

    def _apply_calm(self, calm: CalmKeys) -> Frame:
        """After the other keys, whose faults may have stopped the table. Returns rows that are not in the table."""
        self._books.add(calm.applied_and_withheld(self._stop))
        self._note_applied(calm.applied(self._stop))
        found = apply_chains(calm.chains(self._stop), self._table, self._keeps_history)
        self._note_ended(concatenated([found.ended, pieces_of_rows(found.more_ended)]))
        return found.rows

    def _note_ended(self, pieces: Frame) -> None:
        self._folded.ended.setdefault(self._name, []).extend(spill_frame(self._job.new_scratch_file(), pieces))

    def _note_applied(self, events: list[Event]) -> None:
        add_uses(self._books.account.applied, uses_of(events))
        if self._job.proves_completeness and "loose" in map(attrgetter("framing"), events):
            self._books.account.doubts.add(Doubt.OUTSIDE_TRANSACTION)

    def _look_up(self, named: Iterable[str | None]) -> None:
        """Bring in the rows that earlier runs left for these keys."""
        if paths := [self._job.folder / file.name for file in self._task.earlier_rows[self._name]]:
            keys = {key for key in named if key is not None and key not in self._earlier}
            rows = find_rows(paths, keys)
            self._earlier |= {key: rows.get(key) for key in keys}
            self._table.rows |= rows

    def _store(self, more: Frame) -> None:
        rows, earlier = self._table.rows, self._earlier
        new = pieces_of_rows((key, row, None) for key, row in rows.items() if row is not earlier.get(key))
        replaced = ((key, had, None) for key, had in earlier.items() if had is not None and had is not rows.get(key))
        if len(pieces := concatenated([more, new, pieces_of_rows(replaced, are_replaced=True)])):
            if not any(shape.describes for shape in self._task.shapes.values()):
                # A position only orders a value against a describing schema of the same commit.
                pieces = with_columns(pieces, position=pa.repeat(scalar(START), len(pieces)))
            write_pieces(path := self._job.new_file("rows"), pieces)
            self._folded.rows[self._name] = keep(path)
