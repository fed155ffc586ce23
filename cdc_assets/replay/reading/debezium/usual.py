"""Reads the commonest records as columns: the changes, snapshot rows and markers of PostgreSQL and MySQL.

It gives just what `records.py` would, and leaves every other record to it. The export must have a single log.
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
    given,
    groups_of,
    mapped,
    numbers,
    only,
    scalar,
    sizes,
    take,
    where,
)
from cdc_assets.replay.forms import COUNTS, EVENTS, FRAMING, MARKERS, OPERATION
from cdc_assets.replay.reading.debezium.connectors import Connector
from cdc_assets.replay.reading.debezium.envelope import Source
from cdc_assets.replay.reading.debezium.markers import GTID_SERIES, Markers
from cdc_assets.replay.reading.debezium.usual_connectors import TWO_NUMBERS, UsualConnector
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
_IN_SERIES = rf"^(?P<series>{GTID_SERIES}):(?P<number>[0-9]{{1,18}})$"


class UsualRecords:
    def __init__(self, markers: Markers, layout_of: Callable[[Connector, Origin], Layout | None]) -> None:
        self._markers, self._layout_of = markers, layout_of

    def read(self, stretches: Sequence[Stretch], batch: Batch) -> list[Sequence[bytes]]:
        """Add the usual records to the batch. Returns the other records of each stretch."""
        counts = [len(stretch.records) for stretch in stretches]
        if sum(counts) < FEW_RECORDS:
            return [stretch.records for stretch in stretches]
        parts, is_left = Parts(), np.ones(sum(counts), np.bool_)
        for stretch in stretches:
            parts.add(stretch.records, stretch.schema)
        if parts.connector and parts.events:
            is_left[self._read_events(parts.connector, concatenated(parts.events), parts.origins, batch)] = False
        if parts.markers:
            is_left[self._read_markers(concatenated(parts.markers), batch)] = False
        return [
            stretch.records if mask.all() else [stretch.records[line] for line in np.flatnonzero(mask).tolist()]
            for stretch, mask in zip(stretches, np.split(is_left, np.cumsum(counts)[:-1]), strict=True)
        ]

    def _read_events(self, way: UsualConnector, parts: Frame, origins: list[Origin], batch: Batch) -> Ints:
        """Returns the lines that it read."""
        layouts: dict[Layout, int] = {}
        groups, operations = np.full((2, len(origins)), ABSENT)
        for code, origin in enumerate(origins):
            operation = _OPERATIONS.get((origin.op, origin.snapshot))
            if operation and (layout := self._layout_of(way.connector, origin)):
                groups[code], operations[code] = layouts.setdefault(layout, len(layouts)), OPERATION.codes[operation]
        codes = numbers(parts["origin"])
        groups, tables = groups[codes], of_texts([layout.table for layout in layouts])
        events, is_usual = _events(way, parts, take(tables, groups), operations[codes])
        is_usual &= groups != ABSENT
        for name in {origin.name for origin in origins}:
            if (has_name := is_usual & np.array([origin.name == name for origin in origins])[codes]).any():
                batch.log_names.update((0, each) for each in way.log_names(name, parts, has_name) if each)
        rows, by_number = np.flatnonzero(is_usual), list(layouts)
        for group, members in groups_of(groups[rows]):
            judge_frame(take(events, rows[members]), by_number[group], batch)
        return numbers(parts["line"])[rows]

    def _read_markers(self, parts: Frame, batch: Batch) -> Ints:
        """Returns the lines that it read."""
        ids, is_end, millis = parts["id"], numbers(parts["is_end"]) > 0, numbers(parts["millis"])
        counts = only(mapped(parts["collections"], self._counts, COUNTS.pack), is_end)
        transactions, lsns = pc.extract_regex(ids, TWO_NUMBERS).flatten()
        series, places = pc.extract_regex(only(ids, ~given(lsns)), _IN_SERIES).flatten()
        markers = MARKERS.of_columns(
            len(parts),
            is_end=as_column(is_end),
            transaction=pc.coalesce(transactions, ids),
            position=lone_numbers(lsns),
            time=as_column(millis * 1000, millis > 0),
            counts=counts,
            interleaved=as_column(given(lsns)),
            series=series,
            number=as_column(numbers(places.cast(pa.int64()))),
        )
        is_usual = (given(lsns) | given(series)) & (given(counts) | ~is_end)
        batch.marker_frames.append(where(markers, is_usual))
        return numbers(parts["line"])[is_usual]

    def _counts(self, listed: bytes) -> tuple[tuple[str, int], ...] | None:
        try:
            return self._markers.by_table(listed) or None
        except msgspec.DecodeError:
            return None


def _events(way: UsualConnector, parts: Frame, tables: pa.Array, operations: Ints) -> tuple[Frame, Mask]:
    """The events, and which of them are usual."""
    places, is_change = way.places(parts), operations != OPERATION.codes["snapshot"]
    is_framed, transactions = is_change & (sizes(parts["id"]) > 0), places.framed_id
    if (is_change & ~is_framed).any():
        transactions = pc.if_else(as_column(is_framed), transactions, places.loose_id.cast(pa.string()))
    millis, micros = numbers(parts["millis"]), numbers(parts["micros"])
    framings = np.select(
        [is_framed, is_change], [FRAMING.codes["framed"], FRAMING.codes["loose"]], FRAMING.codes["alone"]
    )
    events = EVENTS.of_columns(
        len(parts),
        table=tables,
        operation=as_column(operations.astype(np.uint8)),
        position=places.position,
        key=pa.nulls(len(parts), pa.string()),
        transaction=only(transactions, is_change),
        framing=as_column(framings.astype(np.uint8)),
        time=as_column(np.where(micros // 1000 == millis, micros, millis * 1000)),
        link=only(places.link, is_change),
        shape=as_column(np.zeros(len(parts), np.int64)),
        before=_objects(parts["before"]),
        after=_objects(parts["after"]),
        interleaved=as_column(np.full(len(parts), way.connector.interleaves(Source()))),
    )
    is_usual_change = places.has_usual_link & (given(places.framed_id) | ~is_framed)
    return events, given(places.position) & (is_usual_change | ~is_change)


def _objects(members: pa.Array) -> pa.Array:
    """Empty where the member is no object."""
    return pc.if_else(pc.starts_with(members, "{"), members, scalar(b""))
