"""Take the columns out of a pinned table's file, as they are spelled there. `pinned.py` gives them their types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from cdc_assets.contract.errors import UsageError
from cdc_assets.contract.export_rules import Limits
from cdc_assets.contract.layouts import CsvOptions
from cdc_assets.contract.sql import identifier, parquet_scan
from cdc_assets.formats.containers.csv_rows import TITLE_LINES, Dialect, misfit, respell_names
from cdc_assets.formats.containers.json_stream import split_json
from cdc_assets.formats.containers.records import Unreadable
from cdc_assets.formats.containers.text import as_utf8, skip
from cdc_assets.formats.containers.unpacking import chunks_of
from cdc_assets.formats.types.plain import parse_json


@dataclass(frozen=True)
class PinnedColumns:
    path: Path
    lines: Sequence[int]
    columns: dict[str, Any]
    """A list of JSON values, or an Arrow array that has its type already."""
    unit: str = "line"

    def place(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"


def read_json(path: Path, types: dict[str, str]) -> PinnedColumns:
    with path.open("rb") as file:
        numbered = [
            (line, _json_row(item, f"{path}, line {line}"))
            for records in split_json(*as_utf8(chunks_of(file)), Limits())
            for line, item in zip(records.lines, records.items, strict=True)
        ]
    members = list(dict.fromkeys(name for _, row in numbered for name in row)) if numbered else list(types)
    names = zip(respell_names(members, types), members, strict=True)
    columns = {name: [row.get(member) for _, row in numbered] for name, member in names}
    return PinnedColumns(path, [line for line, _ in numbered], columns)


def _json_row(item: bytes | Unreadable, place: str) -> dict[str, Any]:
    if isinstance(item, Unreadable):
        raise UsageError(f"{place}: {item.cause}.", "Write one JSON object for each row, as UTF-8.")
    try:
        row = parse_json(item)
    except msgspec.DecodeError:
        row = None
    if type(row) is not dict:
        raise UsageError(f"{place}: it is not a JSON object.", "Write one JSON object for each row.")
    return row


def read_csv(path: Path, types: dict[str, str]) -> PinnedColumns:
    with path.open("rb") as file:
        head, text = as_utf8(chunks_of(file))
        lines = head.split(b"\n", TITLE_LINES)[:TITLE_LINES]
        dialect, index = _find_header(path, lines, types)
        body = skip(text, sum(map(len, lines[: index + 1])) + index + 1)
        header = dialect.names(lines[index])
        numbered = list(_csv_rows(path, dialect, header, dialect.rows(body, Limits(), index + 2)))
    names = respell_names(header, types)
    if doubled := [name for name in names if name and names.count(name) > 1]:
        raise UsageError(f"{path}, line {index + 1}: the header names the column {doubled[0]!r} twice.")
    columns = {name: [row[column] for _, row in numbered] for column, name in enumerate(names) if name}
    return PinnedColumns(path, [line for line, _ in numbered], columns)


def _find_header(path: Path, lines: list[bytes], types: dict[str, str]) -> tuple[Dialect, int]:
    known = {name.lower() for name in types}
    places = [(dialect, index) for dialect in Dialect.candidates(CsvOptions()) for index in range(len(lines))]
    scores = [len(known & {name.lower() for name in dialect.names(lines[index])}) for dialect, index in places]
    if not max(scores):
        raise UsageError(
            f"{path} has no header: none of its first {TITLE_LINES} lines names a column of the table.",
            f"Save it as UTF-8, and start it with a line such as {','.join(types)}.",
        )
    dialect, index = places[scores.index(max(scores))]
    return dialect.under(lines[index]), index


def _csv_rows(
    path: Path, dialect: Dialect, header: list[str], rows: Iterator[tuple[int, bytes | Unreadable]]
) -> Iterator[tuple[int, list[str | None]]]:
    for line, text in rows:
        if isinstance(text, Unreadable):
            raise UsageError(f"{path}, line {line}: {text.cause}.", "Put the field in quotes, and double those in it.")
        if dialect.is_empty(text):
            continue
        if (row := dialect.fields(text)) is None:
            raise UsageError(f"{path}, line {line}: the text is not UTF-8.", "Save the file as UTF-8.")
        if cause := misfit(row, header):
            raise UsageError(f"{path}, line {line}: {cause}.", "Put a field that holds the separator in quotes.")
        yield line, row


def read_parquet(path: Path, types: dict[str, str], database: duckdb.DuckDBPyConnection) -> PinnedColumns:
    """A column of another type than the table's goes through its text, since DuckDB's own casts round."""
    try:
        rows = database.sql(f"select * from {parquet_scan([path])}")
        names = respell_names(rows.columns, types)
        stored = [str(kind).replace(" WITH TIME ZONE", "TZ") for kind in rows.types]
        as_is = [types.get(name) == kind for name, kind in zip(names, stored, strict=True)]
        selected = [
            f"{identifier(column) if keep else _text_sql(identifier(column), kind)} as {identifier(name)}"
            for column, name, kind, keep in zip(rows.columns, names, stored, as_is, strict=True)
        ]
        table = rows.project(", ".join(selected)).to_arrow_table()
    except duckdb.Error:
        raise UsageError(f"{path} is not a Parquet file that can be read.", "Write it again.") from None
    columns = {name: table[name] if keep else table[name].to_pylist() for name, keep in zip(names, as_is, strict=True)}
    return PinnedColumns(path, range(1, table.num_rows + 1), columns, "row")


def _text_sql(column: str, kind: str) -> str:
    if kind == "BLOB":
        return f"lower(hex({column}))"
    return f"cast(to_json(cast({column} as VARCHAR[])) as VARCHAR)" if kind.endswith("[]") else f"{column}::VARCHAR"
