"""Run tasks that each need a DuckDB connection: side by side in this process, or on workers."""

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from duckdb import DuckDBPyConnection

from cdc_assets.contract.work import Result, Task, Workers
from cdc_assets.release.database import connect, cursor_of


class Sessions(Protocol):
    def map(self, function: Callable[[DuckDBPyConnection, Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """As `Workers.map`. A task may leave nothing in its connection but temporary tables and views."""


class LocalSessions:
    """They share one database's threads and memory limit. A small query keeps only one thread busy."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        [(self._thread_count,)] = connection.execute("select current_setting('threads')").fetchall()

    def map(self, function: Callable[[DuckDBPyConnection, Task], Result], tasks: Sequence[Task]) -> list[Result]:
        def run(task: Task) -> Result:
            with cursor_of(self._connection) as cursor:
                return function(cursor, task)

        if len(tasks) <= 1:
            return list(map(run, tasks))
        threads = ThreadPoolExecutor(self._thread_count)
        try:
            return list(threads.map(run, tasks))
        finally:
            threads.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class RemoteSessions:
    workers: Workers
    memory_bytes: int
    spill_folder: Path

    def map(self, function: Callable[[DuckDBPyConnection, Task], Result], tasks: Sequence[Task]) -> list[Result]:
        return list(self.workers.map(partial(_run_alone, function, self.memory_bytes, self.spill_folder), tasks))


def _run_alone(
    function: Callable[[DuckDBPyConnection, Task], Result], memory_bytes: int, spill_folder: Path, task: Task
) -> Result:
    spill = str(spill_folder / f"spill-{uuid.uuid4().hex}")
    with connect(threads=1, memory_limit=f"{memory_bytes}B", temp_directory=spill) as connection:
        return function(connection, task)
