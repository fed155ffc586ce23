"""Judges the transactions of one shard, and notes their findings, their commits and how far the log has come."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.replay.assembly_task import Assembly, AssemblyTask
from cdc_assets.replay.calm_transactions import Calm
from cdc_assets.replay.columnar.buffers import of_bytes
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import given, where
from cdc_assets.replay.findings import AT_BOOTSTRAP, Finding
from cdc_assets.replay.forms import MARKERS
from cdc_assets.replay.job import Tallies, add_counts, slots_of
from cdc_assets.replay.kept import keep
from cdc_assets.replay.points import NEVER, NOWHERE, are_after
from cdc_assets.replay.records import START, Marker, Position
from cdc_assets.replay.shuffle import Shuffle
from cdc_assets.replay.spill import Items, spill_frame, spill_items
from cdc_assets.replay.timeline import COMMITS, PLACES, Commit, Numbered, reaches_in
from cdc_assets.replay.transactions import Flaw, Transaction, Transactions


class CommitJudge:
    def __init__(self, task: AssemblyTask, assembly: Assembly) -> None:
        self._task, self._job, self._assembly = task, task.job, assembly
        self._timeline: list[Commit] = []
        self._numbered: list[Numbered] = []
        self._links: set[Position | None] = set()
        self._ends: set[Position | None] = set()
        self._contradicted: set[Position] = set()
        self._calm_timeline: list[Frame] = []
        self._calm_links: list[pa.Array] = []
        self._calm_ends: list[pa.Array] = []

    def accept(self, calm: Calm) -> None:
        """Note of all these at once what `_judge_one` notes of a transaction without a flaw."""
        assembly, course, beginning = self._assembly, self._assembly.course, self._task.beginning
        points = calm.timeline["point"]
        course.last_ended = pc.max(where(points, calm.is_ended)).as_py() or NOWHERE
        assembly.last_unended = pc.max(where(points, ~calm.is_ended)).as_py() or NOWHERE
        course.frontier = max(course.last_ended, assembly.last_unended)
        assembly.first_commit = pc.min(points).as_py() or NEVER
        is_covered = given(calm.event_times) & ~are_after(points, beginning.counted_times.last)
        covered = (where(column, is_covered).to_pylist() for column in (points, calm.event_times))
        self._contradicted.update(*map(beginning.counted_times.contradicted_by, *covered))
        self._calm_timeline.append(where(calm.timeline, ~are_after(points, beginning.cutoff)))
        self._calm_links.append(calm.links)
        self._calm_ends.append(calm.ends)
        self._numbered += calm.numbered
        add_counts(assembly.tallies, calm.tallies)

    def judge(self, transactions: Transactions) -> None:
        task, job, assembly = self._task, self._job, self._assembly
        neighbours = dict(Items(task.neighbours, tuple[str, Position]))
        settled, held = [], []
        for transaction in transactions:
            transaction.place(task.beginning, neighbours, job.proves_completeness)
            if transaction.commit >= task.hold_from:
                held.append(transaction)
            else:
                settled += transaction.begins
                settled += transaction.ends
                self._judge_one(transaction)
        self._count(settled)
        self._hold(held, transactions)
        for position in self._contradicted:
            problem = Problem(Reason.POSITION_RESET.value, position=job.spell(position))
            assembly.findings.append(Finding(problem, AT_BOOTSTRAP))
        timeline = COMMITS.join([*self._calm_timeline, COMMITS.pack(self._timeline)])
        [assembly.reach] = reaches_in(timeline, [NEVER])
        assembly.timeline = spill_frame(job.new_scratch_file(), timeline)
        assembly.numbered = spill_items(job.new_scratch_file(), self._numbered)
        links = pa.concat_arrays([*self._calm_links, of_bytes(list(filter(None, self._links)))])
        ends = pa.concat_arrays([*self._calm_ends, of_bytes(list(filter(None, self._ends)))])
        assembly.links, assembly.ends = self._spill_positions(links), self._spill_positions(ends)
        assembly.course.last_end = pc.max(ends).as_py() or START

    def _judge_one(self, transaction: Transaction) -> None:
        assembly, course, beginning = self._assembly, self._assembly.course, self._task.beginning
        commit = transaction.commit
        self._links |= transaction.named_commits()
        if transaction.ends:
            self._ends.add(transaction.ends[0].position)
            if commit > course.last_ended:
                course.last_ended = commit
        elif commit > assembly.last_unended:
            assembly.last_unended = commit
        if (markers := transaction.markers) and markers[0].series is not None:
            self._note_number(transaction, markers[0], markers[0].series)
        if commit > course.frontier:
            course.frontier = commit
        if commit < assembly.first_commit:
            assembly.first_commit = commit
        if transaction.time is not None and commit <= beginning.counted_times.last:
            self._contradicted.update(beginning.counted_times.contradicted_by(commit, transaction.time))
        if commit > beginning.cutoff:
            return
        touched, flaw = transaction.judge(beginning.boundaries)
        is_reached = not (transaction.awaits_end and self._job.proves_completeness)
        self._timeline.append(Commit(commit, transaction.committed_at, touched, transaction.size + 1, is_reached))
        if flaw and (transaction.ends or not is_reached):
            self._list(transaction, flaw)
        if transaction.has_conflicting_markers():
            problem = Problem(Reason.CONFLICTING_MARKER.value, None, transaction.id, self._job.spell_point(commit))
            assembly.findings.append(Finding(problem, NOWHERE))

    def _note_number(self, transaction: Transaction, marker: Marker, series: str) -> None:
        position = (marker.position or transaction.top) if transaction.top and transaction.ends else START
        is_unplaced = not (transaction.has_position or marker.fallback)
        self._numbered.append(Numbered(series, marker.number, marker.transaction, position, is_unplaced))
        self._assembly.has_unplaced |= is_unplaced

    def _list(self, transaction: Transaction, flaw: Flaw) -> None:
        commit, findings, course = transaction.commit, self._assembly.findings, self._assembly.course
        position = self._job.spell_point(commit)
        if flaw.reason is Reason.GAP_IN_LOG:
            findings.append(Finding(Problem(flaw.reason.value, position=position), commit))
        for table in flaw.counts:
            if commit > self._task.beginning.boundaries[table]:
                findings.append(Finding(flaw.problem(table, transaction.id, position), commit))
        if flaw.is_unbounded and transaction.ends:
            course.last_unbounded = max(course.last_unbounded, commit)
        elif flaw.is_unbounded:
            course.open_commits.add(commit)

    def _count(self, markers: list[Marker]) -> None:
        said = [(m.is_end, m.transaction, m.position, m.counts, m.total) for m in markers if not m.implied]
        distinct = len(set(said))
        tallies: Tallies = {(None, "control"): distinct, (None, "repeat"): len(said) - distinct}
        add_counts(self._assembly.tallies, tallies)

    def _hold(self, held: list[Transaction], transactions: Transactions) -> None:
        markers = [marker for transaction in held for marker in (*transaction.begins, *transaction.ends)]
        self._assembly.held.markers = [
            keep(path) for path in spill_frame(self._job.new_file("held"), MARKERS.pack(markers))
        ]
        for name in {transaction.id for transaction in held}:
            if name is not None and all(each.commit >= self._task.hold_from for each in transactions.sharing(name)):
                self._assembly.held.ids.add(name)

    def _spill_positions(self, positions: pa.Array) -> list[Path]:
        shuffle = Shuffle(self._job.new_scratch_file())
        shuffle.deal(
            PLACES.of_columns(len(positions), position=positions), slots_of(positions) % self._task.shard_count
        )
        return shuffle.close()
