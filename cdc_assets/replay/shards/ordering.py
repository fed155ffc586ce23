"""The second round: find each event's commit, judge the transactions, and cut the log into checkpoints."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from cdc_assets.contract.work import Workers, without_cycle_search
from cdc_assets.replay.events import Event
from cdc_assets.replay.positions import NEVER, NOWHERE, Point, Position
from cdc_assets.replay.rules.commits import Commit
from cdc_assets.replay.rules.gtids import Gtid, Span, find_neighbours, gtid_of
from cdc_assets.replay.rules.log import Course, judge_transactions
from cdc_assets.replay.rules.snapshots import Beginning
from cdc_assets.replay.rules.sums import summed
from cdc_assets.replay.rules.transactions import Transaction, Transactions
from cdc_assets.replay.shards import fingerprints, searches, slices
from cdc_assets.replay.shards.blocks import LARGE_PAGES, SMALL_PAGES, encode_each, read_blocks, write_blocks
from cdc_assets.replay.shards.checkpoints import Checkpoint, Slice
from cdc_assets.replay.shards.job import Job, grouped, power_of_two
from cdc_assets.replay.shards.partitions import EVENT_BYTES, Partitioned, Records, read_events, read_markers
from cdc_assets.replay.shards.past import Past
from cdc_assets.replay.shards.row_digests import Compared, DigestWriter
from cdc_assets.replay.shards.slices import SNAPSHOT, Placed, Sharding, SliceWriter, by_slice, shardings_for

HELD_BYTES = 200 * 2**20
"""A larger partition, as one huge transaction makes, is read twice."""

_Chunk = tuple[list[Event], list[Transaction]]
"""Events, changes first, and the transaction of each change."""
Early = tuple[Position, fingerprints.Hashes]
"""Some changes whose own position is below their range: the least such position, and their fingerprints."""


class Disturbed(Exception):
    """The records belong among those of an earlier checkpoint, so that must be ordered again with them."""

    def __init__(self, index: int) -> None:
        self.index = index
        super().__init__(index)


@dataclass(frozen=True)
class Partition:
    """One task's share of some records, and how it cuts their events into slices."""

    job: Job
    files: list[Partitioned]
    partition: int
    partition_count: int
    beginning: Beginning
    shardings: dict[str, Sharding]
    compared: Compared
    cuts: list[Point]


@dataclass(frozen=True)
class _Task(Partition):
    past: Past | None
    neighbours: dict[str, Position] = field(default_factory=dict)


@dataclass
class _Ordered:
    """What one task made of its partition."""

    past: Past | None
    ranges: list[Checkpoint] = field(default_factory=list)
    early: list[list[Early]] = field(default_factory=list)
    """For each range."""
    unplaced: list[Gtid] = field(default_factory=list)


@dataclass
class Ordering:
    ranges: list[Checkpoint]
    """One for each cut, and one more. Some may be empty."""
    bad_cuts: set[Point]
    """They go between rival copies of an event. The ranges hold only if there are none."""


