"""The rows of calm keys. Only where one takes from another are they built one by one."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from cdc_assets.replay.calm_keys import Chains
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import Mask, among, any_by, greatest_by, take
from cdc_assets.replay.forms import TRACES
from cdc_assets.replay.pieces import pieces_of_events
from cdc_assets.replay.points import Point
from cdc_assets.replay.records import DELETES
from cdc_assets.replay.rows import Row, Table, Version


@dataclass(frozen=True)
class CalmRows:
    rows: Frame
    """The pieces of the rows that were not put in the table."""
    ended: Frame
    """The pieces of versions that history keeps."""
    more_ended: list[Version]


def apply_chains(chains: Chains, table: Table, keeps_history: bool) -> CalmRows:
    ends_key = np.roll(chains.starts_key, -1)
    is_wanted = chains.ends_commit if keeps_history else ends_key
    is_delete = np.array([each.operation in DELETES for each in chains.examples], np.bool_)[chains.kinds]
    takes = np.array(table.may_take(chains.examples), np.bool_)[chains.kinds] & (chains.finds_live | is_delete)
    is_needed = _needed(chains, is_wanted, takes, is_delete)

    events = chains.events.select(["key", *TRACES.schema.names])
    has_row = among(events["key"], [key.encode() for key in table.rows])[chains.indexes]
    keys = chains.starts_key.cumsum()
    is_linked = any_by(keys, has_row | (takes & is_wanted), len(keys) + 1)[keys]

    alone = np.flatnonzero(is_wanted & ~is_linked)
    is_row, is_last, indexes = ~is_delete[alone], ends_key[alone], chains.indexes[alone]
    ends = take(events["commit"], np.roll(indexes, -1)[is_row & ~is_last])
    linked = np.flatnonzero(is_needed & is_linked)
    built = _build(take(events, chains.indexes[linked]), takes[linked], is_delete[linked], table)
    return CalmRows(
        pieces_of_events(take(events, indexes[is_row & is_last])),
        pieces_of_events(take(events, indexes[is_row & ~is_last]), ends),
        _put([built[index] for index in np.flatnonzero(is_wanted[linked]).tolist()], table, keeps_history),
    )


def _needed(chains: Chains, is_wanted: Mask, takes: Mask, is_delete: Mask) -> Mask:
    """The events whose rows are wanted, and those whose rows these take from."""
    places = np.arange(len(takes))
    stretches = (chains.starts_key | ~takes).cumsum()
    is_needed: Mask = places <= greatest_by(stretches[is_wanted], places[is_wanted], len(takes) + 1, -1)[stretches]
    # What an event takes passes through the next just as well, if that gives the same columns.
    is_overwritten = takes & ~is_delete & ~is_wanted & (chains.kinds == np.roll(chains.kinds, -1))
    is_needed[is_overwritten] = False
    return is_needed


def _build(events: Frame, takes: Mask, is_delete: Mask, table: Table) -> list[tuple[str, Row | None, Point]]:
    """Each event's key, the row that it leaves, and its commit."""
    keys, traces = events["key"].to_pylist(), TRACES.unpack(events)
    rows: list[Row | None] = list(map(Row, traces))
    for index in np.flatnonzero(is_delete).tolist():
        rows[index] = None
    for index in np.flatnonzero(takes).tolist():
        earlier = rows[index - 1] if index and keys[index - 1] == keys[index] else table.rows.get(keys[index])
        rows[index] = table.follow(earlier, traces[index])
    return list(zip(keys, rows, map(attrgetter("commit"), traces), strict=True))


def _put(rows: list[tuple[str, Row | None, Point]], table: Table, keeps_history: bool) -> list[Version]:
    """Returns the versions that history keeps."""
    ended: list[Version] = []
    for key, row, commit in rows:
        if keeps_history and (replaced := table.live(key)) is not None:
            ended.append((key, replaced, commit))
        if row is None:
            table.rows.pop(key, None)
        else:
            table.rows[key] = row
    return ended
