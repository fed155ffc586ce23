"""Finds the calm keys of one table in a shard with array operations, and says what becomes of their events.

A key is calm if no other key and no rule has a say in its row: it has no rival copy, tie, fault, key change or pair,
and each of its events finds it live, or not, as it should. Whatever is in doubt is left to the plain fold.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cdc_assets.replay.candidates import Images, forbidden
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import (
    Ints,
    Mask,
    among,
    any_by,
    encode,
    encode_rows,
    firsts,
    found_in,
    given,
    greatest_by,
    least_by,
    numbers,
    ranks,
    same,
    take,
    where,
)
from cdc_assets.replay.forms import EVENTS, OPERATION
from cdc_assets.replay.job import Job
from cdc_assets.replay.plan import Plan
from cdc_assets.replay.points import Point, are_after, are_before
from cdc_assets.replay.records import DELETES, INSERTS, START, Event
from cdc_assets.replay.snapshots import Beginning


class Copies(NamedTuple):
    """Masks over the events of one table."""

    is_exact: Mask
    """It says in every field what the first copy of its event does."""
    has_rival: Mask
    """Some copy with its identity is not exact."""


def compare_copies(events: Frame) -> Copies:
    first = firsts(numbers(events["identity"]))
    is_later = first != np.arange(len(events))
    later, is_exact = np.flatnonzero(is_later), is_later.copy()
    for column in events.columns:
        if column.null_count < len(column):
            is_exact[later] &= same(take(column, later), take(column, first[later]))
    return Copies(is_exact, any_by(first, is_later & ~is_exact, len(events))[first])


@dataclass(frozen=True)
class Chains:
    """The applied events of calm keys: key by key, and each key's in order. Every array has an item for each."""

    events: Frame
    """It holds others too."""
    indexes: Ints
    """Into `events`."""
    kinds: Ints
    """Into `examples`."""
    examples: list[Event]
    starts_key: Mask
    ends_commit: Mask
    """It is its key's last event in that commit."""
    finds_live: Mask


class _Outermost(NamedTuple):
    """The first and the last of some events of each kind, in order."""

    events: list[Event]
    kinds: list[int]


