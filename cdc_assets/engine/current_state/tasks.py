"""The tasks that write a table's Parquet files. Each works on files alone, so it can run on any worker."""

import uuid
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from string import Template
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from cdc_assets.contract.sql import identifier, literal, parquet_scan
from cdc_assets.engine.backends.base import sql_text
from cdc_assets.engine.backends.parquet_options import FOR_ANY_READER, FOR_LATER_RUNS
from cdc_assets.engine.current_state.columns import doubtful_values
from cdc_assets.engine.current_state.typing_sql import TypingSql
from cdc_assets.release.database import types_of


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    def write(self, db: DuckDBPyConnection, query: str, options: str = FOR_ANY_READER) -> tuple[Path, int]:
        """The new file, and its number of rows."""
        file = self.path / f"{uuid.uuid4().hex}.parquet"
        [(row_count,)] = db.execute(f"copy ({query}) to {literal(str(file))} ({options})").fetchall()
        return file, row_count


@dataclass(frozen=True)
class PartitionTask:
    output: OutputFolder
    sql: TypingSql
    row_images: list[Path]
    """May be empty, which gives files with columns and no rows."""
    generation: int
    has_history: bool
    replaces_rows: bool


class WrittenPartition(NamedTuple):
    rows: Path
    history: Path | None
    row_state: Path | None
    replaced: Path | None
    """See `TypingSql.replaced`."""
    unfilled_changes: list[int]


@dataclass(frozen=True)
class RewriteTask:
    output: OutputFolder
    files: list[Path]
    key: list[str]
    """Empty for a bag, whose rows are matched whole."""
    replaced: list[Path]
    is_history: bool


def write_partition(db: DuckDBPyConnection, task: PartitionTask) -> WrittenPartition:
    output, sql = task.output, task.sql
    source = f"from {parquet_scan(task.row_images)}" if task.row_images else sql_text("no_row_images")
    db.execute(f"create temporary view row_images as {source}")
    db.execute(f"create temporary table slots as {sql.slots()}")
    if has_merged := bool(db.execute("select 1 from row_images where needs_merge limit 1").fetchall()):
        db.execute(f"create temporary table merged_images as {sql.merged_images()}")
    db.execute(f"create temporary view whole with (defer_binding) as {sql.whole_images(has_merged)}")
    by_key = ", ".join(map(identifier, sql.key)) or "all"
    rows, _ = output.write(db, f"from ({sql.rows()}) order by {by_key}")
    history = output.write(db, sql.history())[0] if task.has_history else None
    replaced, replaced_count = output.write(db, sql.replaced()) if task.replaces_rows else (None, 0)
    state = Template(sql_text("row_state")).substitute(generation=task.generation, is_bag=not sql.key)
    row_state, state_count = output.write(db, state, FOR_LATER_RUNS)
    [(unfilled_changes,)] = db.execute(sql.unfilled_counts()).fetchall() if doubtful_values(sql.columns) else [([],)]
    return WrittenPartition(
        rows, history, row_state if state_count else None, replaced if replaced_count else None, unfilled_changes
    )


def rewrite_files(db: DuckDBPyConnection, task: RewriteTask) -> Path | None:
    """Write the rows of earlier files that are not replaced as one new file. None if a lone file needs no change."""
    if not task.replaced:
        return task.output.write(db, f"from {parquet_scan(task.files)}")[0] if len(task.files) > 1 else None
    if len(task.files) == 1 and not db.execute(f"select 1 from ({_joined(db, task, 'semi')}) limit 1").fetchall():
        return None
    return task.output.write(db, _joined(db, task, "anti"))[0]


def write_lookalikes(db: DuckDBPyConnection, task: RewriteTask) -> Path:
    """The rows of a bag that `rewrite_files` drops and that are not replaced, but only look like a row that is.

    Rows can be published alike and yet be no twins, as those from two sources of a merged table can.
    """
    dropped, types = f"({_joined(db, task, 'semi')})", _types(db, task)
    values = ", ".join(f"{_exact(name, kind)} as {identifier(name)}" for name, kind in types.items())
    left = f"select {values} from {dropped} except all select {values} from {parquet_scan(task.replaced)}"
    typed = ", ".join(f"{identifier(name)}::{kind} as {identifier(name)}" for name, kind in types.items())
    return task.output.write(db, f"select {typed} from ({left})")[0]


def _joined(db: DuckDBPyConnection, task: RewriteTask, kind: str) -> str:
    earlier, replaced = parquet_scan(task.files), parquet_scan(task.replaced)
    if task.key:
        matches = [f"earlier.{name} = replaced.{name}" for name in map(identifier, task.key)]
        matches += ["earlier._cdc_valid_to is null"] if task.is_history else []
    else:
        values = starmap(_exact, _types(db, task).items())
        matches = [f"earlier.{value} is not distinct from replaced.{value}" for value in values]
    return f"select earlier.* from {earlier} as earlier {kind} join {replaced} as replaced on {' and '.join(matches)}"


def _types(db: DuckDBPyConnection, task: RewriteTask) -> dict[str, str]:
    return types_of(db.sql(f"from {parquet_scan(task.files)}"))


def _exact(column: str, kind: str) -> str:
    """Floats are compared as text, since SQL takes -0.0 for 0.0."""
    return identifier(column) + ("::varchar" if kind.startswith(("DOUBLE", "FLOAT")) else "")
