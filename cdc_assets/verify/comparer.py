"""Count the rows that one side has and the other lacks."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from cdc_assets.contract.reports import Rows
from cdc_assets.contract.sql import identifier, parquet_scan
from cdc_assets.contract.work import Workers
from cdc_assets.release.database import connect

Schema = tuple[tuple[str, str], ...]
Digest = tuple[int, int]
"""A number of rows, and the sum of their hashes."""

ROW_BY_ROW_UP_TO = 50_000
"""Larger sides are first compared by digest, which needs no memory, and row by row only if the digests differ."""

_HASHED_AS_THEY_ARE = (
    "VARCHAR",
    "BLOB",
    "BOOLEAN",
    "SMALLINT",
    "INTEGER",
    "BIGINT",
    "DATE",
    "TIMESTAMP",
    "TIMESTAMP WITH TIME ZONE",
)
_WIDEST_PLAIN_DECIMAL = 18


@dataclass(frozen=True)
class Difference:
    row_count: int
    only_built: int = 0
    only_expected: int = 0
    samples: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Comparer:
    connection: duckdb.DuckDBPyConnection
    workers: Workers | None = None
    """Where files are digested, if not on `connection`."""
    known: dict[str, Digest] = field(default_factory=dict)
    """Digests of files that are sealed against change, by `digest_name`."""

    def compare(self, built: Rows, expected: Rows, schema: Schema, sample_count: int) -> Difference:
        [(row_count,)] = self.connection.execute(f"select count(*) from {parquet_scan(built.files)}").fetchall()
        if row_count > ROW_BY_ROW_UP_TO and self._digest(built, schema) == self._digest(expected, schema):
            return Difference(row_count)
        return Difference(row_count, *self._row_by_row(built, expected, schema, sample_count))

    def _digest(self, rows: Rows, schema: Schema) -> Digest:
        files = [*rows.files, *rows.removed]
        tasks = [(file, schema) for file in files if digest_name(file) not in self.known]
        found = (
            self.workers.map(_digest_alone, tasks)
            if self.workers
            else (_digest_file(self.connection, *t) for t in tasks)
        )
        self.known.update(zip((digest_name(file) for file, _ in tasks), found, strict=True))
        signed = [
            (self.known[digest_name(file)], 1 if index < len(rows.files) else -1) for index, file in enumerate(files)
        ]
        return sum(digest[0] * sign for digest, sign in signed), sum(digest[1] * sign for digest, sign in signed)

    def _row_by_row(
        self, built: Rows, expected: Rows, schema: Schema, sample_count: int
    ) -> tuple[int, int, list[dict[str, Any]]]:
        values = ", ".join(f"{identifier(name)} as value_{index}" for index, (name, _) in enumerate(schema))
        sides = ((built.files, 1), (built.removed, -1), (expected.files, -1), (expected.removed, 1))
        signed = " union all ".join(
            f"select {values}, {sign} as weight from {parquet_scan(files)}" for files, sign in sides if files
        )
        names = ", ".join(f"value_{index}" for index in range(len(schema)))
        shown = ", ".join(f"value_{index}::varchar" for index in range(len(schema)))
        rows = self.connection.execute(f"""
            with surplus as (select {names}, sum(weight) as surplus from ({signed}) group by all having sum(weight) <> 0)
            select surplus > 0, sum(abs(surplus)) over (partition by surplus > 0), {shown}
            from surplus
            qualify row_number() over (partition by surplus > 0 order by {names}) <= {sample_count}
            order by {names}""").fetchall()
        counts = {is_built: count for is_built, count, *_ in rows}
        samples = [
            {"only_in": "built" if is_built else "expected"}
            | {name: value for (name, _), value in zip(schema, row, strict=True)}
            for is_built, _, *row in rows
        ]
        return counts.get(True, 0), counts.get(False, 0), samples


def digest_name(file: Path) -> str:
    status = file.stat()
    return f"{file}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def schema_of(connection: duckdb.DuckDBPyConnection, file: Path) -> Schema:
    relation = connection.sql(f"from {parquet_scan([file])}")
    return tuple(zip(relation.columns, map(str, relation.types), strict=True))


def _digest_alone(task: tuple[Path, Schema]) -> Digest:
    with connect(threads=1) as connection:
        return _digest_file(connection, *task)


def _digest_file(connection: duckdb.DuckDBPyConnection, file: Path, schema: Schema) -> Digest:
    # The outer hash keeps a change in one column from cancelling, in the sum, the same change in another row.
    row = ", ".join(_hashable(identifier(name), kind) for name, kind in schema)
    query = f"select count(*), coalesce(sum(hash(hash({row}))), 0) from {parquet_scan([file])}"
    [(row_count, hash_sum)] = connection.execute(query).fetchall()
    return row_count, hash_sum


def _hashable(column: str, kind: str) -> str:
    """DuckDB hashes some values of lists, wide decimals and intervals alike, so those go as text."""
    is_plain_decimal = (
        kind.startswith("DECIMAL") and kind.endswith(")") and int(kind[8:].partition(",")[0]) <= _WIDEST_PLAIN_DECIMAL
    )
    return column if kind in _HASHED_AS_THEY_ARE or is_plain_decimal or kind == "DOUBLE" else f"{column}::varchar"
