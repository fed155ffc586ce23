"""A slice's events on disk, each with its commit, in shards by key."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from msgspec import Raw, Struct, field

from cdc_assets.contract.work import Workers, without_cycle_search
from cdc_assets.replay.events import DELETES, INSERTS, Event
from cdc_assets.replay.positions import NEVER, NOWHERE, START, Point, Position
from cdc_assets.replay.rules.commits import Commit
from cdc_assets.replay.rules.sums import summed
from cdc_assets.replay.rules.survey import add_counts
from cdc_assets.replay.shards import fingerprints
from cdc_assets.replay.shards.blocks import BlockWriter, encode_each, read_blocks, write_blocks
from cdc_assets.replay.shards.job import Job, grouped
from cdc_assets.replay.shards.partitions import EVENT_BYTES, Records

SHARD_BYTES = 72 * 2**20
"""About the memory that the events of one task take."""
TRUNCATES = -1
"""In place of a shard: they act in every one."""
SNAPSHOT = Commit(NOWHERE)
"""Stands for the transaction of a snapshot row."""

_FLUSHED_EVENTS = 20_000
_HALVES = INSERTS | DELETES

Placed = tuple[Event, Point, bool]
"""An event as it was read, its commit, and whether its transaction has or awaits markers."""


class Sharding(Struct, frozen=True):
    """Which shard folds each key."""

    count: int = 1
    spots: frozenset[Position | None] = frozenset()
    tied_keys: frozenset[str] = frozenset()
    """A key change makes rows depend on each other, so the keys that change at `spots` all go to the first shard."""

    def shards_of(self, keys: Sequence[str]) -> list[int]:
        shards: list[int] = ((fingerprints.of_texts(keys) >> 32) * self.count >> 32).tolist()
        return (
            [0 if k in self.tied_keys else n for k, n in zip(keys, shards, strict=True)] if self.tied_keys else shards
        )


class Events(Struct):
    """Where a slice's events are, and what is known of them without reading them. Those of parts add up."""

    files: list[Path] = []
    """Empty once they have been let go."""
    sharding: Sharding | None = field(default_factory=Sharding)
    """None if the files differ in theirs."""
    sizes: dict[int, int] = {}
    """About the memory that each shard takes."""
    count: int = 0
    digest: int = 0
    """Of the set of them, with their commits."""
    first_commit: Point = NEVER
    last_commit: Point = NOWHERE
    spots: set[Position | None] = set()
    """The positions at which a key may change."""

    @property
    def size(self) -> int:
        return sum(self.sizes.values())

    def add(self, other: "Events") -> None:
        self.sharding = other.sharding if not self.count or self.sharding == other.sharding else None
        self.files += other.files
        add_counts(self.sizes, other.sizes)
        self.count += other.count
        self.digest = (self.digest + other.digest) % 2**64
        self.first_commit = min(self.first_commit, other.first_commit)
        self.last_commit = max(self.last_commit, other.last_commit)
        self.spots |= other.spots


