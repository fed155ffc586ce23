"""Hand a release on as Parquet, CSV, a DuckDB file or Delta tables, with its table state beside the data."""

import json
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import duckdb

from cdc_assets.contract.disk import sync
from cdc_assets.contract.errors import CdcError, UsageError
from cdc_assets.contract.sql import identifier, literal, parquet_scan
from cdc_assets.operate.csv_export import write_csv
from cdc_assets.operate.delta_export import delta_tables_replaced
from cdc_assets.release.database import connect
from cdc_assets.release.reader import Release

ExportFormat = Literal["parquet", "csv", "spreadsheet", "duckdb", "delta"]
RECEIPT = "_export.json"
DATABASE_FILE = "release.duckdb"
_UNSAFE_IN_A_NAME = re.compile(r'^[._]|[\x00-\x1f/\\:*?"<>|%#~]')


def export_release(release: Release, to: Path, format: str = "parquet") -> list[Path]:
    """Returns what it wrote. If it fails, an earlier export in `to` is left as it was."""
    if format not in get_args(ExportFormat):
        raise UsageError(f"There is no format '{format}'.", f"Choose from {', '.join(get_args(ExportFormat))}.")
    staging = to / f".staging-{uuid.uuid4().hex[:8]}"
    try:
        staging.mkdir(parents=True)
        with connect(temp_directory=str(staging / ".spill")) as connection:
            relations = {name: connection.sql(f"from {parquet_scan(files)}") for name, files in _contents(release)}
            written = _stage(release, relations, staging, format)
            (staging / RECEIPT).write_text(json.dumps(_receipt(release, relations, format, written), indent=1))
            with delta_tables_replaced({to / _file_name(n): r for n, r in relations.items() if format == "delta"}):
                _move_into_place(staging, to)
    except (OSError, duckdb.IOException) as error:
        raise CdcError(f"Cannot export to {to}: {error}", "An earlier export there is unchanged.") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return [to / name for name in written]


def _contents(release: Release) -> Iterator[tuple[str, list[Path]]]:
    files = partial(release.intact_files, thorough=True)
    yield from ((name, files("tables", name)) for name in release.table_names)
    yield from ((f"{name}__history", files("history", name)) for name in release.manifest["history"])
    for name in ("table_state", "problems"):
        yield f"cdc.{name}" if name in release.table_names else name, files("reports", name)


def _file_name(table: str) -> str:
    """Escaped with a tilde, since readers that take paths for URLs would undo a percent sign."""
    return _UNSAFE_IN_A_NAME.sub(lambda match: f"~{ord(match[0]):02X}", table)


def _stage(release: Release, relations: dict[str, duckdb.DuckDBPyRelation], staging: Path, format: str) -> list[str]:
    if format == "delta":
        return list(map(_file_name, relations))
    if format == "duckdb":
        _write_database(release, staging / DATABASE_FILE)
        return [DATABASE_FILE]
    names = [f"{_file_name(name)}.{'parquet' if format == 'parquet' else 'csv'}" for name in relations]
    for name, relation in zip(names, relations.values(), strict=True):
        if format == "parquet":
            relation.write_parquet(str(staging / name), compression="zstd")
        else:
            write_csv(relation, staging / name, for_spreadsheets=format == "spreadsheet")
    return names


def _write_database(release: Release, file: Path) -> None:
    with connect() as connection:
        connection.execute(f"attach {literal(str(file))} as cdc_export")
        for (schema, table), entry in release.view_names().items():
            target = f"cdc_export.{identifier(schema)}"
            connection.execute(f"create schema if not exists {target}")
            files = release.intact_files(*entry, thorough=True)
            connection.execute(f"create table {target}.{identifier(table)} as from {parquet_scan(files)}")


def _receipt(release: Release, relations: dict[str, duckdb.DuckDBPyRelation], format: str, files: list[str]) -> object:
    as_of = release.manifest.get("as_of")
    columns = {name: dict(zip(each.columns, map(str, each.types), strict=True)) for name, each in relations.items()}
    return {
        "release": None if as_of else release.id,
        "as_of": as_of,
        "format": format,
        "files": files,
        "columns": columns,
    }


def _move_into_place(staging: Path, to: Path) -> None:
    """All of the new files or none. Those of the earlier export that are not written again are removed."""
    fresh = sorted((file for file in staging.iterdir() if file.is_file()), key=lambda file: file.name == RECEIPT)
    outdated = {file.name for file in fresh} | _earlier_files(to)
    aside = staging / ".earlier"
    aside.mkdir()
    with _undone_on_failure() as move:
        for file in fresh:
            sync(file)
        for name in outdated:
            if (to / name).is_file():
                move(to / name, aside / name)
        for file in fresh:
            move(file, to / file.name)
        sync(to)


def _earlier_files(to: Path) -> set[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return {Path(name).name for name in json.loads((to / RECEIPT).read_text())["files"]}
    return set()


@contextmanager
def _undone_on_failure() -> Iterator[Callable[[Path, Path], None]]:
    moves: list[tuple[Path, Path]] = []
    try:
        yield lambda source, target: moves.append((source, source.rename(target)))
    except BaseException:
        for source, target in reversed(moves):
            target.rename(source)
        raise
