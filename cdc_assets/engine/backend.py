"""What runs the engine's SQL. The SQL is written for DuckDB; another back end translates it."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Protocol

import duckdb

from cdc_assets.contract.sql import literal, parquet_scan
from cdc_assets.contract.work import InlineWorkers, Workers
from cdc_assets.engine.parquet_options import FOR_LATER_RUNS, FOR_THIS_RUN
from cdc_assets.release.sessions import LocalSessions, Sessions


@cache
def sql_text(name: str) -> str:
    return (files("cdc_assets.engine") / "sql" / f"{name}.sql").read_text(encoding="utf-8")


class Backend(Protocol):
    name: str
    workers: Workers
    """Runs tasks where the files that `write` made are nearest."""
    sessions: Sessions
    """Runs the tasks that type and write the tables."""

    def scan(self, name: str, parquet_files: Sequence[Path]) -> None:
        """Let queries read these files under `name`."""

    def view(self, name: str, query: str) -> None:
        """Let queries use `query` under `name`."""

    def write(self, query: str, folder: Path, *, durable: bool = False, by_slice: bool = False) -> None:
        """Write the result as Parquet into a new folder: small if `durable`, else fast; `by_slice` in `slice=N/`."""

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        """The rows of a small result."""


class DuckDbBackend:
    name = "duckdb"

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.workers: Workers = InlineWorkers()
        self.sessions: Sessions = LocalSessions(connection)
        self._connection = connection
        connection.execute("set global preserve_insertion_order = false; set global parquet_metadata_cache = true")
        connection.execute("set global enable_external_file_cache = false")  # the system caches local files already
        connection.execute(sql_text("macros").replace("create macro", "create or replace temporary macro"))

    def scan(self, name: str, parquet_files: Sequence[Path]) -> None:
        self.view(name, f"select * from {parquet_scan(parquet_files)}")

    def view(self, name: str, query: str) -> None:
        self._connection.execute(f"create or replace temporary view {name} as {query}")

    def write(self, query: str, folder: Path, *, durable: bool = False, by_slice: bool = False) -> None:
        folder.mkdir(parents=True)
        options = FOR_LATER_RUNS if durable else FOR_THIS_RUN
        options += ", partition_by (slice)" if by_slice else ""
        target = folder if by_slice else folder / "data.parquet"
        self._connection.execute(f"copy ({query}) to {literal(str(target))} ({options})")

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(query).fetchall()
