"""The rows of calm keys, found with array operations. They are those that `rows.Table` would leave.

Each key has a run of steps: the pieces of the row that earlier runs left it, and then its events. A step gives some
columns and lets others pass, so a value comes from the last step that does not let its column pass.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.replay.calm_keys import Chains
from cdc_assets.replay.candidates import Images
from cdc_assets.replay.columnar.frames import Frame, concatenated, with_columns
from cdc_assets.replay.columnar.vectors import (
    ABSENT,
    Ints,
    Mask,
    any_by,
    as_column,
    encode_rows,
    greatest_by,
    numbers,
    take,
    where,
)
from cdc_assets.replay.forms import TRACES
from cdc_assets.replay.pieces import NAMES, NO_PIECES, ROLE, pieces_of_events
from cdc_assets.replay.records import DELETES, Event

_SOURCE_COLUMNS = ["key", *TRACES.schema.names]
_WRITTEN, _CARRIED, _REMOVED = (ROLE.codes[role] for role in ("written", "carried", "removed"))


class CalmRows(NamedTuple):
    """All are pieces."""

    rows: Frame = NO_PIECES
    replaced: Frame = NO_PIECES
    ended: Frame = NO_PIECES
    """The versions that history keeps."""


class _Kind(NamedTuple):
    """What some steps do."""

    role: int
    gives: frozenset[str] = frozenset()
    lets_pass: frozenset[str] | None = None
    """None for all that it does not give."""

    def passes(self, name: str) -> bool:
        return name not in self.gives if self.lets_pass is None else name in self.lets_pass


def apply_chains(chains: Chains, earlier: Frame, images: Images, keeps_deleted: bool, keeps_history: bool) -> CalmRows:
    """`earlier` has the pieces that earlier runs left for these keys, and perhaps for others."""
    if not len(chains.indexes):
        return CalmRows()
    steps = _Steps(chains, earlier, images)
    replaced = with_columns(steps.earlier, is_replaced=as_column(np.ones(len(steps.earlier), np.bool_)))
    return CalmRows(steps.last_rows(keeps_deleted), replaced, steps.ended_rows() if keeps_history else NO_PIECES)


class _Steps:
    """Key by key, and each key's in order. Arrays and masks have an item for each step."""

    def __init__(self, chains: Chains, earlier: Frame, images: Images) -> None:
        self._sources = chains.events.select(_SOURCE_COLUMNS)
        self._kinds = [_kind_of_event(event, images) for event in chains.examples]
        self._indexes, self._codes = chains.indexes, chains.kinds
        """Into the sources, and into the kinds."""
        self._keys = chains.starts_key.cumsum() - 1
        self._finds_live, self._ends_commit = chains.finds_live, chains.ends_commit
        self.earlier = earlier
        if len(earlier):
            self._put_earlier_first(take(self._sources["key"], chains.indexes[chains.starts_key]), images)
        self._is_writer = np.array([kind.role == _WRITTEN for kind in self._kinds])[self._codes]
        self._ends_key = np.diff(self._keys, append=ABSENT) != 0

    def last_rows(self, keeps_deleted: bool) -> Frame:
        last = np.flatnonzero(self._ends_key)
        writers = greatest_by(self._keys[self._is_writer], np.flatnonzero(self._is_writer), len(last), ABSENT)
        is_kept = writers != ABSENT if keeps_deleted else writers == last
        return self._pieces(writers[is_kept], (writers != last)[is_kept])

    def ended_rows(self) -> Frame:
        writers = np.flatnonzero(self._is_writer & self._ends_commit & ~self._ends_key)
        ends = take(self._sources["commit"], self._indexes[writers + 1])
        return self._pieces(writers, np.zeros(len(writers), np.bool_), ends)

    def _put_earlier_first(self, key_texts: pa.Array, images: Images) -> None:
        keys = numbers(pc.index_in(self.earlier["key"], value_set=key_texts), ABSENT)
        self.earlier, keys = where(self.earlier, keys != ABSENT), keys[keys != ABSENT]
        roles = numbers(self.earlier["role"])
        codes, kinds = _kinds_of_pieces(self.earlier, images)
        is_live_row = (roles == _WRITTEN) & ~any_by(keys, roles == _REMOVED, len(key_texts))[keys]
        # Carried pieces go before the written one. The rest are in order already.
        is_not_carried = np.concatenate([roles != _CARRIED, np.ones(len(self._keys), np.bool_)])
        every_key = np.concatenate([keys, self._keys])
        order = np.lexsort((is_not_carried, every_key))
        self._keys = every_key[order]
        self._indexes = np.concatenate([len(self._sources) + np.arange(len(keys)), self._indexes])[order]
        self._codes = np.concatenate([len(self._kinds) + codes, self._codes])[order]
        self._ends_commit = np.concatenate([is_live_row, self._ends_commit])[order]
        is_later = np.diff(self._keys, prepend=ABSENT) == 0
        self._finds_live = np.concatenate([np.ones(len(keys), np.bool_), self._finds_live])[order] & is_later
        self._sources = concatenated([self._sources, self.earlier.select(_SOURCE_COLUMNS)])
        self._kinds += kinds

    def _pieces(self, writers: Ints, is_removed: Mask, ends: pa.Array | None = None) -> Frame:
        """Of the rows that these steps write. The next step is the one that removes a row."""
        takers, givers, names = self._carried(writers)
        removed = np.flatnonzero(is_removed)
        rows = np.concatenate([np.arange(len(writers)), takers, removed])
        order = rows.argsort(kind="stable")
        steps = np.concatenate([writers, givers, writers[removed] + 1])[order]
        roles = np.repeat([_WRITTEN, _CARRIED, _REMOVED], [len(writers), len(takers), len(removed)])[order]
        labels = {
            "role": as_column(roles.astype(np.uint8)),
            "names": take(names, np.where(roles == _CARRIED, order - len(writers), ABSENT)),
        }
        if ends is not None:
            labels["ended"] = take(ends, np.where(roles == _WRITTEN, order, ABSENT))
        return pieces_of_events(take(self._sources, self._indexes[steps]), **labels)

    def _carried(self, writers: Ints) -> tuple[Ints, Ints, pa.Array]:
        """For each carried piece: an index into the writers, the step that gives it, and its columns."""
        groups = _groups_that_pass(self._kinds)
        pairs = np.empty(0, np.int64)
        for found in self._pairs(writers, groups):
            pairs = np.union1d(pairs, found) if len(pairs) else found
        bits = np.zeros((len(pairs), len(groups) // 8 + 1), np.uint8)
        for number, found in enumerate(self._pairs(writers, groups)):
            bits[pairs.searchsorted(found), number // 8] |= 0x80 >> number % 8
        codes, examples = encode_rows([as_column(byte) for byte in bits.T])
        names = [
            frozenset(name for number in np.flatnonzero(np.unpackbits(each)) for name in groups[number])
            for each in bits[examples]
        ]
        takers, givers = np.divmod(pairs, len(self._codes))
        return takers, givers, take(NAMES.pack(names), codes)

    def _pairs(self, writers: Ints, groups: list[list[str]]) -> Iterator[Ints]:
        """For each group, the writers that take it and the steps that give it, each pair as one number. They rise."""
        for name, *_ in groups:
            passes = np.array([kind.passes(name) for kind in self._kinds])[self._codes] & self._finds_live
            stops, takers = np.flatnonzero(~passes), np.flatnonzero(passes[writers])
            givers = stops[stops.searchsorted(writers[takers]) - 1]
            is_given = np.array([name in kind.gives for kind in self._kinds])[self._codes[givers]]
            yield (takers * len(self._codes) + givers)[is_given]


def _groups_that_pass(kinds: list[_Kind]) -> list[list[str]]:
    """The columns that some step lets pass, in groups that every step treats alike."""
    groups = defaultdict(list)
    for name in frozenset[str]().union(*(kind.gives for kind in kinds)):
        if any(passing := tuple(kind.passes(name) for kind in kinds)):
            groups[passing, tuple(name in kind.gives for kind in kinds)].append(name)
    return list(groups.values())


def _kind_of_event(event: Event, images: Images) -> _Kind:
    if event.operation in DELETES or not event.shape:
        return _Kind(_REMOVED, lets_pass=frozenset())
    return _Kind(_WRITTEN, images.given(event), images.passing(event))


def _kinds_of_pieces(pieces: Frame, images: Images) -> tuple[Ints, list[_Kind]]:
    codes, rows = encode_rows(pieces.select(["role", "names", "shape", "unavailable"]).columns)
    examples = take(pieces, rows)
    described = zip(
        numbers(examples["role"]).tolist(), NAMES.unpack(examples["names"]), TRACES.unpack(examples), strict=True
    )
    return codes, [_Kind(role, images.given(trace) if role == _WRITTEN else names) for role, names, trace in described]
