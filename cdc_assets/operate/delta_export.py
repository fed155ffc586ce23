"""Tables as Delta Lake tables. Each export is a new version of the same table, so readers always have one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from cdc_assets.contract.errors import CdcError, UsageError
from cdc_assets.contract.sql import identifier

_DELTA_STAND_INS = {
    "TIME": "VARCHAR",
    "TIMESTAMP_NS": "VARCHAR",
    "UTINYINT": "SMALLINT",
    "USMALLINT": "INTEGER",
    "UINTEGER": "BIGINT",
    "UBIGINT": "DECIMAL(20,0)",
}
"""For the types that Delta lacks. Each holds every value exactly."""


@contextmanager
def delta_tables_replaced(tables: dict[Path, duckdb.DuckDBPyRelation]) -> Iterator[None]:
    """Overwrite every table, and put all back as they were if one of them, or the block, fails."""
    if not tables:
        yield
        return
    try:
        from deltalake import DeltaTable, write_deltalake
    except ImportError:
        raise UsageError("The format `delta` needs deltalake.", "Install cdc-assets with the extra `delta`.") from None

    replaced: dict[Path, int | None] = {}
    try:
        for folder, relation in tables.items():
            is_new = not folder.exists()
            try:
                version = None if is_new else DeltaTable(folder).version()
                if is_new:
                    replaced[folder] = None
                write_deltalake(
                    folder, _in_delta_types(relation).to_arrow_reader(), mode="overwrite", schema_mode="overwrite"
                )
            except Exception as error:  # deltalake raises plain exceptions as well as its own
                raise CdcError(
                    f"Cannot write the Delta table {folder}: {error}", "An earlier export is unchanged."
                ) from None
            replaced[folder] = version
        yield
    except BaseException:
        for folder, version in replaced.items():
            if version is None:
                shutil.rmtree(folder, ignore_errors=True)
            else:
                DeltaTable(folder).restore(version)
        raise


def _in_delta_types(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    columns = []
    for name, kind in zip(map(identifier, relation.columns), map(str, relation.types), strict=True):
        element = kind.removesuffix("[]")
        columns.append(f"{name}::{kind.replace(element, _DELTA_STAND_INS.get(element, element))} as {name}")
    return relation.project(", ".join(columns))
