"""Which transaction each record belongs to, where that transaction commits, and whether it came whole."""

from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.replay import points
from cdc_assets.replay.job import least
from cdc_assets.replay.points import NEVER, NOWHERE
from cdc_assets.replay.records import START, Marker, Member, Position
from cdc_assets.replay.snapshots import Beginning

_END_POSITION = itemgetter(0)


class Flaw(NamedTuple):
    """Why a transaction is not whole."""

    reason: Reason
    counts: dict[str, tuple[int | None, int]]
    """Declared and observed, for each table touched."""
    is_unbounded: bool

    def problem(self, table: str, transaction: str | None, position: str | None) -> Problem:
        declared, observed = self.counts[table]
        missing = None if declared is None else declared - observed
        return Problem(
            self.reason.value,
            table,
            transaction,
            position,
            declared_count=declared,
            observed_count=observed,
            missing_count=missing,
        )


class Transaction:
    __slots__ = (
        "at_least",
        "begins",
        "commit",
        "ends",
        "id",
        "interleaved",
        "is_framed",
        "links",
        "observed",
        "time",
        "top",
    )

    def __init__(self, name: str | None) -> None:
        self.id = name
        self.ends: list[Marker] = []
        self.begins: list[Marker] = []
        self.links: dict[int, Position | None] = {}
        """The least link of each distinct identity."""
        self.observed: dict[str, int] = {}
        self.top = START
        """The greatest position among its events."""
        self.time: int | None = None
        """The least time of its events."""
        self.at_least = 0
        self.is_framed = self.interleaved = False
        self.commit = NOWHERE

    def add(self, event: Member, count: int = 1) -> None:
        """It may stand for a count of distinct events."""
        identity = event.identity
        if identity in self.links:
            self.links[identity] = least(self.links[identity], event.link)
        else:
            self.links[identity] = event.link
            self.observed[event.table] = self.observed.get(event.table, 0) + count
        if event.position and event.position > self.top:
            self.top = event.position
        if event.time != self.time:
            self.time = least(self.time, event.time)
        if event.at_least > self.at_least:
            self.at_least = event.at_least
        if event.framing == "framed":
            self.is_framed = True
        if event.interleaved:
            self.interleaved = True

    @property
    def size(self) -> int:
        return sum(self.observed.values())

    @property
    def awaits_end(self) -> bool:
        """It is open, and its producer has promised an end marker."""
        return not self.ends and (self.is_framed or bool(self.begins))

    @property
    def committed_at(self) -> int | None:
        if self.time is not None:
            return self.time
        return min((end.time for end in self.ends if end.time is not None), default=None)

    @property
    def markers(self) -> list[Marker]:
        """Those that place it."""
        return self.ends or self.begins

    @property
    def has_position(self) -> bool:
        return bool(self.top) or any(marker.position for marker in self.markers)

    def named_commits(self) -> set[Position | None]:
        """The links that must each be an end marker's position."""
        return {end.link for end in self.ends}.union(self.links.values() if self.is_framed else ())

    def place(self, beginning: Beginning, neighbours: Mapping[str, Position], proves_completeness: bool) -> None:
        if self.ends and (position := self.ends[0].position or self.top):
            self.commit = points.at(position)
            return
        if self.has_position:
            guess = max([self.top, *(begin.position or START for begin in self.begins)])
            if not (self.interleaved or any(begin.interleaved for begin in self.begins)):
                self.commit = points.at(guess)
                return
            guess = max([guess, *(link or START for link in self.links.values())])
        elif fallbacks := [marker.fallback for marker in self.markers if marker.fallback]:
            self.commit = points.at(min(fallbacks))
            return
        else:
            guess = neighbours.get(self.id or "") or beginning.first_snapshot
        guess = max(guess, beginning.all_times.newest_before(self.committed_at))
        is_left_out = proves_completeness and self.awaits_end and points.through(guess) == beginning.cutoff
        self.commit = (points.beyond if is_left_out else points.just_after)(guess, self.id)

    def declared(self) -> dict[str, int] | None:
        """The largest count that an end marker gives for each table, if any counts by table."""
        declared = None
        for end in self.ends:
            if declared is None:
                declared = None if end.counts is None else dict(end.counts)
            else:
                declared |= {table: count for table, count in end.counts or () if count >= declared.get(table, 0)}
        return declared

    def has_conflicting_markers(self) -> bool:
        return len(self.ends) > 1 and len({(end.counts, end.total) for end in self.ends}) > 1

    def judge(self, scope: Container[str]) -> tuple[list[str], Flaw | None]:
        """The tables that it touches, and the first thing wrong with it."""
        declared, observed = self.declared(), self.observed
        if declared == observed and self.begins:
            return [table for table in observed if table in scope], None
        touched = [table for table in observed | (declared or {}) if table in scope]
        if declared is None:
            totals = [end.total for end in self.ends if end.total is not None]
            if self.ends and not totals and self.at_least > self.size:
                totals = [self.at_least]
            if totals and (total := max(totals)) != self.size:
                if not self.links:
                    return touched, Flaw(Reason.GAP_IN_LOG, {}, False)
                return touched, Flaw(Reason.INCOMPLETE_TRANSACTION, dict.fromkeys(touched, (total, self.size)), True)
        elif any(declared.get(table, 0) != observed.get(table, 0) for table in touched):
            counts = {table: (declared.get(table, 0), observed.get(table, 0)) for table in touched}
            return touched, Flaw(Reason.INCOMPLETE_TRANSACTION, dict(counts), False)
        if self.awaits_end or (not self.begins and any(end.needs_begin for end in self.ends)):
            reason = Reason.INCOMPLETE_TRANSACTION if self.ends else Reason.OPEN_TRANSACTION
            return touched, Flaw(reason, {table: (None, observed.get(table, 0)) for table in touched}, True)
        return touched, None