def shardings_for(records: Records) -> dict[str, Sharding]:
    return {table: Sharding(size // SHARD_BYTES + 1) for table, size in records.sizes.items()}


def by_slice(events: list[Event], commits: list[Commit], cuts: list[Point]) -> Iterator[tuple[int, list[Placed]]]:
    """The events of each range and table, as `SliceWriter` takes them. Each cut ends a range, and one more follows."""
    groups: defaultdict[tuple[int, str], list[Placed]] = defaultdict(list)
    for event, commit in zip(events, commits, strict=True):
        point = commit.point if event.position or commit.is_ended else NOWHERE
        groups[bisect_left(cuts, commit.point), event.table].append((event, point, commit.is_marked))
    return ((index, placed) for (index, _), placed in groups.items())


class SliceWriter:
    """Writes the events of one range of commits."""

    def __init__(self, job: Job, blocks: BlockWriter, shardings: Mapping[str, Sharding]) -> None:
        self._job, self.blocks, self._shardings = job, blocks, shardings
        self.marks: list[fingerprints.Hashes] = []
        self._tables: dict[str, Events] = {}
        self._digests: defaultdict[str, list[fingerprints.Hashes]] = defaultdict(list)
        self._held: defaultdict[tuple[str, int], list[tuple[Raw, Point, bool]]] = defaultdict(list)

    def add(self, placed: list[Placed]) -> None:
        """They must be of one table."""
        events, points, are_marked = zip(*placed, strict=True)
        table = events[0].table
        sharding, encoded = self._shardings[table], encode_each(events)
        shards = sharding.shards_of([event.variant or "" if event.key is None else event.key for event in events])
        known = self._tables.get(table) or self._tables.setdefault(table, Events([self.blocks.path], sharding))
        for index, event in enumerate(events):
            if event.old_key is not None or (event.unavailable and event.operation in INSERTS):
                known.spots.add(event.position)
            elif event.operation == "truncate":
                shards[index] = TRUNCATES
        size = EVENT_BYTES + sum(map(len, encoded)) // len(events)
        for shard, block in grouped(zip(encoded, points, are_marked, strict=True), shards).items():
            self._held[table, shard] += block
            add_counts(known.sizes, {shard: size * len(block)})
        known.count += len(events)
        known.first_commit, known.last_commit = min(known.first_commit, *points), max(known.last_commit, *points)
        self.marks.append(marks := fingerprints.of_events(self._job, events, encoded))
        self._digests[table].append((marks ^ fingerprints.hashes(points)) + are_marked)
        if sum(map(len, self._held.values())) >= _FLUSHED_EVENTS:
            self._flush()

    def finish(self) -> dict[str, Events]:
        self._flush()
        for table, known in self._tables.items():
            known.digest = int(fingerprints.distinct(self._digests[table]).sum())
        return self._tables

    def _flush(self) -> None:
        for (table, shard), block in self._held.items():
            self.blocks.add(label_of(table, shard), block)
        self._held.clear()


def label_of(table: str, shard: int) -> str:
    return f"{shard} {table}"


def read_placed(table: str, files: Iterable[Path], shards: Iterable[int]) -> Iterator[list[Placed]]:
    return read_blocks(files, [label_of(table, shard) for shard in shards], list[Placed])


def read_shard(table: str, events: Events, shard: int | None) -> list[Event]:
    """As the rules take them: loose now means outside any marked transaction. None stands for all shards."""
    shards, found = events.sizes if shard is None else (shard, TRUNCATES), []
    for event, commit, is_marked in chain.from_iterable(read_placed(table, events.files, shards)):
        event.commit, event.link = commit, None
        if event.operation == "snapshot":
            event.commit = event.position or START
        elif event.operation == "truncate":
            event.is_echo = bool(shard)
        if is_marked and event.framing == "loose":
            event.framing = "framed"
        found.append(event)
    return found


def shards_to_fold(job: Job, table: str, events: Events, other_size: int, workers: Workers) -> Sequence[int | None]:
    """Writes the events again if their shards will not do. `other_size` is the memory that the fold needs besides."""
    count, sharding = (events.size + other_size) // SHARD_BYTES + 1, events.sharding
    if count == 1:
        return [None]
    if sharding is None or 2 * sharding.count <= count or not events.spots <= sharding.spots:
        spots, tasks = frozenset(events.spots), [(table, path, list(events.sizes)) for path in events.files]
        found = workers.map(_keys_at, [(*task, spots) for task in tasks] if spots else [])
        sharding = Sharding(count, spots, frozenset[str]().union(*found))
        written = summed(Events, workers.map(_reshard, [(job, sharding, *task) for task in tasks]))
        events.files, events.sharding, events.sizes = written.files, sharding, written.sizes
    return range(sharding.count)


@without_cycle_search()
def _keys_at(task: tuple[str, Path, list[int], Container[Position | None]]) -> set[str]:
    table, path, shards, spots = task
    events = (event for block in read_placed(table, [path], shards) for event, _, _ in block if event.position in spots)
    changing = (event for event in events if event.old_key is not None or event.operation in _HALVES)
    return {key for event in changing for key in (event.key, event.old_key) if key is not None}


@without_cycle_search()
def _reshard(task: tuple[Job, Sharding, str, Path, list[int]]) -> Events:
    job, sharding, table, path, shards = task
    with write_blocks(job.new_file("events")) as blocks:
        writer = SliceWriter(job, blocks, {table: sharding})
        for block in read_placed(table, [path], shards):
            writer.add(block)
        return writer.finish()[table]
