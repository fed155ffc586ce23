"""The small facts about a whole export that reading it turns up. Surveys of parts add up to that of the whole."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc
from msgspec import Struct

from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import Mask, encode, groups_of, take
from cdc_assets.replay.forms import EVENTS
from cdc_assets.replay.job import Tallies, add_counts, greatest
from cdc_assets.replay.records import START, Batch, MarkKind, Position, Reader, Shape, SnapshotMark

_ROWS_TRIED = 4


class Snapshot(Struct):
    time: int | None = None
    marks: set[tuple[str | None, MarkKind]] = set()
    rows: dict[str, set[str]] = {}
    """For each table, enough of its distinct rows to tell one from several."""

    def add(self, other: "Snapshot") -> None:
        self.time = greatest(self.time, other.time)
        self.marks |= other.marks
        for table, rows in other.rows.items():
            if len(known := self.rows.setdefault(table, set())) < 2:
                known |= rows


class Survey(Struct):
    record_count: int = 0
    tallies: Tallies = {}
    """Of the records that go no further: controls, and repeats that an earlier run has seen."""
    unreadable: dict[tuple[str | None, str], int] = {}
    """Copies by table and digest."""
    snapshot_markers: dict[SnapshotMark, int] = {}
    """Copies of each record that is only a mark."""
    snapshots: dict[Position, Snapshot] = {}
    shapes: dict[int, Shape] = {}
    needs: set[tuple[str, str, str]] = set()
    log_names: set[tuple[int, str]] = set()
    caveats: set[tuple[str | None, str]] = set()
    tables: set[str] = set()
    """Those with an event, in scope or not."""
    has_end_marker: bool = False

    def add(self, other: "Survey") -> None:
        self.record_count += other.record_count
        add_counts(self.tallies, other.tallies)
        add_counts(self.unreadable, other.unreadable)
        add_counts(self.snapshot_markers, other.snapshot_markers)
        for position, snapshot in other.snapshots.items():
            self._snapshot(position).add(snapshot)
        self.shapes |= other.shapes
        self.needs |= other.needs
        self.log_names |= other.log_names
        self.caveats |= other.caveats
        self.tables |= other.tables
        self.has_end_marker |= other.has_end_marker

    def note_batch(self, batch: Batch, is_copy: bool) -> None:
        self.record_count += batch.record_count
        self.count(None, "repeat" if is_copy else "control", batch.controls)
        add_counts(self.unreadable, Counter(batch.unreadable))
        add_counts(self.snapshot_markers, Counter(batch.snapshot_markers))
        for mark in batch.marks:
            self._snapshot(mark.position).marks.add((mark.table, mark.kind))
        self.shapes |= batch.shapes
        self.needs |= batch.needs
        self.log_names |= batch.log_names
        self.caveats |= batch.caveats

    def note_snapshot_rows(self, events: Frame, is_snapshot: Mask, reader: Reader) -> None:
        rows = np.flatnonzero(is_snapshot)
        position_codes, positions = encode(take(events["position"], rows))
        table_codes, tables = encode(take(events["table"], rows))
        for code, indexes in groups_of(position_codes * len(tables) + table_codes):
            snapshot = self._snapshot(positions[code // len(tables)].as_py() or START)
            snapshot.time = greatest(snapshot.time, pc.max(take(events["time"], rows[indexes])).as_py())
            known = snapshot.rows.setdefault(tables[code % len(tables)].as_py(), set())
            for start in range(0, len(indexes), _ROWS_TRIED):
                if len(known) >= 2:
                    break
                for row in EVENTS.unpack(take(events, rows[indexes[start : start + _ROWS_TRIED]])):
                    known.add(f"{row.key} {row.variant or reader.variant(row, self.shapes.get(row.shape))}")

    def count(self, table: str | None, disposition: str, records: int = 1) -> None:
        self.tallies[table, disposition] = self.tallies.get((table, disposition), 0) + records

    def _snapshot(self, position: Position) -> Snapshot:
        return self.snapshots.get(position) or self.snapshots.setdefault(position, Snapshot())
