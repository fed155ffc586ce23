"""Gives each event of an assembled shard its commit, and spills it to the shard that folds its key."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.replay.columnar.buffers import of_bytes, of_texts
from cdc_assets.replay.columnar.frames import Frame, with_columns
from cdc_assets.replay.columnar.vectors import (
    ABSENT,
    Ints,
    Mask,
    as_column,
    encode,
    given,
    mapped,
    numbers,
    take,
    where,
)
from cdc_assets.replay.forms import FRAMING, OPERATION
from cdc_assets.replay.job import SLOTS, Job, slots_of
from cdc_assets.replay.kept import Kept, keep
from cdc_assets.replay.points import at
from cdc_assets.replay.records import DELETES, INSERTS, START, Position
from cdc_assets.replay.sharding import Knot, read_routes
from cdc_assets.replay.shuffle import Shuffle
from cdc_assets.replay.spill import Spill, spill_items

Spot = tuple[str, Position | None]
"""A table and a position."""


class Placed(NamedTuple):
    """What its transaction means for each change of a shard, in the shard's order."""

    commits: pa.Array
    is_marked: Mask
    """It has an end marker, or awaits one."""
    is_held: Mask

    @classmethod
    def nowhere(cls, count: int) -> Self:
        return cls(pa.nulls(count, pa.binary()), np.zeros(count, np.bool_), np.zeros(count, np.bool_))


def pair_spots_in(events: Frame) -> set[Spot]:
    """Where an insert may need the row that a delete removed."""
    is_partial = given(events["unavailable"]) & OPERATION.among(events["operation"], INSERTS)
    return set(_values(events, is_partial, "table", "position"))


def _values(events: Frame, rows: Mask, *names: str) -> Iterable[Any]:
    return zip(*(where(events[name], rows).to_pylist() for name in names), strict=True) if rows.any() else ()


class Dealer:
    def __init__(self, job: Job, spread: dict[str, range], routes: list[Path], pair_spots: set[Spot]) -> None:
        self._job, self._spread, self._pair_spots = job, spread, pair_spots
        self._routes = read_routes(routes)
        self._shuffle, self._held = Shuffle(job.new_scratch_file()), Spill(job.new_file("held"))
        self._knots: list[Knot] = []
        self._at_spot: defaultdict[Spot, list[tuple[str, bool]]] = defaultdict(list)
        self.truncated: set[str] = set()
        """The tables whose truncates went to several shards."""

    def deal(self, frames: Iterable[Frame], placed: Placed) -> None:
        done = 0
        for events in frames:
            is_change = ~OPERATION.among(events["operation"], ["snapshot"])
            places = np.where(is_change, done + is_change.cumsum() - 1, ABSENT)
            done += int(is_change.sum())
            is_held, is_marked = np.zeros((2, len(events)), np.bool_)
            is_held[is_change], is_marked[is_change] = (
                each[places[is_change]] for each in (placed.is_held, placed.is_marked)
            )
            if is_held.any():
                self._held.add_frame(where(events, is_held))
            self._deal_frame(where(_with_commits(events, take(placed.commits, places), is_marked), ~is_held))

    def close(self) -> tuple[list[Path], list[Path], list[Kept]]:
        """The events, the knots, and the held events."""
        for (table, _), members in self._at_spot.items():
            if any(is_delete for _, is_delete in members):
                self._knots.append((table, [key for key, _ in members]))
        knots = spill_items(self._job.new_scratch_file(), self._knots)
        return self._shuffle.close(), knots, [keep(path) for path in self._held.close()]

    def _deal_frame(self, events: Frame) -> None:
        codes, tables = encode(events["table"])
        spreads = [self._spread[table] for table in tables.to_pylist()]
        shards = np.array([spread.start for spread in spreads], np.int64)[codes]
        widths = np.array([len(spread) for spread in spreads], np.int64)[codes]
        if (is_spread := widths > 1).any():
            has_key = given(events["key"])
            self._note_ties(events, is_spread & has_key)
            is_shared = is_spread & ~has_key & OPERATION.among(events["operation"], ["truncate"])
            shards += np.where(is_shared, 0, self._slots(events) * widths // SLOTS)
            for code in np.unique(codes[is_shared]).tolist():
                self._share(tables[code].as_py(), where(events, is_shared & (codes == code)))
        self._shuffle.deal(events, shards)

    def _slots(self, events: Frame) -> Ints:
        keys = pc.coalesce(events["key"], events["variant"])
        if self._routes:
            named = zip(events["table"].to_pylist(), keys.to_pylist(), strict=True)
            keys = of_texts([self._routes.get(table, {}).get(key, key) for table, key in named])
        return slots_of(keys)

    def _share(self, table: str, truncates: Frame) -> None:
        """With the table's shards after the first."""
        self.truncated.add(table)
        for shard in self._spread[table][1:]:
            self._shuffle.deal(truncates, np.full(len(truncates), shard))

    def _note_ties(self, events: Frame, rows: Mask) -> None:
        """Note the keys that these events depend on."""
        moves = _values(events, rows & given(events["old_key"]), "table", "key", "old_key")
        self._knots += [(table, [key, old_key]) for table, key, old_key in moves]
        for operations in (INSERTS, DELETES) if self._pair_spots else ():
            may_pair = rows & OPERATION.among(events["operation"], operations)
            for table, position, key in _values(events, may_pair, "table", "position", "key"):
                if (table, position) in self._pair_spots:
                    self._at_spot[table, position].append((key, operations is DELETES))


def _with_commits(events: Frame, commits: pa.Array, is_marked: Mask) -> Frame:
    """`commits` are null for snapshot rows. From here on, loose means outside any marked transaction.

    Links have served their purpose, and go no further.
    """
    if commits.null_count:
        is_snapshot = ~given(commits)
        own = mapped(where(events["position"], is_snapshot), lambda position: at(position or START), of_bytes)
        commits = pc.replace_with_mask(commits, as_column(is_snapshot), own)
    framings = numbers(events["framing"]).astype(np.uint8)
    framings[is_marked & (framings == FRAMING.codes["loose"])] = FRAMING.codes["framed"]
    return with_columns(events, commit=commits, framing=as_column(framings), link=pa.nulls(len(events), pa.binary()))
