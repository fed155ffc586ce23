"""Run tasks that each need a DuckDB connection: side by side in this process, or on workers."""

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from duckdb import ConnectionException, DuckDBPyConnection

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
        busy: set[DuckDBPyConnection] = set()

        def run(task: Task) -> Result:
            with cursor_of(self._connection) as cursor:
                busy.add(cursor)
                try:
                    return function(cursor, task)
                finally:
                    busy.remove(cursor)

        if len(tasks) <= 1:
            return list(map(run, tasks))
        with ThreadPoolExecutor(self._thread_count) as threads:
            try:
                return list(threads.map(run, tasks))
            finally:  # after a failure or Ctrl-C, nobody waits for the other queries
                threads.shutdown(wait=False, cancel_futures=True)
                for cursor in busy.copy():
                    with suppress(ConnectionException):  # it has just been closed
                        cursor.interrupt()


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
