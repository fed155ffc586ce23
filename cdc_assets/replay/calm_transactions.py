"""Finds the calm transactions of a shard with array operations, and places them as `transactions` would.

A transaction is calm if it alone has its id, if its copies agree, if its events have positions, and if it either has
one end marker and came whole, or needs none. Whatever is in doubt is left to `transactions`.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.replay import points
from cdc_assets.replay.columnar.buffers import of_bytes, of_texts
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import (
    ABSENT,
    Ints,
    Mask,
    any_by,
    as_column,
    distinct_values,
    encode,
    firsts,
    flags,
    given,
    greatest_by,
    least_by,
    mixed,
    numbers,
    ranks,
    rows_of_greatest,
    same,
    take,
    where,
)
from cdc_assets.replay.forms import COUNTS, FRAMING
from cdc_assets.replay.job import Tallies
from cdc_assets.replay.points import Point
from cdc_assets.replay.records import START
from cdc_assets.replay.snapshots import Beginning
from cdc_assets.replay.timeline import COMMITS, Numbered

_NO_TIME = 2**63 - 1


@dataclass(frozen=True)
class Calm:
    commits: pa.Array
    """For each member. Null unless its transaction is calm."""
    is_marked: Mask
    """For each member."""
    timeline: Frame
    is_ended: Mask
    """For each row of the timeline, like `event_times`."""
    event_times: pa.Array
    links: pa.Array
    ends: pa.Array
    numbered: list[Numbered]
    tallies: Tallies
    other_markers: Frame


def find_calm(members: Frame, markers: Frame, beginning: Beginning, hold_from: Point) -> Calm:
    groups = _Groups(members, markers, list(beginning.boundaries))
    is_calm = groups.are_unambiguous() & groups.are_whole()
    commits = groups.commits(is_calm, beginning)
    return groups.result(is_calm & points.are_before(commits, hold_from), commits)


class _Groups:
    """A group is all the records with one id, or the copies of an event without one. Most arrays are by group."""

    def __init__(self, members: Frame, markers: Frame, scope: list[str]) -> None:
        self._members, self._markers, self._scope = members, markers, scope
        codes, self._names = encode(pa.concat_arrays([members["transaction"], markers["transaction"]]))
        of_member, of_marker = np.split(codes, [len(members)])
        is_lone = ~given(members["transaction"])
        lone_codes, lone = encode(where(members["identity"], is_lone))
        of_member[is_lone] = len(self._names) + lone_codes
        self._of_member, self._of_marker, self._count = of_member, of_marker, len(self._names) + len(lone)

        self._first_copy = firsts(mixed(numbers(members["identity"]), of_member))
        is_distinct = self._first_copy == np.arange(len(members))
        self._observed = np.bincount(of_member[is_distinct], minlength=self._count)
        self._pairs, self._pair_counts = self._count_by_table(is_distinct)
        self._is_framed = self._any_member(FRAMING.among(members["framing"], ["framed"]))
        self._time = least_by(of_member, numbers(members["time"], _NO_TIME), self._count, _NO_TIME)

        is_end = flags(markers["is_end"])
        self._end_row, self._begin_row = self._last_marker(is_end), self._last_marker(~is_end)
        self._is_ended, self._is_begun = self._end_row != ABSENT, self._begin_row != ABSENT
        self._own_row = np.where(is_end, self._end_row[of_marker], self._begin_row[of_marker])
        """For each marker, the one that stands for it."""
        self._end = take(markers, self._end_row)

        self._positions = pa.concat_arrays([members["position"], markers["position"]])
        self._ranks = ranks(self._positions)
        self._top_row = rows_of_greatest(of_member, self._ranks[: len(members)], self._count)

    def are_unambiguous(self) -> Mask:
        """Whether each group is one transaction, with a position, of which no copies disagree."""
        members, identities = self._members, numbers(self._markers["identity"])
        is_odd, links = ~given(members["position"]), members["link"]
        later = np.flatnonzero(self._first_copy != np.arange(len(members)))
        is_odd[later] |= ~same(take(links, later), take(links, self._first_copy[later]))
        has_rivals = any_by(self._of_marker, identities != identities[self._own_row], self._count)
        marker_ranks = self._ranks[len(members) :]
        end_rank = np.append(marker_ranks, 0)[self._end_row]
        last_rank = greatest_by(np.concatenate([self._of_member, self._of_marker]), self._ranks, self._count, 0)
        is_placed = np.where(end_rank > 0, last_rank == end_rank, self._observed > 0)
        return is_placed & ~has_rivals & ~self._any_member(is_odd)

    def are_whole(self) -> Mask:
        end, observed = self._end, self._observed
        at_least = greatest_by(self._of_member, numbers(self._members["at_least"]), self._count, 0)
        has_total = np.where(given(end["total"]), numbers(end["total"]) == observed, at_least <= observed)
        has_all = np.where(given(end["counts"]), self._match_counts(), has_total)
        has_all &= self._is_begun | ~flags(end["needs_begin"])
        return np.where(self._is_ended, has_all, ~self._is_begun & ~self._is_framed)

    def commits(self, is_calm: Mask, beginning: Beginning) -> pa.Array:
        """Null for the groups that are not calm."""
        rows = np.where(given(self._end["position"]), len(self._members) + self._end_row, self._top_row)
        is_guess = is_calm & ~self._is_ended & self._any_member(flags(self._members["interleaved"]))
        commits = points.all_at(take(self._positions, np.where(is_calm, rows, ABSENT)))
        if not is_guess.any():
            return commits
        return pc.replace_with_mask(
            commits, as_column(is_guess), of_bytes(self._guess(np.flatnonzero(is_guess), beginning))
        )

    def result(self, is_calm: Mask, commits: pa.Array) -> Calm:
        members, markers, end = self._members, self._markers, self._end
        has_time, is_calm_member = self._time != _NO_TIME, is_calm[self._of_member]
        timeline = COMMITS.of_columns(
            self._count,
            point=commits,
            time=as_column(np.where(has_time, self._time, numbers(end["time"])), has_time | given(end["time"])),
            tables=self._touched(),
            size=as_column(self._observed + 1),
            is_reached=as_column(is_calm),
        )
        framed_links = where(members["link"], is_calm_member & self._is_framed[self._of_member])
        is_counted = is_calm[self._of_marker] & ~flags(markers["implied"])
        distinct = int((is_counted & (self._own_row == np.arange(len(markers)))).sum())
        return Calm(
            commits=take(commits, np.where(is_calm_member, self._of_member, ABSENT)),
            is_marked=self._is_ended[self._of_member],
            timeline=where(timeline, is_calm),
            is_ended=self._is_ended[is_calm],
            event_times=as_column(self._time[is_calm], has_time[is_calm]),
            links=distinct_values(pa.concat_arrays([framed_links, where(end["link"], is_calm)])),
            ends=where(end["position"], is_calm).drop_null(),
            numbered=self._numbered(is_calm & given(end["series"])),
            tallies={(None, "control"): distinct, (None, "repeat"): int(is_counted.sum()) - distinct},
            other_markers=where(markers, ~is_calm[self._of_marker]),
        )

    def _any_member(self, mask: Mask) -> Mask:
        return any_by(self._of_member, mask, self._count)

    def _last_marker(self, mask: Mask) -> Ints:
        return greatest_by(self._of_marker[mask], np.flatnonzero(mask), self._count, ABSENT)

    def _count_by_table(self, is_distinct: Mask) -> tuple[Ints, Ints]:
        """Each group and table in scope that has events, as one number, and how many it has. They are sorted."""
        tables = numbers(pc.index_in(self._members["table"], value_set=of_texts(self._scope)), ABSENT)
        pairs = self._of_member * len(self._scope) + tables
        return np.unique(pairs[is_distinct & (tables != ABSENT)], return_counts=True)

    def _match_counts(self) -> Mask:
        """Whether the end marker declares just the tables in scope that came, each with the count that came."""
        numbers_of, width = {table: number for number, table in enumerate(self._scope)}, len(self._scope)
        codes, distinct = encode(self._end["counts"])
        lists = [[(numbers_of[t], n) for t, n in counts or () if t in numbers_of] for counts in COUNTS.unpack(distinct)]
        entries = np.array([entry for each in lists for entry in each], np.int64).reshape(-1, 2)
        lengths = np.array(list(map(len, lists)), np.int64)
        declared = lengths[codes]
        groups = np.repeat(np.arange(self._count), declared)
        shifts = (lengths.cumsum() - lengths)[codes] - (declared.cumsum() - declared)
        tables, counts = entries[np.arange(len(groups)) + shifts[groups]].T
        pairs = groups * width + tables
        found = self._pairs.searchsorted(pairs)
        is_met = (np.append(self._pairs, ABSENT)[found] == pairs) & (np.append(self._pair_counts, 0)[found] == counts)
        came = np.bincount(self._pairs // width, minlength=self._count)
        is_matched: Mask = (came == declared) & ~any_by(groups, ~is_met, self._count)
        return is_matched

    def _touched(self) -> pa.Array:
        groups, tables = np.divmod(self._pairs, len(self._scope))
        offsets = groups.searchsorted(np.arange(self._count + 1)).astype(np.int32)
        return pa.ListArray.from_arrays(as_column(offsets), take(of_texts(self._scope), tables))

    def _guess(self, groups: Ints, beginning: Beginning) -> list[Point]:
        """For transactions without an end marker in a log that interleaves them."""
        links = self._members["link"]
        columns = (
            take(self._positions, self._top_row[groups]),
            take(links, rows_of_greatest(self._of_member, ranks(links), self._count)[groups]),
            as_column(self._time[groups], self._time[groups] != _NO_TIME),
            take(self._names, np.where(groups < len(self._names), groups, ABSENT)),
        )
        newest_before = beginning.all_times.newest_before
        return [
            points.just_after(max(top, link or START, newest_before(time)), name)
            for top, link, time, name in zip(*(column.to_pylist() for column in columns), strict=True)
        ]

    def _numbered(self, groups: Mask) -> list[Numbered]:
        end, tops = where(self._end, groups), take(self._positions, self._top_row[groups]).to_pylist()
        columns = (end[name].to_pylist() for name in ("series", "number", "transaction", "position"))
        return [
            Numbered(series, number, name, (position or top) if top else START, False)
            for series, number, name, position, top in zip(*columns, tops, strict=True)
        ]
