"""The rows of calm keys. Only the events that leave a trace in a final row, or in history, are looked at one by one."""

import numpy as np

from cdc_assets.replay.calm_keys import Chains
from cdc_assets.replay.columnar.vectors import Ints, Mask, greatest_by, take
from cdc_assets.replay.forms import TRACES
from cdc_assets.replay.records import DELETES
from cdc_assets.replay.rows import Row, Table, Version


def apply_chains(chains: Chains, table: Table, keeps_history: bool) -> list[Version]:
    """Change the table's rows. Returns the versions that history keeps."""
    ends_key = np.roll(chains.starts_key, -1)
    is_wanted = chains.ends_commit if keeps_history else ends_key
    is_delete = np.array([each.operation in DELETES for each in chains.examples], np.bool_)[chains.kinds]
    takes = np.array(table.may_take(chains.examples), np.bool_)[chains.kinds] & (chains.finds_live | is_delete)
    needed = _needed(chains, is_wanted, takes, is_delete)

    indexes = chains.indexes[needed]
    traces = TRACES.unpack(take(TRACES.select(chains.events), indexes))
    keys: list[str] = take(chains.events["key"], indexes).to_pylist()
    rows: list[Row | None] = list(map(Row, traces))
    for index in np.flatnonzero(is_delete[needed]).tolist():
        rows[index] = None
    for index in np.flatnonzero(takes[needed]).tolist():
        earlier = rows[index - 1] if index and keys[index - 1] == keys[index] else table.rows.get(keys[index])
        rows[index] = table.follow(earlier, traces[index])

    ended: list[Version] = []
    if keeps_history:
        for index in np.flatnonzero(is_wanted[needed]).tolist():
            if (row := table.live(keys[index])) is not None:
                ended.append((row, traces[index].commit))
            table.put({keys[index]: rows[index]})
    else:
        table.put(dict(zip(keys, rows, strict=True)))  # of one key, the last counts
    return ended


def _needed(chains: Chains, is_wanted: Mask, takes: Mask, is_delete: Mask) -> Ints:
    """The events whose rows are wanted, and those whose rows these take from."""
    places = np.arange(len(takes))
    stretches = (chains.starts_key | ~takes).cumsum()
    is_needed = places <= greatest_by(stretches[is_wanted], places[is_wanted], len(takes) + 1, -1)[stretches]
    # What an event takes passes through the next just as well, if that gives the same columns.
    is_overwritten = takes & ~is_delete & ~is_wanted & (chains.kinds == np.roll(chains.kinds, -1))
    return np.flatnonzero(is_needed & ~is_overwritten)
