"""Take a state past new records, round by round. A full replay is one advance from the empty state."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from cdc_assets.contract.work import KeptFile, Workers
from cdc_assets.replay.account import Account
from cdc_assets.replay.assembly_task import AssemblyTask
from cdc_assets.replay.columns import lay_out
from cdc_assets.replay.fold_task import Folded
from cdc_assets.replay.folding import Folding
from cdc_assets.replay.intake import Held, Intake, Past, plan_intake, take_in
from cdc_assets.replay.job import Job, Redo, add_counts, greatest
from cdc_assets.replay.layers import Layer, Stack, add_layers, merging
from cdc_assets.replay.ledger import keep_ledger
from cdc_assets.replay.ordering import Ordering
from cdc_assets.replay.plan import Plan
from cdc_assets.replay.points import NEVER, NOWHERE, Point, at, position_of, through
from cdc_assets.replay.publishing import Part, PartTask
from cdc_assets.replay.records import Position
from cdc_assets.replay.sharding import spread_tables
from cdc_assets.replay.snapshots import Beginning, find_beginning
from cdc_assets.replay.spill import discard
from cdc_assets.replay.state import State, name_of
from cdc_assets.replay.timeline import NO_REACH, find_last_by_time, find_reach, further

FEW_RECORDS = 5_000
"""Below this it is cheaper to redo everything than to leave the newest transactions unsettled."""

_BEFORE_ALL = b"\0"


class Advance:
    """Changes the state in place. After `Redo` that state is of no more use."""

    def __init__(self, job: Job, state: State, workers: Workers) -> None:
        self._job, self._state, self._workers = job, state, workers
        self._is_first = not state.stacks
        self._intake = Intake()
        self._shard_count = 1

    def run(self, files: Sequence[KeptFile], may_hold: bool, as_of: Position | int | None = None) -> Beginning:
        """`as_of` is a position or a time."""
        job, state = self._job, self._state
        self._take_in(files)
        spread = spread_tables(self._intake.weights)
        while True:
            beginning = find_beginning(job, state.survey, self._cutoff(as_of, spread))
            ordering = self._order(beginning, spread, may_hold and state.survey.record_count >= FEW_RECORDS)
            folds, plans = Folding(job, state, self._workers, beginning, ordering).run(spread)
            if not (self._is_first and self._correct_snapshot_times(folds)):
                break
        discard([*self._intake.events, *self._intake.markers, *ordering.events])
        self._settle(ordering, folds, plans)
        self._publish(folds)
        return beginning

    def _take_in(self, files: Sequence[KeptFile]) -> None:
        state, total = self._state, self._intake
        past = None if self._is_first else Past(state.course.frontier, list(state.seen), state.held)
        mark_count, expects_ends = self._snapshot_mark_count(), self._expects_end_markers()
        tasks = plan_intake(self._job, files, past)
        for intake in list(self._workers.map(take_in, tasks)):
            if isinstance(intake, Redo):
                raise intake
            state.survey.add(intake.survey)
            state.seen += intake.seen
            total.events += intake.events
            total.markers += intake.markers
            total.size += intake.size
            add_counts(total.weights, intake.weights)
        if past and self._snapshot_mark_count() != mark_count:
            raise Redo("the batch marks the start or the end of a snapshot")
        if past and self._expects_end_markers() != expects_ends:
            raise Redo("the batch has the export's first marker of a transaction's end")
        state.files |= set(map(name_of, files))
        self._shard_count = tasks[0].shard_count if tasks else 1

    def _snapshot_mark_count(self) -> int:
        return sum(len(snapshot.marks) for snapshot in self._state.survey.snapshots.values())

    def _expects_end_markers(self) -> bool:
        return self._state.survey.has_end_marker or self._job.proves_completeness

    def _cutoff(self, as_of: Position | int | None, spread: dict[str, range]) -> Point:
        if not isinstance(as_of, int):
            return NEVER if as_of is None else through(as_of)
        ordering = self._order(find_beginning(self._job, self._state.survey, NEVER), spread, False)
        discard(ordering.events)
        snapshots = self._state.survey.snapshots.items()
        found = [at(position) for position, each in snapshots if each.time is not None and each.time <= as_of]
        found += self._workers.map(find_last_by_time, [(path, as_of) for path in ordering.timeline])
        last = max(found, default=NOWHERE)
        return through(position_of(last)) if last else _BEFORE_ALL

    def _order(self, beginning: Beginning, spread: dict[str, range], may_hold: bool) -> Ordering:
        intake = self._intake
        template = AssemblyTask(
            self._job, range(0), self._shard_count, intake.events, intake.markers, beginning, spread
        )
        ordering = Ordering(template, intake.size, self._state, self._workers)
        ordering.run(may_hold)
        if min(assembly.first_commit for assembly in ordering.assemblies) <= self._state.course.frontier:
            raise Redo("a new transaction belongs before the last one of an earlier batch")
        return ordering

    def _correct_snapshot_times(self, folds: list[Folded]) -> bool:
        """The survey saw every copy of a snapshot row, and only the earliest counts. Returns whether that mattered."""
        times: dict[Position, int | None] = {}
        for fold in folds:
            for position, time in fold.snapshot_times.items():
                times[position] = greatest(times.get(position), time)
        snapshots = self._state.survey.snapshots
        wrong = [position for position, time in times.items() if snapshots[position].time != time]
        for position in wrong:
            snapshots[position].time = times[position]
        return bool(wrong)

    def _settle(self, ordering: Ordering, folds: list[Folded], plans: dict[str, Plan]) -> None:
        state = self._state
        stops = {table: plan.unapplied.stop for table, plan in plans.items()}
        if any(stop <= state.course.frontier and stop != state.stops[table] for table, stop in stops.items()):
            raise Redo("a table is now blocked at a transaction of an earlier batch")
        state.stops, state.series, state.held = stops, ordering.series, Held()
        state.unjudged_from = {table: plan.unjudged.stop for table, plan in plans.items()}
        state.findings.update(ordering.findings)
        state.course.frontier = max([state.course.frontier, *(each.point or NOWHERE for each in ordering.findings)])
        for assembly in ordering.assemblies:
            state.course.add(assembly.course)
            add_counts(state.survey.tallies, assembly.tallies)
            state.held.events += assembly.held.events
            state.held.markers += assembly.held.markers
            state.held.ids |= assembly.held.ids
        for fold in folds:
            state.findings.update(fold.findings, fold.row_findings)
            state.ledger += fold.ledger
            for table, account in fold.accounts.items():
                state.accounts.setdefault(table, Account()).add(account)
        self._extend_reaches(ordering)

    def _extend_reaches(self, ordering: Ordering) -> None:
        state = self._state
        found = {NEVER: reduce(further, (assembly.reach for assembly in ordering.assemblies))}
        if stops := sorted(set(state.stops.values()) - {NEVER}):
            answers = list(self._workers.map(find_reach, [(path, stops) for path in ordering.timeline]))
            found |= {stop: reduce(further, (each[n] for each in answers), NO_REACH) for n, stop in enumerate(stops)}
        for table, stop in state.stops.items():
            state.reaches[table] = further(state.reaches.get(table, NO_REACH), found[stop])

    def _publish(self, folds: list[Folded]) -> None:
        job, state = self._job, self._state
        tasks: list[PartTask] = []
        ready: dict[str, list[Part]] = {}
        for table in job.rules.tables:
            account = state.accounts.get(table, Account())
            layout, _ = lay_out(job, state.survey, table, account.applied, account.sound)
            empty = PartTask(job, table, layout, state.survey.shapes)
            changed = [fold for fold in folds if table in fold.rows]
            stack = state.stacks.get(table)
            if stack is None or not stack.layout.is_same(layout):
                if stack and stack.ended:
                    raise Redo(f"the columns of {table}, which keeps history, have changed")
                state.stacks[table] = Stack(layout)
                if stack and stack.row_files:
                    tasks += [empty, *merging(empty, stack.row_files + [fold.rows[table] for fold in changed])]
                    changed = []
                elif not changed:
                    tasks.append(empty)
            for fold in changed:
                if part := fold.part_with(table, layout):
                    ready.setdefault(table, []).append(part)
                else:
                    tasks.append(replace(empty, sources=[fold.rows[table]]))
            tasks += [replace(empty, ended=[path]) for fold in folds for path in fold.ended.get(table, [])]
        add_layers(state.stacks, tasks, self._workers, {table: Layer(parts) for table, parts in ready.items()})
        if not state.ledger:
            state.ledger = [keep_ledger(job, [])]