class CalmKeys:
    """Arrays and masks have an item for each event."""

    def __init__(
        self, job: Job, table: str, events: Frame, copies: Copies, beginning: Beginning, plan: Plan, images: Images
    ) -> None:
        self._job, self._events, self._plan, self._images = job, events, plan, images
        self._copies = copies
        self._keys, self._key_texts = encode(events["key"])
        self._is_snapshot, self._is_delete = self._is(["snapshot"]), self._is(DELETES)
        self._positions = ranks(events["position"])
        self._commits = np.where(self._is_snapshot, 0, ranks(events["commit"]))
        self._turns = self._take_turns()
        sequence = (self._keys * 2 * (len(events) + 1) ** 2 + self._turns).argsort()
        self._sequence = sequence[~copies.is_exact[sequence]]
        """The events key by key, and each key's in order. Exact copies take no part."""
        self._kinds, self._examples = encode_rows(
            events.select(["shape", "unavailable", "operation", "framing"]).columns
        )
        """Events of one kind have these in common."""

        self._fates = self._passed_over(table, beginning)
        self._is_candidate = ~(self._fates["boundary"] | self._fates["withheld"] | copies.is_exact)
        is_reached = self._is_candidate & self._before(plan.unjudged.stop)
        self._is_skipped = is_reached & ~self._is_snapshot & among(events["commit"], plan.unjudged.skips)
        self._is_judged = is_reached & ~self._is_skipped
        self._finds_live = np.zeros(len(events), np.bool_)
        self._found_outermost: dict[bytes, _Outermost] = {}
        self.is_calm = np.zeros(len(events), np.bool_)

    def changed_keys(self) -> pa.Array:
        return where(
            self._key_texts, any_by(self._keys, self._is_judged & ~self._is_snapshot, len(self._key_texts))
        ).drop_null()

    def find(self, live_keys: pa.Array) -> None:
        """Set `is_calm`, given which of the changed keys earlier runs left live."""
        was_live = found_in(self._key_texts, live_keys)
        judged = self._sequence[self._is_judged[self._sequence]]
        keys = self._keys[judged]
        self._finds_live[judged] = np.where(_starts(keys), was_live[keys], ~np.roll(self._is_delete[judged], 1))
        is_odd = self._unsound() | self._entangled() | self._may_be_refused()
        if not self._may_all_be_affected(is_odd):
            self.is_calm = ~any_by(self._keys, is_odd, len(self._key_texts))[self._keys] & ~self._copies.is_exact

    def passed_over(self) -> dict[str, int]:
        return {fate: int((mask & self.is_calm).sum()) for fate, mask in self._fates.items()}

    def skipped_commits(self) -> list[Point]:
        commits: list[Point] = where(self._events["commit"], self._is_skipped & self.is_calm).unique().to_pylist()
        return commits

    def sound(self) -> list[Event]:
        """Enough of the events to tell the least and the greatest position of each shape."""
        return self._outermost(self.is_calm, self._positions).events

    def candidates(self) -> list[Event]:
        """The first and the last candidate of each kind, in order. They tell as much about columns as all do."""
        return self._outermost_in_turn(self.is_calm & self._is_candidate).events

    def applied(self, stop: Point) -> list[Event]:
        """Like `candidates`, of those that are applied if the table stops there."""
        return self._outermost_in_turn(self._applied(stop)).events

    def applied_and_withheld(self, stop: Point) -> dict[str, int]:
        count = int(self._applied(stop).sum())
        return {"applied": count, "withheld": int((self.is_calm & self._is_candidate).sum()) - count}

    def chains(self, stop: Point) -> Chains:
        indexes = self._sequence[self._applied(stop)[self._sequence]]
        starts_key = _starts(self._keys[indexes])
        ends_commit = np.roll(starts_key | _starts(self._commits[indexes]), -1)
        examples = self._unpack(self._examples)
        kinds, finds_live = self._kinds[indexes], self._finds_live[indexes]
        return Chains(self._events, indexes, kinds, examples, starts_key, ends_commit, finds_live)

    def _is(self, operations: Iterable[str]) -> Mask:
        return OPERATION.among(self._events["operation"], operations)

    def _before(self, stop: Point) -> Mask:
        return self._is_snapshot | are_before(self._events["commit"], stop)

    def _applied(self, stop: Point) -> Mask:
        return self.is_calm & self._is_judged & self._before(stop)

    def _unpack(self, indexes: Ints) -> list[Event]:
        return EVENTS.unpack(take(self._events, indexes))

    def _take_turns(self) -> Ints:
        """Numbers below 2(n + 1)² that rise in the order of applying. Events that may tie share one.

        A lot, as `overflow.py` bounds it, has so few events that n times that still fits in 64 bits.
        """
        positions = np.where(self._is_snapshot, 0, self._positions)
        turns: Ints = (self._commits * (len(positions) + 1) + positions) * 2 + ~self._is_delete
        return turns

    def _passed_over(self, table: str, beginning: Beginning) -> dict[str, Mask]:
        commits, is_snapshot = self._events["commit"], self._is_snapshot
        is_late = are_after(commits, beginning.cutoff)
        fates = {"withheld": is_late, "boundary": ~is_late & ~are_after(commits, beginning.boundaries[table])}
        codes, positions = encode(where(self._events["position"], is_snapshot))
        found = [beginning.fate_of_snapshot_row(table, position or START) for position in positions.to_pylist()]
        for fate, mask in fates.items():
            mask[is_snapshot] = np.array([each == fate for each in found], np.bool_)[codes]
        return fates

    def _unsound(self) -> Mask:
        """Faults of the record itself, rival copies, ties, and second rows of a load."""
        events = self._events
        is_odd = given(events["fault"]) | given(events["variant"]) | self._copies.has_rival
        may_tie = self._sequence[(self._is_candidate | ~self._is_snapshot)[self._sequence]]
        is_odd[may_tie[~_starts(self._keys[may_tie]) & ~_starts(self._turns[may_tie])]] = True
        return is_odd

    def _entangled(self) -> Mask:
        """Both keys of a key change, and whatever may be part of a pair."""
        events, is_insert = self._events, self._is(INSERTS)
        has_left = found_in(self._key_texts, events["old_key"].drop_null())[self._keys]
        is_partial = is_insert & given(events["unavailable"])
        may_pair = (is_insert | self._is_delete) & any_by(self._positions, is_partial, len(events) + 1)[self._positions]
        is_odd: Mask = given(events["old_key"]) | has_left | may_pair
        return is_odd

    def _may_be_refused(self) -> Mask:
        """If an event of a kind is forbidden or partial, so is the last. If one wants too early, so does the first."""
        is_forbidden, is_partial = np.zeros((2, len(self._examples)), np.bool_)
        for event, kind in zip(*self._outermost_in_turn(self._is_candidate), strict=True):
            is_forbidden[kind] |= bool(forbidden(self._job, event, self._images)) or self._images.wants_ungiven(event)
            is_partial[kind] |= self._images.is_partial(event)
        needs_live, needs_none = is_partial[self._kinds], np.zeros_like(self._finds_live)
        if not self._job.upserts:
            needs_live |= self._is(["update", *DELETES])
            needs_none = self._is(["snapshot", *INSERTS])
        is_misplaced = self._is_judged & np.where(self._finds_live, needs_none, needs_live)
        is_reached = self._is_snapshot | ~are_after(self._events["commit"], self._plan.unapplied.stop)
        is_odd: Mask = (is_forbidden[self._kinds] & self._is_candidate) | (is_misplaced & is_reached)
        return is_odd

    def _may_all_be_affected(self, is_odd: Mask) -> bool:
        """By a truncate, or by a skipped commit, after which any key may be live when it should not be."""
        if self._is(["truncate"]).any():
            return True
        if self._job.rules.rules.block != "skip_transaction":
            return False
        halts = self._plan.unapplied
        return bool((is_odd | (self._is_judged & among(self._events["commit"], {halts.stop, *halts.skips}))).any())

    def _outermost_in_turn(self, mask: Mask) -> _Outermost:
        """In a healthy export, every caller asks about the same events."""
        if (key := mask.tobytes()) not in self._found_outermost:
            self._found_outermost[key] = self._outermost(mask, self._turns)
        return self._found_outermost[key]

    def _outermost(self, mask: Mask, order: Ints) -> _Outermost:
        count, indexes = len(mask), np.flatnonzero(mask)
        kinds, places = self._kinds[indexes], order[indexes] * count + indexes
        last = greatest_by(kinds, places, len(self._examples), -1)
        first = least_by(kinds, places, len(self._examples), np.iinfo(np.int64).max)
        found = np.unique([first[last >= 0], last[last >= 0]]) % count
        return _Outermost(self._unpack(found), self._kinds[found].tolist())


def _starts(values: Ints) -> Mask:
    """Where a run of equal values starts."""
    starts = np.ones(len(values), np.bool_)
    starts[1:] = values[1:] != values[:-1]
    return starts
