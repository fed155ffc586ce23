"""The last round: turn stored rows into Parquet with the published columns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast, get_args

import msgspec
import pyarrow as pa
from msgspec import Struct

from cdc_assets.contract.rules import AuditColumn
from cdc_assets.replay.columnar.buffers import of_flags, of_numbers, of_texts
from cdc_assets.replay.columns import Layout, moment
from cdc_assets.replay.job import SLOTS, Job, add_counts, without_cycle_search
from cdc_assets.replay.kept import Kept, keep, keep_parquet
from cdc_assets.replay.points import Point, order_of, position_of
from cdc_assets.replay.records import Shape, Trace
from cdc_assets.replay.row_files import Entry, read_entries, write_entries
from cdc_assets.replay.rows import Row, Version
from cdc_assets.replay.spill import Items

_PUBLISHED_OPERATIONS = {"update_after": "update", "update_before": "delete"}
_CHUNK_CELLS = 40_000  # more would not stay in the processor's cache
_LEAST_CHUNK_ROWS = 1_000


class Change(Struct):
    """Parquet files to add to a table or its history, and to take from it."""

    added: list[Kept] = []
    removed: list[Kept] = []


class Part(Struct):
    """Some keys of one layer of a table."""

    rows: list[Kept] = []
    entry_count: int = 0
    table: Change = msgspec.field(default_factory=Change)
    history: Change = msgspec.field(default_factory=Change)
    """The versions that are still valid."""
    row_count: int = 0
    unfilled: dict[str, int] = {}
    """Live rows without a value, for each column that must be filled. Like `row_count`, less those it replaces."""


@dataclass(frozen=True)
class PartTask:
    """With no sources, the part is an empty table."""

    job: Job
    table: str
    layout: Layout
    shapes: dict[int, Shape]
    sources: list[Kept] = field(default_factory=list)
    """Files of rows, oldest first."""
    slots: range | None = None
    """If given, these slots of the sources are merged into a new file."""
    ended: list[Path] = field(default_factory=list)


@without_cycle_search()
def publish_parts(tasks: list[PartTask]) -> list[tuple[Part, list[Kept]]]:
    """Each part, and the versions that its fold ended."""
    return [(_publish(task), _publish_ended(task)) for task in tasks]


def _publish(task: PartTask) -> Part:
    job, writer = task.job, _Writer(task)
    entries = _merged(task)
    part = Part(task.sources, len(entries), Change(), Change())
    if task.slots is not None:
        write_entries(path := job.new_file("rows"), entries)
        part.rows = [keep(path)]
    added = [entry.row for entry in entries if entry.row is not None]
    removed = [entry.replaced for entry in entries if entry.replaced is not None]
    for rows, sign, table_files, history_files in (
        (added, 1, part.table.added, part.history.added),
        (removed, -1, part.table.removed, part.history.removed),
    ):
        if not rows and (sign < 0 or task.sources or task.ended):
            continue
        table = columns = writer.columns(rows)
        if job.rules.rules.deleted_rows == "keep":
            table = columns.append_column("_cdc_deleted", of_flags([row.removed_by is not None for row in rows]))
        table_files.append(keep_parquet(job.new_file("parquet"), table))
        if job.rules.tables[task.table].history:
            live = [row for row in rows if row.removed_by is None]
            live_columns = columns if len(live) == len(rows) else writer.columns(live)
            versions = writer.with_validity(live_columns, live, [None] * len(live))
            history_files.append(keep_parquet(job.new_file("parquet"), versions))
        part.row_count += sign * len(rows)
        add_counts(
            part.unfilled, {name: sign * writer.count_unfilled(rows, name) for name in task.layout.must_be_filled}
        )
    return part


def _merged(task: PartTask) -> list[Entry]:
    merged: dict[str, Entry] = {}
    for source in task.sources:
        for entry in read_entries(task.job.folder / source.name, task.slots or range(SLOTS)):
            merged.setdefault(entry.key, entry).row = entry.row
    return [entry for entry in merged.values() if entry.row is not None or entry.replaced is not None]


def _publish_ended(task: PartTask) -> list[Kept]:
    writer, tables = _Writer(task), []
    for versions in Items(task.ended, cast(type[Version], Version)).pieces():
        rows = [row for row, _ in versions]
        tables.append(writer.with_validity(writer.columns(rows), rows, [end for _, end in versions]))
    return [keep_parquet(task.job.new_file("parquet"), pa.concat_tables(tables))] if tables else []


class _Writer:
    def __init__(self, task: PartTask) -> None:
        self._job, self._layout, self._shapes = task.job, task.layout, task.shapes

    def columns(self, rows: list[Row]) -> pa.Table:
        """The source's columns, and then the audit columns."""
        size = max(_CHUNK_CELLS // (len(self._layout.types) + 1), _LEAST_CHUNK_ROWS)
        return pa.concat_tables(self._chunk(rows[start : start + size]) for start in range(0, len(rows) or 1, size))

    def with_validity(self, columns: pa.Table, rows: list[Row], ends: Sequence[Point | None]) -> pa.Table:
        spell = self._job.spell_point
        valid_from = of_texts([spell(row.written_by.commit) for row in rows])
        valid_to = of_texts([spell(end) if end else None for end in ends])
        return columns.append_column("_cdc_valid_from", valid_from).append_column("_cdc_valid_to", valid_to)

    def count_unfilled(self, rows: list[Row], name: str) -> int:
        def is_filled(row: Row) -> bool:
            source = next((event for event, names in row.carried if name in names), row.written_by)
            is_given = name in self._shapes[source.shape].names and name not in source.unavailable
            return is_given and not self._is_stale(source, name)

        return sum(row.removed_by is None and not is_filled(row) for row in rows)

    def _chunk(self, rows: list[Row]) -> pa.Table:
        values = self._values([row.written_by for row in rows])
        carried = [(each, *source) for each, row in zip(values, rows, strict=True) for source in row.carried]
        for (each, _, names), given in zip(carried, self._values([event for _, event, _ in carried]), strict=True):
            for name in names:
                each[name] = given.get(name)
        array = self._job.reader.array
        arrays = [array([each.get(name) for each in values], kind) for name, kind in self._layout.types.items()]
        audit = [name for name in get_args(AuditColumn) if name in self._job.rules.audit_columns]
        last_events = [row.removed_by or row.written_by for row in rows]
        return pa.Table.from_arrays(
            [*arrays, *(self._audit(name, last_events) for name in audit)], [*self._layout.types, *audit]
        )

    def _values(self, events: list[Trace]) -> list[dict[str, Any]]:
        """What each event gives."""
        by_shape: defaultdict[int, list[bytes]] = defaultdict(list)
        for event in events:
            by_shape[event.shape].append(event.after)
        decoded = {n: iter(self._job.reader.values(self._shapes[n], images)) for n, images in by_shape.items()}
        values = [next(decoded[event.shape]) for event in events]
        for event, each in zip(events, values, strict=True):
            if event.unavailable:
                each.update(dict.fromkeys(event.unavailable))
            for name in self._layout.valid_after:
                if name in each and self._is_stale(event, name):
                    each[name] = None
        return values

    def _is_stale(self, event: Trace, name: str) -> bool:
        order, valid_after = order_of(event), self._layout.valid_after[name]
        return order <= valid_after[0] and moment(order, self._shapes[event.shape]) < valid_after

    def _audit(self, name: AuditColumn, events: list[Trace]) -> pa.Array:
        match name:
            case "_cdc_position":
                spell = self._job.reader.spell
                positions = [position_of(event.commit) for event in events]
                return of_texts([spell(position) if position else None for position in positions])
            case "_cdc_transaction":
                return of_texts([event.transaction for event in events])
            case "_cdc_operation":
                return of_texts([_PUBLISHED_OPERATIONS.get(e.operation, e.operation) for e in events])
            case "_cdc_committed_at":
                return of_numbers([event.time for event in events], pa.timestamp("us", "UTC"))
