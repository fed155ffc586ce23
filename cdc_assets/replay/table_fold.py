"""Folds the events of one table in one shard: screens them, and applies them a commit at a time."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from cdc_assets.contract.caveats import Doubt
from cdc_assets.contract.reasons import Reason
from cdc_assets.replay import candidates
from cdc_assets.replay.blocking import Halts
from cdc_assets.replay.books import Books
from cdc_assets.replay.calm_keys import CalmKeys, Copies
from cdc_assets.replay.calm_rows import CalmRows, apply_chains
from cdc_assets.replay.candidates import Images
from cdc_assets.replay.columnar.buffers import of_texts
from cdc_assets.replay.columnar.frames import Frame, concatenated
from cdc_assets.replay.columnar.vectors import Mask
from cdc_assets.replay.columns import add_uses, uses_by_position, uses_of
from cdc_assets.replay.distinct import Sifted
from cdc_assets.replay.findings import problem_of
from cdc_assets.replay.fold_task import Folded, FoldTask
from cdc_assets.replay.overflow import Changes
from cdc_assets.replay.pieces import NO_PIECES, live_keys, pieces_of_rows, rows_of
from cdc_assets.replay.records import INSERTS, Event
from cdc_assets.replay.row_files import find_pieces
from cdc_assets.replay.rows import Row, Table, Version
from cdc_assets.replay.spill import spill_frame

_BRING_A_ROW = INSERTS | {"snapshot", "upsert"}


class TableFold:
    def __init__(self, task: FoldTask, table: str, folded: Folded) -> None:
        self._task, self._job, self._name, self._folded = task, task.job, table, folded
        self._plan, self._books = task.plans[table], Books(task, table, folded)
        self._images = Images(task.shapes, self._plan.precedent)
        self._table = Table(task.job, self._images)
        self._stop = self._plan.unapplied.stop
        self._keeps_history = task.job.rules.tables[table].history
        self._snapshot: list[Event] = []
        self._changes = Changes(task.job)
        self._earlier: dict[str, Row | None] = {}
        """What earlier runs left for the keys that have been looked up."""
        self._earlier_files = [task.job.folder / file.name for file in task.earlier_rows[table]]
        self._calm: CalmKeys | None = None
        self._earlier_of_calm = NO_PIECES

    def screen_calm(self, events: Frame, copies: Copies) -> Mask:
        """Like `screen`, for the calm keys among all of the table's events. Returns which events are theirs."""
        calm = CalmKeys(self._job, self._name, events, copies, self._task.beginning, self._plan, self._images)
        if self._earlier_files:
            self._earlier_of_calm = find_pieces(self._earlier_files, calm.changed_keys())
        calm.find(live_keys(self._earlier_of_calm))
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

    def apply(self) -> Frame:
        """Returns the pieces of the rows that changed, and of those that they replace."""
        self._apply_snapshot()
        for changes in self._changes.windows():
            self._look_up(key for event in changes for key in (event.key, event.old_key))
            self._table.find_pairs(changes)
            self._apply_commits(changes)
        return self._changed_rows(self._apply_calm(self._calm) if self._calm else CalmRows())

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

    def _apply_calm(self, calm: CalmKeys) -> CalmRows:
        """After the other keys, whose faults may have stopped the table."""
        self._books.add(calm.applied_and_withheld(self._stop))
        self._note_applied(calm.applied(self._stop))
        chains, keeps_deleted = calm.chains(self._stop), self._job.rules.rules.deleted_rows == "keep"
        found = apply_chains(chains, self._earlier_of_calm, self._images, keeps_deleted, self._keeps_history)
        self._note_ended(found.ended)
        return found

    def _note_ended(self, pieces: Frame) -> None:
        self._folded.ended.setdefault(self._name, []).extend(spill_frame(self._job.new_scratch_file(), pieces))

    def _note_applied(self, events: list[Event]) -> None:
        add_uses(self._books.account.applied, uses_of(events))
        if self._job.proves_completeness and "loose" in map(attrgetter("framing"), events):
            self._books.account.doubts.add(Doubt.OUTSIDE_TRANSACTION)

    def _look_up(self, named: Iterable[str | None]) -> None:
        """Bring in the rows that earlier runs left for these keys."""
        if self._earlier_files:
            keys = {key for key in named if key is not None and key not in self._earlier}
            rows = rows_of(find_pieces(self._earlier_files, of_texts(list(keys))))
            self._earlier |= {key: rows.get(key) for key in keys}
            self._table.rows |= rows

    def _changed_rows(self, calm: CalmRows) -> Frame:
        rows, earlier = self._table.rows, self._earlier
        new = pieces_of_rows((key, row, None) for key, row in rows.items() if row is not earlier.get(key))
        replaced = ((key, had, None) for key, had in earlier.items() if had is not None and had is not rows.get(key))
        every = [calm.rows, new, calm.replaced, pieces_of_rows(replaced, are_replaced=True)]
        return concatenated([each for each in every if len(each)] or [NO_PIECES])