class Transactions:
    """The transactions of one shard. Add every change, then `close`, and only then ask `of` an event without an id."""

    def __init__(self, markers: Iterable[Marker]) -> None:
        self._ended: dict[str, list[tuple[Position, Transaction]]] = {}
        """For each id, its transactions with an end marker, by position."""
        self._open: dict[str, Transaction] = {}
        self._lone_facts: dict[int, Member] = {}
        self._lone: dict[int, Transaction] = {}
        begins = []
        for marker in markers:
            if marker.is_end:
                self._add_end(marker)
            else:
                begins.append(marker)
        for marker in begins:
            self.named(marker.transaction, marker.position).begins.append(marker)

    def _add_end(self, end: Marker) -> None:
        position = end.position or NEVER
        ended = self._ended.setdefault(end.transaction, [])
        index = bisect_left(ended, position, key=_END_POSITION)
        if index == len(ended) or ended[index][0] != position:
            ended.insert(index, (position, Transaction(end.transaction)))
        ended[index][1].ends.append(end)

    def named(self, name: str, position: Position | None) -> Transaction:
        """That of the first end marker with this id at or after the position, since ids are reused."""
        ended = self._ended.get(name)
        if ended and (position is None or position <= ended[-1][0]):
            return ended[
                -1 if position is None or len(ended) == 1 else bisect_left(ended, position, key=_END_POSITION)
            ][1]
        return self._open.get(name) or self._open.setdefault(name, Transaction(name))

    def add(self, event: Member, count: int = 1) -> None:
        if event.transaction is None:
            self._add_lone(event)
        else:
            self.named(event.transaction, event.position).add(event, count)

    def _add_lone(self, event: Member) -> None:
        """An event without an id is a transaction of its own, together with its copies."""
        known = self._lone_facts.setdefault(event.identity, event)
        if known is not event:
            known.time, known.link = least(known.time, event.time), least(known.link, event.link)
            known.framing = "framed" if event.framing == "framed" else known.framing

    def close(self) -> None:
        """Lone events that differ only in key and content stand and fare alike, so they share one object."""
        shared: dict[tuple[object, ...], Transaction] = {}
        while self._lone_facts:
            identity, facts = self._lone_facts.popitem()
            alike = (facts.table, facts.position, facts.framing, facts.time, facts.link, facts.interleaved)
            if alike not in shared:
                shared[alike] = Transaction(None)
                shared[alike].add(facts)
            self._lone[identity] = shared[alike]

    def of(self, event: Member) -> Transaction:
        if event.transaction is None:
            return self._lone[event.identity]
        return self.named(event.transaction, event.position)

    def sharing(self, name: str) -> list[Transaction]:
        return [each for _, each in self._ended.get(name, ())] + ([self._open[name]] if name in self._open else [])

    def __iter__(self) -> Iterator[Transaction]:
        yield from (transaction for ended in self._ended.values() for _, transaction in ended)
        yield from self._open.values()
        yield from set(self._lone.values())
