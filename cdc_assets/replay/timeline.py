"""Questions about the commits of all shards together. Each is answered by a task, from the shards' spill files."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import pyarrow.compute as pc
from msgspec import Struct

from cdc_assets.replay.columnar.frames import BYTES, FLAG, NUMBER, TEXTS, Form, Frame
from cdc_assets.replay.columnar.vectors import below, flags, given, numbers, where
from cdc_assets.replay.job import Job, greatest
from cdc_assets.replay.points import NOWHERE, Point, are_before
from cdc_assets.replay.records import START, Position
from cdc_assets.replay.shuffle import Shard
from cdc_assets.replay.spill import Items, read_frame, spill_items

Reach = tuple[Point, int | None]
"""A commit, and the greatest time among the transactions there."""
NO_REACH: Reach = (NOWHERE, None)


class Commit(Struct, gc=False):
    point: Point
    time: int | None
    tables: list[str]
    size: int
    is_reached: bool
    """A table can be complete through it."""


class Place(Struct):
    """A link, or the position of an end marker."""

    position: Position


COMMITS = Form(Commit, point=BYTES, time=NUMBER, tables=TEXTS, size=NUMBER, is_reached=FLAG)
PLACES = Form(Place, position=BYTES)


class Numbered(Struct, array_like=True, gc=False):
    """A transaction with a marker in a GTID series."""

    series: str
    number: int
    transaction: str
    position: Position
    """Its commit if it has both events and an end marker, and otherwise START."""
    is_unplaced: bool


class Course(Struct):
    """How far the log has come."""

    frontier: Point = NOWHERE
    """The greatest commit or gap."""
    last_end: Position = START
    """The greatest position that an end marker gives."""
    last_ended: Point = NOWHERE
    """The greatest commit with an end marker."""
    last_unbounded: Point = NOWHERE
    """The greatest such commit that lost records of unknown tables."""
    open_commits: set[Point] = set()

    def add(self, other: "Course") -> None:
        self.frontier = max(self.frontier, other.frontier)
        self.last_end = max(self.last_end, other.last_end)
        self.last_ended = max(self.last_ended, other.last_ended)
        self.last_unbounded = max(self.last_unbounded, other.last_unbounded)
        self.open_commits |= other.open_commits

    def unbounded_through(self) -> Point:
        """Tables whose boundary is below this may have lost records."""
        return max([self.last_unbounded, *(commit for commit in self.open_commits if commit < self.last_ended)])


def further(one: Reach, other: Reach) -> Reach:
    return (one[0], greatest(one[1], other[1])) if one[0] == other[0] else one if one[0] > other[0] else other


def find_gaps(task: tuple[list[Path], list[Path], range]) -> set[Position]:
    """The links of some shards that are no end marker's position."""
    link_paths, end_paths, shard = task
    links, ends = (Shard(paths, shard, PLACES.schema).whole()["position"] for paths in (link_paths, end_paths))
    return set(where(links, ~flags(pc.is_in(links, value_set=ends))).to_pylist())


def find_reach(task: tuple[Path, list[Point]]) -> list[Reach]:
    path, stops = task
    return reaches_in(read_frame([path], COMMITS.schema), stops)


def reaches_in(timeline: Frame, stops: list[Point]) -> list[Reach]:
    """For each stop, the greatest commit below it."""
    points, is_reached = timeline["point"], flags(timeline["is_reached"])
    reaches: list[Reach] = []
    for stop in stops:
        point = pc.max(where(points, is_reached & are_before(points, stop)))
        times = where(timeline["time"], is_reached & flags(pc.equal(points, point)))
        reaches.append((point.as_py() or NOWHERE, pc.max(times).as_py()))
    return reaches


def find_last_by_time(task: tuple[Path, int]) -> Point:
    path, time = task
    commits = read_frame([path], COMMITS.schema)
    is_by_then = given(commits["time"]) & (numbers(commits["time"]) <= time)
    return pc.max(where(commits["point"], is_by_then)).as_py() or NOWHERE


def count_records_from(task: tuple[Path, list[Point]]) -> list[int]:
    """For each point, about how many records commit there or later."""
    path, starts = task
    commits = _commits_from(path, min(starts))
    points, before = commits["point"].to_pylist(), [0, *accumulate(commits["size"].to_pylist())]
    return [before[-1] - before[bisect_left(points, start)] for start in starts]


def spread_stops(task: tuple[Path, dict[str, Point], dict[str, Point]]) -> dict[str, Point]:
    """A transaction that touches a stopped table stops the others that it touches, unless a snapshot covers it."""
    path, stops, boundaries = task
    stops = dict(stops)
    for commit in COMMITS.unpack(_commits_from(path, min(stops.values()))):
        if any(stops[table] <= commit.point for table in commit.tables):
            for table in commit.tables:
                if boundaries[table] < commit.point < stops[table]:
                    stops[table] = commit.point
    return stops


def _commits_from(path: Path, start: Point) -> Frame:
    """In order."""
    commits = read_frame([path], COMMITS.schema)
    commits = where(commits, ~below(commits["point"], start))
    return commits.take(pc.sort_indices(commits["point"]))


class Series(Struct):
    """How far one GTID series has come."""

    last_number: int = -1
    last_commit: Position = START


@dataclass(frozen=True)
class SeriesTask:
    job: Job
    numbered: list[Path]
    earlier: dict[str, Series]


@dataclass(frozen=True)
class SeriesResult:
    neighbours: list[Path]
    series: dict[str, Series]
    reaches_back: bool
    """A number is not above those of earlier runs."""


def place_in_series(task: SeriesTask) -> SeriesResult:
    """A transaction that nothing else places stands just after the greatest commit with a lower number."""
    numbered: Iterable[Numbered] = Items(task.numbered, Numbered)
    unplaced: dict[str, list[tuple[int, str]]] = {}
    for each in numbered:
        if each.is_unplaced:
            unplaced.setdefault(each.series, []).append((each.number, each.transaction))
    numbers = {name: sorted(number for number, _ in markers) for name, markers in unplaced.items()}
    below = {name: [START] * (len(markers) + 1) for name, markers in unplaced.items()}
    series, reaches_back = dict(task.earlier), False
    for each in numbered:
        known = series.get(each.series) or Series()
        series[each.series] = Series(max(known.last_number, each.number), max(known.last_commit, each.position))
        reaches_back |= each.series in task.earlier and each.number <= task.earlier[each.series].last_number
        if each.series in unplaced:
            index = bisect_right(numbers[each.series], each.number)
            below[each.series][index] = max(below[each.series][index], each.position)
    neighbours = []
    for name, markers in unplaced.items():
        position = task.earlier.get(name, Series()).last_commit
        for (_, transaction), commit in zip(sorted(markers), below[name], strict=False):
            neighbours.append((transaction, position := max(position, commit)))
    return SeriesResult(spill_items(task.job.new_scratch_file(), neighbours), series, reaches_back)
