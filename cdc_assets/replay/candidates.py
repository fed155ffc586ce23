"""Which sound events are candidates, in what order they apply, and which of them the rules forbid."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby

from msgspec import Struct

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.replay.columns import Uses, moment
from cdc_assets.replay.findings import problem_of
from cdc_assets.replay.job import Job
from cdc_assets.replay.points import order_of
from cdc_assets.replay.records import START, Event, Shape, Trace
from cdc_assets.replay.snapshots import Beginning

_RANKS = {"truncate": b"\0", "delete": b"\1", "update_before": b"\1"}


@dataclass
class Candidates:
    snapshot: list[Event] = field(default_factory=list)
    changes: list[Event] = field(default_factory=list)
    passed_over: dict[str, list[Event]] = field(default_factory=lambda: {"boundary": [], "withheld": []})
    has_second_load: bool = False


def choose_candidates(
    table: str, clear: list[Event], beginning: Beginning, digest: Callable[[Event], str]
) -> Candidates:
    chosen = Candidates()
    boundary, cutoff = beginning.boundaries[table], beginning.cutoff
    for event in clear:
        if event.operation == "snapshot":
            fate = beginning.fate_of_snapshot_row(table, event.position or START)
            (chosen.passed_over[fate] if fate else chosen.snapshot).append(event)
        elif boundary < event.commit <= cutoff:
            chosen.changes.append(event)
        else:
            chosen.passed_over["withheld" if event.commit > cutoff else "boundary"].append(event)
    chosen.changes.sort(key=applying_order)
    if beginning.is_load:
        _keep_first_load(chosen, digest)
    return chosen


def applying_order(event: Event) -> bytes:
    rank = _RANKS.get(event.operation, b"\3") if event.old_key is None else b"\2" + (event.key or "").encode()
    return event.commit + (event.position or START) + (rank if event.key else rank + (event.variant or "").encode())


def _keep_first_load(chosen: Candidates, digest: Callable[[Event], str]) -> None:
    loaded, chosen.snapshot = sorted(chosen.snapshot, key=lambda row: row.key or ""), []
    for _, same_key in groupby(loaded, lambda row: row.key):
        rows = list(same_key)
        if len(rows) > 1:
            rows.sort(key=lambda row: (row.position, row.time is None, row.time, digest(row)))
            chosen.has_second_load = True
        chosen.snapshot.append(rows[0])
        chosen.passed_over["withheld"] += rows[1:]


class Precedent(Struct):
    """What judging one candidate takes from the table's other candidates, which lie in other shards."""

    introduced: dict[str, bytes] = {}
    """The order of the first candidate with each column."""
    allowed: frozenset[str] | None = None
    """The columns that are not new, if the rules forbid new ones."""
    shortages: dict[str, bytes] = {}
    """For a column that is unavailable too early, the order of the first candidate that gives it."""


def needs_precedent(job: Job) -> bool:
    choices = job.rules.rules
    return choices.new_column == "invalid" or choices.partial_image == "invalid" or job.upserts


def find_precedent(job: Job, table: str, candidates: Uses, inserted: Uses, shapes: dict[int, Shape]) -> Precedent:
    """Says nothing where it could change no verdict, so that the table need not be folded again."""
    precedent = Precedent()
    if len({frozenset(shapes[number].names) for number in candidates}) > 1:
        for number, use in sorted(candidates.items(), key=lambda each: each[1].first, reverse=True):
            precedent.introduced |= dict.fromkeys(shapes[number].names, use.first)
    if job.rules.rules.new_column == "invalid":
        precedent.allowed = allowed_columns(job, table, inserted, shapes)
    return precedent


def allowed_columns(job: Job, table: str, inserted: Uses, shapes: dict[int, Shape]) -> frozenset[str] | None:
    if not inserted:
        return None
    first = [number for number, use in inserted.items() if not use.first]  # snapshot rows all come first together
    first = first or sorted(inserted, key=lambda number: moment(inserted[number].first, shapes[number]))[:1]
    return frozenset(job.rules.tables[table].columns).union(*(shapes[number].names for number in first))


class Images:
    """Answers questions about the columns of new images."""

    def __init__(self, shapes: dict[int, Shape], precedent: Precedent) -> None:
        self._shapes, self._precedent = shapes, precedent
        self._names: dict[int, frozenset[str]] = {}
        self._given: dict[tuple[int, tuple[str, ...]], frozenset[str]] = {}
        self._partial_after: dict[int, bytes | None] = {}

    def names(self, event: Event | Trace) -> frozenset[str]:
        return self._names.get(event.shape) or self._names.setdefault(
            event.shape, frozenset(self._shapes[event.shape].names)
        )

    def given(self, event: Event | Trace) -> frozenset[str]:
        image = (event.shape, event.unavailable)
        return self._given.get(image) or self._given.setdefault(image, self.names(event) - {*event.unavailable})

    def passing(self, event: Event | Trace) -> frozenset[str] | None:
        """The columns that keep their earlier values. None for all that the event does not give."""
        return None if self.keeps_absent(event) else frozenset(event.unavailable)

    def keeps_absent(self, event: Event | Trace) -> bool:
        """A column that the image lacks keeps its value, rather than being null."""
        shape = self._shapes[event.shape]
        return event.operation == "update" and not (shape.describes or shape.omits_nulls)

    def is_partial(self, event: Event) -> bool:
        if event.unavailable:
            return True
        if not (self._precedent.introduced and event.shape and self.keeps_absent(event)):
            return False
        if event.shape not in self._partial_after:
            lacked = [first for name, first in self._precedent.introduced.items() if name not in self.names(event)]
            self._partial_after[event.shape] = min(lacked, default=None)
        after = self._partial_after[event.shape]
        return after is not None and after < order_of(event)

    def wants_ungiven(self, event: Event) -> bool:
        """No earlier candidate gives one of its unavailable columns."""
        shortages = self._precedent.shortages
        return any(order_of(event) <= shortages[name] for name in event.unavailable if name in shortages)

    def new_column(self, event: Event) -> str | None:
        allowed = self._precedent.allowed
        return min(self.names(event) - allowed, default=None) if allowed is not None and event.shape else None


def forbids_anything(job: Job) -> bool:
    choices = job.rules.rules
    return "invalid" in (choices.truncate, choices.new_column, choices.partial_image)


def forbidden(job: Job, event: Event, images: Images) -> Problem | None:
    choices = job.rules.rules
    if event.operation == "truncate" and choices.truncate == "invalid":
        return problem_of(job, Reason.UNKNOWN_OPERATION, event)
    if (name := images.new_column(event)) is not None:
        return problem_of(job, Reason.BAD_VALUE, event, name)
    if choices.partial_image == "invalid" and images.is_partial(event):
        return problem_of(job, Reason.UNAVAILABLE_VALUE, event)
    return None
