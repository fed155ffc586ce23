"""Brings the checkpoints up to date with the files and the rules: what is read, and what is ordered again."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from cdc_assets.contract.checksums import fingerprint
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile, Workers
from cdc_assets.replay.positions import NEVER, NOWHERE, START, Point, Position, just_before, position_of
from cdc_assets.replay.readers.beginning import begin
from cdc_assets.replay.readers.dumps import types_of_dumps
from cdc_assets.replay.readers.producers import open_reader
from cdc_assets.replay.rules.account import Account
from cdc_assets.replay.rules.flaws import list_flaws
from cdc_assets.replay.rules.lag import recent_since
from cdc_assets.replay.rules.snapshots import Beginning
from cdc_assets.replay.rules.status import Progress
from cdc_assets.replay.rules.sums import summed
from cdc_assets.replay.shards import compaction, partitions, rule_changes
from cdc_assets.replay.shards.checkpoints import Checkpoint, FileRead, Folded, FullRefresh, State
from cdc_assets.replay.shards.folding import TooLarge
from cdc_assets.replay.shards.job import Job
from cdc_assets.replay.shards.omissions import find_excused
from cdc_assets.replay.shards.ordering import Disturbed, order
from cdc_assets.replay.shards.partitions import Records
from cdc_assets.replay.shards.reading import read_files
from cdc_assets.replay.shards.refolding import Refolding
from cdc_assets.replay.shards.reloading import read_tables, reload, unpack
from cdc_assets.replay.shards.row_digests import Compared, find_sharers
from cdc_assets.replay.shards.timeline import read_commits

TAILS = (256_000, 16_000, 1_000)
"""How many events before the end of the log a run leaves a checkpoint, if it brings many times more than that."""
TIMES_MORE = 8


class CatchUp:
    """Call `read`, then `settle`. Both change the state in place. After FullRefresh that state is of no more use."""

    def __init__(self, job: Job, state: State, files: Sequence[KeptFile], workers: Workers) -> None:
        self._job = replace(job, resplits=state.resplits)
        self._state, self._files, self._workers = state, files, workers
        self._rules = job.policy.rules
        self._named = {_name(file, self._rules): file for file in files}
        self._covered = [file for name, file in self._named.items() if name in state.files]
        """The files whose records the checkpoints have."""
        self._ordered_with = self._begin(NEVER)
        self._retyped: set[str] = set()
        """The tables whose dumps the new files show other types for."""

    def read(self) -> Records:
        """The records of the new files."""
        state, reader = self._state, open_reader(self._rules)
        gone = state.files - self._named.keys()
        if not all(file.dump for file in gone):
            raise FullRefresh("a file that it had read is no longer among the inputs")
        if state.rules:
            changed, is_resplit = rule_changes.adopt(state, state.rules, self._rules, self._covered)
            self._read_again(changed | {file.dump[0] for file in gone if file.dump}, is_resplit)
            rule_changes.note_waivers(state, state.rules, self._rules)
        new_files = [file for name, file in self._named.items() if name not in state.files]
        read = read_files(self._job, new_files, state.survey, self._workers)
        dumped, types = {table for table, _ in state.survey.dumps_with_rows}, types_of_dumps(reader, state.survey)
        alone = self._alone()
        state.survey.add(read.survey)
        state.index.add(read.index)
        self._add_digests(alone)
        for dump, old, new in zip(self._rules.dumps, types, types_of_dumps(reader, state.survey), strict=True):
            self._retyped |= {dump.table} & dumped if old != new else set()
        state.rules, state.files = rule_changes.that_matter(self._rules), set(self._named)
        return read.records

    def settle(self, records: Records, cutoff: Point) -> tuple[Beginning, Progress]:
        """A healthy export takes one turn of the loop."""
        state, cuts, may_refuse = self._state, self._cuts(records), True
        start = len(state.checkpoints)
        while True:
            self._order(records, start, cuts, self._begin(cutoff))
            records, start, cuts = Records(), len(state.checkpoints), set()
            self._read_again(self._retyped)
            self._retyped = set()
            self._find_sharers()
            refolding = Refolding(self._job, state, self._load, self._workers)
            try:
                beginning, progress = refolding.run(lambda: self._begin(cutoff), may_refuse)
            except TooLarge as refusal:
                start, may_refuse = refusal.index, False
                points = sorted(each.point for each in read_commits(state.checkpoints[start].commits[:8]))
                cuts = set(points[:: len(points) // refusal.pieces + 1])
                continue
            if not self._correct_times(progress.accounts.values()):
                refolding.compact(beginning, progress)
                return beginning, progress

    def excuse_omissions(self, beginning: Beginning, progress: Progress) -> None:
        """Call it once the parts are published."""
        progress.excused = find_excused(self._job, self._state, beginning, progress, self._load, self._workers)

    def _begin(self, cutoff: Point) -> Beginning:
        return begin(self._rules, self._state.survey, cutoff)

    def _cuts(self, records: Records) -> set[Point]:
        """Late records land near the end of the log, and a wait moves there."""
        sample, count = sorted(records.sample), len(records.sample) * partitions.SAMPLED
        cuts = {sample[-1 - tail // partitions.SAMPLED][0] for tail in TAILS if tail * TIMES_MORE <= count}
        since = recent_since(self._job.policy, max((time for _, time in sample), default=None))
        if since is not None and cuts:
            first_recent = next(index for index, (_, time) in enumerate(sample) if time >= since)
            cuts.add(sample[first_recent - 2][0] if first_recent > 1 else NOWHERE)
        is_large = records.size > compaction.KEPT_IN_FIRST * partitions.EVENT_BYTES
        return cuts or ({NOWHERE} if is_large else set())  # a few changes after a large snapshot

    def _cut_before_loss(self, first: Checkpoint, beginning: Beginning) -> set[Point]:
        """A large first checkpoint should end where records are missing, so that it is left alone when they come."""
        if beginning.cutoff != NEVER or not compaction.is_bulk(first):
            return set()
        policy = self._job.policy
        flaws = list_flaws(first.course, first.course.loose_links, beginning, True, policy.table_of)
        awaited = compaction.first_awaited(policy, flaws.findings)
        return set() if awaited == NEVER else {just_before(position_of(awaited))}

    def _order(self, records: Records, start: int, cuts: set[Point], beginning: Beginning) -> None:
        """Order the records, together with those of the checkpoints from `start` on, and of any that they disturb."""
        job, checkpoints, workers = self._job, self._state.checkpoints, self._workers
        start, end = min(start, _first_affected(checkpoints, self._ordered_with, beginning)), len(checkpoints)
        bad_cuts: set[Point] = set()
        while records.files or start < end:
            records = summed(Records, [records, unpack(job, checkpoints[start:end], workers)])
            cuts |= {each.through for each in checkpoints[start:end]}
            floor, end = checkpoints[start - 1].through if start else None, start
            points = sorted(cuts) if floor is None else [NOWHERE, *sorted(cut for cut in cuts if cut > floor)]
            try:
                ordering = order(job, records, beginning, checkpoints[:start], points, self._compared(), workers)
            except Disturbed as disturbed:
                start = disturbed.index
                continue
            bad_cuts |= ordering.bad_cuts
            more = set() if start else self._cut_before_loss(ordering.ranges[0], beginning) - cuts - bad_cuts
            if not (ordering.bad_cuts or more):
                self._replace(start, ordering.ranges, points, beginning)
                break
            cuts = (cuts | more) - ordering.bad_cuts
        self._ordered_with, self._covered = beginning, list(self._files)

    def _replace(self, start: int, ranges: list[Checkpoint], cuts: list[Point], beginning: Beginning) -> None:
        """Each slice takes over the fold of the one that it replaces, which may still hold."""
        checkpoints = self._state.checkpoints
        replaced = {each.through: each for each in checkpoints[start:]}
        for cut, checkpoint in zip(cuts[bool(start) :], ranges[bool(start) :], strict=False):
            for table, old in replaced.get(cut, Checkpoint()).slices.items():
                if table in checkpoint.slices:
                    checkpoint.slices[table].folded = old.folded
        rows = ranges.pop(0).only_events() if start else Checkpoint()
        self._load([table for table in rows.slices if not checkpoints[0].has_events(table)])
        checkpoints[start:] = [each for each in ranges if each.slices or each.commits]
        self._ordered_with, self._covered = beginning, list(self._files)
        if rows.slices:
            checkpoints[0].add(rows)

    def _in_snapshots(self) -> set[tuple[str, Position]]:
        return {(table, position) for position, each in self._state.survey.snapshots.items() for table in each.rows}

    def _compared(self) -> set[tuple[str, Position]]:
        snapshots = self._state.survey.snapshots
        return {(table, position) for table, position in self._in_snapshots() if len(snapshots[position].rows) > 1}

    def _alone(self) -> set[tuple[str, Position]]:
        return self._in_snapshots() - self._compared()

    def _add_digests(self, were_alone: set[tuple[str, Position]]) -> None:
        """For the tables whose snapshot has gained a second one."""
        no_longer_alone = were_alone & self._compared()
        self._load({table for table, _ in no_longer_alone}, no_longer_alone)

    def _find_sharers(self) -> None:
        state = self._state
        digests = {table: each.digests for first in state.checkpoints[:1] for table, each in first.slices.items()}
        basis = fingerprint({table: [each.path.name for each in own] for table, own in digests.items() if own})
        if basis != state.sharers_basis:
            state.sharers, state.sharers_basis = find_sharers(digests, self._workers), basis

    def _load(self, tables: Collection[str], compared: Compared = ()) -> None:
        if tables:
            records = read_tables(self._job, self._state, self._covered, tables, self._workers).records
            reload(self._job, self._state, records, tables, self._ordered_with, compared, self._workers)

    def _read_again(self, tables: Collection[str], is_resplit: bool = False) -> None:
        """For tables whose records now read differently. Only other splitting may change how many they are."""
        state = self._state
        if not (tables and state.checkpoints):
            return
        alone = {(table, position) for table, position in self._alone() if table not in tables}
        for table in tables:
            state.survey.forget(table)
        read = read_tables(self._job, state, self._covered, tables, self._workers)
        now, before = (sum(map(each.exported, tables)) for each in (read.survey, state.survey))
        if (now != before and not is_resplit) or not read.survey.unreadable.keys() <= state.survey.unreadable.keys():
            raise FullRefresh(f"the rules change which records are events of {', '.join(sorted(tables))}")
        state.survey.record_count += now - before
        for table in tables:
            state.survey.relearn(table, read.survey)
            for each in state.slices_of(table):
                each.folded, each.digests = Folded(), []
        state.survey.forget_empty_snapshots()
        reload(self._job, state, read.records, tables, self._ordered_with, self._compared(), self._workers)
        self._add_digests(alone)

    def _correct_times(self, accounts: Iterable[Account]) -> bool:
        """The survey saw every copy of a snapshot row, and only the earliest counts. Returns whether that matters."""
        times, snapshots = summed(Account, accounts).snapshot_times, self._state.survey.snapshots
        wrong = [position for position, time in times.items() if snapshots[position].time != time]
        for position in wrong:
            snapshots[position].time = times[position]
        return bool(wrong)


def _name(file: KeptFile, rules: Rules) -> FileRead:
    dump = None if file.dump is None else rules.dumps[file.dump]
    return FileRead(file.number, file.sha256, file.is_copy, (dump.table, dump.at) if dump else None)


def _first_affected(checkpoints: list[Checkpoint], old: Beginning, new: Beginning) -> int:
    """Snapshots help to place transactions that have no position.

    A snapshot's time also bears on later transactions, unless they stand above it. Every one stands above START.
    """
    changed = {*old.all_times.timed} ^ {*new.all_times.timed} | {*old.counted_times.timed} ^ {*new.counted_times.timed}
    for index, course in enumerate(each.course for each in checkpoints):
        times = [time for at, time in changed if at > START and at >= position_of(course.first_commit)]
        is_later = course.newest_time is not None and any(time < course.newest_time for time in times)
        if is_later or (course.has_unplaced and old.first_snapshot != new.first_snapshot):
            return index
    return len(checkpoints)
