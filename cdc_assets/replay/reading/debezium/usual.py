"""Reads the commonest records as columns: the changes, snapshot rows and markers of PostgreSQL, in a single log.

It gives just what `records.py` would, and leaves every other record to it.
"""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.replay.columnar.buffers import of_texts
from cdc_assets.replay.columnar.frames import Frame, concatenated
from cdc_assets.replay.columnar.vectors import (
    ABSENT,
    Ints,
    Mask,
    as_column,
    below,
    given,
    groups_of,
    mapped,
    numbers,
    only,
    scalar,
    take,
    where,
)
from cdc_assets.replay.forms import COUNTS, EVENTS, FRAMING, MARKERS, OPERATION
from cdc_assets.replay.reading.debezium.markers import Markers
from cdc_assets.replay.reading.debezium.usual_parts import Origin, Parts
from cdc_assets.replay.reading.files.stretch import Stretch
from cdc_assets.replay.reading.layout import Layout
from cdc_assets.replay.reading.positions import lone_numbers
from cdc_assets.replay.reading.usual_images import judge_frame
from cdc_assets.replay.records import Batch, Operation

FEW_RECORDS = 200
"""For fewer than this, columns cost more than they save."""

_OPERATIONS: dict[tuple[str, str], Operation] = {
    ("r", "true"): "snapshot",
    ("c", "false"): "insert",
    ("u", "false"): "update",
    ("d", "false"): "delete",
}
_ID = r"^(?P<transaction>[0-9]{1,40}):(?P<lsn>0|[1-9][0-9]{0,39})$"
_SEQUENCE = r'^\["(?P<link>[1-9][0-9]{0,39})","[0-9]+"\]$'


class UsualRecords:
    def __init__(self, markers: Markers, layout_of: Callable[[Origin], Layout | None]) -> None:
        self._markers, self._layout_of = markers, layout_of

    def read(self, stretches: Sequence[Stretch], batch: Batch) -> list[Sequence[bytes]]:
        """Add the usual records to the batch. Returns the other records of each stretch."""
        counts = [len(stretch.records) for stretch in stretches]
        if sum(counts) < FEW_RECORDS:
            return [stretch.records for stretch in stretches]
        parts, is_left = Parts(), np.ones(sum(counts), np.bool_)
        for stretch in stretches:
            parts.add(stretch.records, stretch.schema)
        if parts.events:
            is_left[self._read_events(concatenated(parts.events), parts.origins, batch)] = False
        if parts.markers:
            is_left[self._read_markers(concatenated(parts.markers), batch)] = False
        return [
            stretch.records if mask.all() else [stretch.records[line] for line in np.flatnonzero(mask).tolist()]
            for stretch, mask in zip(stretches, np.split(is_left, np.cumsum(counts)[:-1]), strict=True)
        ]

    def _read_events(self, parts: Frame, origins: list[Origin], batch: Batch) -> Ints:
        """Returns the lines that it read."""
        layouts: dict[Layout, int] = {}
        groups, operations = np.full((2, len(origins)), ABSENT)
        for code, origin in enumerate(origins):
            if (operation := _OPERATIONS.get((origin.op, origin.snapshot))) and (layout := self._layout_of(origin)):
                groups[code], operations[code] = layouts.setdefault(layout, len(layouts)), OPERATION.codes[operation]
                batch.log_names.update([(0, origin.log_name)] if origin.log_name else [])
        groups, operations = groups[numbers(parts["origin"])], operations[numbers(parts["origin"])]
        events, is_usual = _events(parts, take(of_texts([layout.table for layout in layouts]), groups), operations)
        rows, by_number = np.flatnonzero(is_usual & (groups != ABSENT)), list(layouts)
        for group, members in groups_of(groups[rows]):
            judge_frame(take(events, rows[members]), by_number[group], batch)
        return numbers(parts["line"])[rows]

    def _read_markers(self, parts: Frame, batch: Batch) -> Ints:
        """Returns the lines that it read."""
        is_end, millis = numbers(parts["is_end"]) > 0, numbers(parts["millis"])
        counts = only(mapped(parts["collections"], self._counts, COUNTS.pack), is_end)
        transactions, lsns = pc.extract_regex(parts["id"], _ID).flatten()
        markers = MARKERS.of_columns(
            len(parts),
            is_end=as_column(is_end),
            transaction=transactions,
            position=lone_numbers(lsns),
            time=as_column(millis * 1000, millis > 0),
            counts=counts,
            interleaved=as_column(np.ones(len(parts), np.bool_)),
        )
        is_usual = given(transactions) & (given(counts) | ~is_end)
        batch.marker_frames.append(where(markers, is_usual))
        return numbers(parts["line"])[is_usual]

    def _counts(self, listed: bytes) -> tuple[tuple[str, int], ...] | None:
        try:
            return self._markers.by_table(listed) or None
        except msgspec.DecodeError:
            return None


def _events(parts: Frame, tables: pa.Array, operations: Ints) -> tuple[Frame, Mask]:
    """The events, and which of them are usual."""
    is_change = operations != OPERATION.codes["snapshot"]
    is_framed = is_change & (numbers(pc.binary_length(parts["id"])) > 0)
    transactions = pc.extract_regex(parts["id"], _ID).flatten()[0]
    if (is_change & ~is_framed).any():
        transactions = pc.if_else(as_column(is_framed), transactions, parts["tx_id"].cast(pa.string()))
    links = only(pc.extract_regex(parts["sequence"], _SEQUENCE).flatten()[0], is_change)
    has_plain_link = given(links) | (numbers(pc.binary_length(parts["sequence"])) == 0)
    millis, micros = numbers(parts["millis"]), numbers(parts["micros"])
    framings = np.select(
        [is_framed, is_change], [FRAMING.codes["framed"], FRAMING.codes["loose"]], FRAMING.codes["alone"]
    )
    events = EVENTS.of_columns(
        len(parts),
        table=tables,
        operation=as_column(operations.astype(np.uint8)),
        position=lone_numbers(parts["lsn"].cast(pa.string())),
        key=pa.nulls(len(parts), pa.string()),
        transaction=only(transactions, is_change),
        framing=as_column(framings.astype(np.uint8)),
        time=as_column(np.where(micros // 1000 == millis, micros, millis * 1000)),
        link=lone_numbers(links),
        shape=as_column(np.zeros(len(parts), np.int64)),
        before=_objects(parts["before"]),
        after=_objects(parts["after"]),
        interleaved=as_column(np.ones(len(parts), np.bool_)),
    )
    return events, ~is_change | (given(transactions) & has_plain_link)


def _objects(members: pa.Array) -> pa.Array:
    """Empty where the member is no object. Only an object sorts at or above its first byte."""
    return pc.if_else(as_column(below(members, b"{")), scalar(b""), members)
