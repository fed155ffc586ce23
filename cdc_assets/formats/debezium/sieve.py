"""The quickest way through PostgreSQL's bare events: as sheets, by column.

It takes only lines that `reader.py` would read in just the same way, and leaves the rest to it.
"""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa

from cdc_assets.formats import sheet_images
from cdc_assets.formats.arrays import concatenated, repeated, take, to_arrow, to_numpy
from cdc_assets.formats.batches import as_event_columns
from cdc_assets.formats.containers.json_lines import Lines
from cdc_assets.formats.containers.sheets import Sheet, find_sheets
from cdc_assets.formats.debezium.record import YEAR_10000_MS
from cdc_assets.formats.debezium.sheet_markers import holds_markers, read_markers
from cdc_assets.formats.debezium.usual import OPERATIONS, Name, block_ids, integers, links, piece, positions
from cdc_assets.formats.normal import Framing, Operation
from cdc_assets.formats.part_writer import PartWriter
from cdc_assets.formats.reading import Layout
from cdc_assets.formats.sheet_images import SheetImage

_MEMBERS = {"before", "after", "source", "transaction", "op", "ts_ms", "ts_us", "ts_ns"}
_SUBJECT = [*(("source", name) for name in ("connector", "name", "schema", "table", "snapshot")), ("op",)]
_NEEDED = {*_SUBJECT, *(("source", name) for name in ("lsn", "ts_ms", "sequence", "txId"))}
_HEAD_BYTES = 2**16
_FEWEST_ROWS = 50


class _Subject(msgspec.Struct, array_like=True):
    connector: Literal["postgresql"]
    name: Name
    schema: Name
    table: Name
    snapshot: Literal["false", "true"]
    op: Literal["r", "c", "u", "d"]


class PostgresSieve:
    """For an export with a single log."""

    def __init__(self, layout: Layout, longest: int, writer: PartWriter) -> None:
        self._layout, self._longest, self._writer = layout, longest, writer

    def __call__(self, lines: Lines, first_line: int) -> Any:
        is_left, head = np.ones(len(lines), bool), lines.block[:_HEAD_BYTES]
        is_promising = (b'"postgresql"' in head or head.startswith(b'{"status"')) and b'"payload":' not in head
        for sheet in find_sheets(lines, self._longest) if is_promising else ():
            if holds_markers(sheet):
                taken, columns = read_markers(sheet)
                is_left[taken] = False
                self._writer.add_marker_lines(first_line + taken, columns)
            for taken, columns in self._read_sheet(sheet) if _holds_events(sheet) else ():
                is_left[taken] = False
                self._writer.add_event_lines(first_line + taken, columns)
        return np.flatnonzero(is_left)

    def _read_sheet(self, sheet: Sheet) -> Iterator[tuple[Any, dict[str, Any]]]:
        """The lines that were read, and their columns of `normal.EVENTS`, for each table and operation."""
        is_placed, placing = _place(sheet)
        is_change, chain = _chain(sheet)
        pieces = [each for path in _SUBJECT for each in (",", sheet.texts(*path))]
        subjects = concatenated("[", *pieces[1:], "]").dictionary_encode()
        numbers = to_numpy(subjects.indices)
        for number in np.flatnonzero(np.bincount(numbers) >= _FEWEST_ROWS).tolist():
            try:
                subject = msgspec.json.decode(subjects.dictionary[number].as_py(), type=_Subject)
            except msgspec.DecodeError:
                continue
            is_snapshot = subject.op == "r"
            rows = np.flatnonzero((numbers == number) & is_placed & (is_snapshot or is_change))
            if len(rows) and (is_snapshot or subject.snapshot == "false"):
                known = placing if is_snapshot else placing | chain
                yield from self._read_rows(sheet.where(rows), subject, {n: take(c, rows) for n, c in known.items()})

    def _read_rows(
        self, sheet: Sheet, subject: _Subject, columns: dict[str, Any]
    ) -> Iterator[tuple[Any, dict[str, Any]]]:
        table_name, operation, count = f"{subject.schema}.{subject.table}", OPERATIONS[subject.op], len(sheet)
        table, is_removal = self._writer.images.tables.get(table_name), operation == Operation.DELETE
        keyed = sheet.members("before" if is_removal else "after")
        if not keyed or (table and not set(keyed) >= set(table.readers.key_names)):
            return
        before, after = SheetImage(sheet, "before"), SheetImage(sheet, "after")
        is_read = np.ones(count, bool)
        if table:
            read = sheet_images.read_removals if is_removal else sheet_images.read_writes
            is_read, from_images = read(table, self._layout, before, after)
            columns |= from_images
        framing = Framing.FRAMED if sheet.members("transaction") else Framing.LOOSE
        columns |= {
            "table_name": repeated(table_name, count),
            "operation": repeated(operation, count),
            "framing": repeated(Framing.ALONE if operation == Operation.SNAPSHOT else framing, count),
            "commits_later": np.full(count, operation != Operation.SNAPSHOT),
            "content": sheet_images.content_digests(columns.get("transaction_id"), before, after),
        }
        self._writer.add_log_name((0, subject.name))
        if is_read.any():
            yield sheet.lines[is_read], as_event_columns(columns, is_read)


def _holds_events(sheet: Sheet) -> bool:
    is_flat = all(len(path) < 3 and type(path[-1]) is str for path in sheet.slots)
    return is_flat and sheet.slots.keys() >= _NEEDED and {path[0] for path in sheet.slots} <= _MEMBERS


def _place(sheet: Sheet) -> tuple[Any, dict[str, pa.Array]]:
    """Which rows have a plain position and time, and those."""
    lsn, millis, micros = (
        integers(sheet.texts("source", name)) if ("source", name) in sheet.slots else -1
        for name in ("lsn", "ts_ms", "ts_us")
    )
    return (lsn >= 0) & (millis > 0) & (millis < YEAR_10000_MS), {
        "position": positions(to_arrow(lsn, pa.int64()).cast(pa.string())),
        "committed_at": to_arrow(np.where(micros // 1000 == millis, micros, millis * 1000), pa.int64()),
    }


def _chain(sheet: Sheet) -> tuple[Any, dict[str, pa.Array]]:
    """Which rows name their transaction and the commit before it as changes usually do, and those."""
    has_link, previous_commits = links(sheet.texts("source", "sequence"))
    if ("transaction", "id") in sheet.slots:
        has_id, ids = block_ids(sheet.texts("transaction", "id"))
        ids = piece(ids, ":", 0)
    else:
        ids = sheet.texts("source", "txId")
        has_id = (integers(ids) >= 0) & (not sheet.members("transaction"))
    return has_link & has_id, {"transaction_id": ids, "previous_commit": previous_commits}
