"""The tasks that write a table's Parquet files. Each works on files alone, so it can run on any worker."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa

from cdc_assets.contract.sql import identifier, literal, parquet_scan
from cdc_assets.engine.backend import sql_text
from cdc_assets.engine.typing_sql import MERGED_SHAPE, TypingSql
from cdc_assets.formats.normal import Shape
from cdc_assets.release.database import connect
from cdc_assets.release.small_tables import write_rows

_PUBLISHED = "format parquet, compression zstd, compression_level 1, row_group_size 61440, write_bloom_filter false"


@dataclass(frozen=True)
class Bench:
    """Where a task may write, and how much memory it may take."""

    folder: Path
    memory_bytes: int

    @contextmanager
    def connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        spill = str(self.folder / f"spill-{uuid.uuid4().hex}")
        with connect(memory_limit=f"{self.memory_bytes}B", temp_directory=spill, preserve_insertion_order=False) as db:
            yield db

    def copy(self, db: duckdb.DuckDBPyConnection, query: str, options: str = _PUBLISHED) -> tuple[Path, int]:
        file = self.folder / f"{uuid.uuid4().hex}.parquet"
        [(row_count,)] = db.execute(f"copy ({query}) to {literal(str(file))} ({options})").fetchall()
        return file, row_count


@dataclass(frozen=True)
class SliceTask:
    bench: Bench
    table: str
    sql: TypingSql
    shapes: dict[int, Shape]
    contributions: list[Path]
    """May be empty, which gives files with columns and no rows."""
    generation: int
    has_history: bool
    replaces_rows: bool


class RenderedSlice(NamedTuple):
    rows: Path
    history: Path | None
    row_state: Path | None
    replaced_keys: Path | None
    unfilled_changes: list[int]


@dataclass(frozen=True)
class SpliceTask:
    bench: Bench
    files: list[Path]
    key: list[str]
    replaced_keys: list[Path]
    is_history: bool


def render_slice(task: SliceTask) -> RenderedSlice:
    bench, sql = task.bench, task.sql
    with bench.connection() as db:
        source = f"from {parquet_scan(task.contributions)}" if task.contributions else sql_text("no_contributions")
        db.execute(f"create view contributions as {source}")
        db.execute(f"create table slots as from {parquet_scan([_write_slots(task)])}")
        db.execute(f"create table whole as {sql.whole_images()}")
        by_key = ", ".join(map(identifier, sql.key))
        rows, _ = bench.copy(db, f"from ({sql.rows()}) order by {by_key}")
        history = bench.copy(db, sql.history())[0] if task.has_history else None
        replaced = bench.copy(db, sql.replaced_keys())[0] if task.replaces_rows else None
        state = (
            sql_text("row_state").replace("$generation", str(task.generation)).replace("$table", literal(task.table))
        )
        row_state, state_count = bench.copy(db, state, f"{_PUBLISHED}, parquet_version v2")
        [(unfilled_changes,)] = db.execute(sql.unfilled_counts()).fetchall()
        return RenderedSlice(rows, history, row_state if state_count else None, replaced, unfilled_changes)


def splice(task: SpliceTask) -> Path | None:
    """Write the rows of earlier files that are not replaced as one new file. None if a lone file needs no change."""
    matches = [f"earlier.{name} = replaced.{name}" for name in map(identifier, task.key)]
    matches += ["earlier._cdc_valid_to is null"] if task.is_history else []

    def joined(kind: str) -> str:
        earlier, replaced = parquet_scan(task.files), parquet_scan(task.replaced_keys)
        return (
            f"select earlier.* from {earlier} as earlier {kind} join {replaced} as replaced on {' and '.join(matches)}"
        )

    with task.bench.connection() as db:
        if len(task.files) == 1 and not db.execute(f"select 1 from ({joined('semi')}) limit 1").fetchall():
            return None
        return task.bench.copy(db, joined("anti"))[0]


def _write_slots(task: SliceTask) -> Path:
    names = [column.name for column in task.sql.columns]
    rows = [(MERGED_SHAPE, list[int | None](range(1, len(names) + 1)), [False] * len(names), False)]
    for shape_id, shape in task.shapes.items():
        given = {column.name: slot for slot, column in enumerate(shape.columns, 1) if not column.is_unavailable}
        unavailable = {column.name for column in shape.columns if column.is_unavailable}
        rows.append((shape_id, [given.get(n) for n in names], [n in unavailable for n in names], shape.omits_nulls))
    types = {
        "shape_id": pa.int64(),
        "slot": pa.list_(pa.int64()),
        "unavailable": pa.list_(pa.bool_()),
        "omits_nulls": pa.bool_(),
    }
    return write_rows(task.bench.folder / f"{uuid.uuid4().hex}.parquet", pa.schema(types), rows)