def order(
    job: Job,
    records: Records,
    beginning: Beginning,
    earlier: list[Checkpoint],
    cuts: list[Point],
    compared: Compared,
    workers: Workers,
) -> Ordering:
    """Snapshot rows all go to the first range."""
    count = power_of_two(records.size // slices.SHARD_BYTES + 1)
    before = summed(Course, (each.course for each in earlier))
    past = Past(earlier) if earlier else None
    task = _Task(job, records.files, 0, count, beginning, shardings_for(records), compared, cuts, past)
    results = _run(task, len(earlier), workers)
    if unplaced := [gtid for result in results for gtid in result.unplaced]:
        paths = [result.ranges[0].markers[0] for result in results]
        [neighbours] = workers.map(_neighbours, [(paths, unplaced, before.series)])
        results = _run(replace(task, neighbours=neighbours), len(earlier), workers)

    ordering = Ordering([], set())
    for index in range(len(cuts) + 1):
        checkpoint = summed(Checkpoint, (result.ranges[index] for result in results))
        early = [each for result in results for each in result.early[index]]
        for number, each in enumerate(earlier):
            if checkpoint.course.reaches_into(each.course) or has_rival(each, early):
                raise Disturbed(number)
        for number, each in enumerate(ordering.ranges):
            ordering.bad_cuts.update(cuts[number:index] if has_rival(each, early) else ())
        checkpoint.course.loose_links = searches.loose_links(checkpoint.markers, workers)
        checkpoint.course.findings.update(searches.find_steps_back(checkpoint.markers, before.last_dated, workers))
        before.last_dated = max(before.last_dated, checkpoint.course.last_dated)
        ordering.ranges.append(checkpoint)
    return ordering


def _run(task: _Task, earlier_count: int, workers: Workers) -> list[_Ordered]:
    results = list(workers.map(_order, [replace(task, partition=number) for number in range(task.partition_count)]))
    undisturbed = min((result.past.undisturbed for result in results if result.past), default=0)
    if undisturbed < earlier_count:
        raise Disturbed(undisturbed)
    return results


def has_rival(checkpoint: Checkpoint, early: list[Early]) -> bool:
    marks = fingerprints.distinct([marks for least, marks in early if least <= checkpoint.through])
    return bool(fingerprints.find(checkpoint.fingerprints, marks, any_content=True).any())


def _neighbours(task: tuple[list[Path], list[Gtid], dict[str, Span]]) -> dict[str, Position]:
    paths, unplaced, earlier = task
    return find_neighbours(
        unplaced, (gtid for each in read_blocks(paths, ["gtids"], list[Gtid]) for gtid in each), earlier
    )


@without_cycle_search()
def _order(task: _Task) -> _Ordered:
    markers = read_markers(task.files, task.partition, task.partition_count)
    transactions = Transactions(task.past.new_markers(markers) if task.past else markers)
    held: list[_Chunk] = []
    size = 0
    for chunk in _chunks(task, transactions):
        size += sum(EVENT_BYTES + len(event.before) + len(event.after) for event in chunk[0][::64]) * 64
        held = [*held, chunk] if size <= HELD_BYTES else []
    if task.past and task.past.is_disturbed:
        return _Ordered(task.past)
    transactions.count_ranks(held or _chunks(task, transactions))
    every, proves = list(transactions), task.job.policy.proves_completeness
    for transaction in every:
        transaction.commit = transaction.place(task.beginning, task.neighbours.get(transaction.id or ""), proves)

    ordered, commits = _Ordered(task.past, early=[[] for _ in range(len(task.cuts) + 1)]), dict[int, Commit]()
    ranges = grouped(every, [bisect_left(task.cuts, transaction.commit) for transaction in every])
    with ExitStack() as stack:
        page_sizes = [LARGE_PAGES, *(SMALL_PAGES for _ in task.cuts)]  # the later ranges outlive the run
        files = [stack.enter_context(write_blocks(task.job.new_file("events"), page_size=n)) for n in page_sizes]
        writers = [SliceWriter(task.job, blocks, task.shardings) for blocks in files]
        files[0].add("gtids", gtids := list(filter(None, map(gtid_of, every))))
        ordered.unplaced = [gtid for gtid in gtids if gtid.is_unplaced]
        for index, writer in enumerate(writers):
            ordered.ranges.append(_judge(task, ranges.get(index, []), writer, commits))
        floors = [task.past.through if task.past else NOWHERE, *task.cuts]
        digests = DigestWriter(task.job, task.compared)
        for events, owners in held or _chunks(task, transactions):
            digests.add(events[len(owners) :])
            placed = [commits[id(owner)] for owner in owners] + [SNAPSHOT] * (len(events) - len(owners))
            for index, within in by_slice(events, placed, task.cuts):
                writers[index].add(within)
                ordered.early[index] += early_among(task.job, within, max(floors[0], floors[index]))
        for checkpoint, writer in zip(ordered.ranges, writers, strict=True):
            checkpoint.slices = {table: Slice(events) for table, events in writer.finish().items()}
            checkpoint.fingerprints = fingerprints.keep(task.job, writer.marks)
    for table, own in digests.finish().items():
        ordered.ranges[0].slices[table].digests = own
    return ordered


def early_among(job: Job, placed: list[Placed], floor: Point) -> list[Early]:
    below = [event for event, _, _ in placed if (event.position or NEVER) <= floor] if floor else []
    changes = [event for event in below if event.operation != "snapshot"]
    least = min((event.position or NEVER for event in changes), default=NEVER)
    return [(least, fingerprints.of_events(job, changes))] if changes else []


def _chunks(task: _Task, transactions: Transactions) -> Iterator[_Chunk]:
    """Adding a change again has no effect."""
    for chunk in read_events(task.files, task.partition, task.partition_count):
        events = task.past.new_events(chunk, task.beginning, task.job) if task.past else chunk
        changes = [event for event in events if event.operation != "snapshot"]
        yield changes + [event for event in events if event.operation == "snapshot"], transactions.add(changes)


def _judge(task: _Task, within: list[Transaction], writer: SliceWriter, commits: dict[int, Commit]) -> Checkpoint:
    """Adds the commit of each transaction to `commits`, by its `id`."""
    log = judge_transactions(within, task.beginning, task.job.policy)
    commits.update(zip(map(id, within), log.commits, strict=True))
    searches.note_log(writer.blocks, log, task.partition_count)
    markers = encode_each([marker for transaction in within for marker in transaction.begins + transaction.ends])
    writer.blocks.add("markers", markers)
    writer.marks += [fingerprints.hashes(markers), fingerprints.of_texts([each.id for each in within if each.id])]
    open_ids = fingerprints.of_texts([each.id for each in within if each.id and each.may_grow])
    checkpoint = Checkpoint(log.course, open_ids=fingerprints.keep(task.job, [open_ids]), markers=[writer.blocks.path])
    if within:
        with write_blocks(task.job.new_file("commits"), page_size=SMALL_PAGES) as blocks:
            blocks.add(task.partition, log.commits)
        checkpoint.commits = [(blocks.path, task.partition_count)]
    return checkpoint
