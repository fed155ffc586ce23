"""The Trino script of one union, for a scheduler to run without this package. It is safe to repeat from the top."""

from dataclasses import replace

import sqlglot
from sqlglot import exp

from cdc_assets.contract.errors import UsageError
from cdc_assets.contract.sql import identifier
from cdc_assets.hist_union.dialects import TrinoDialect
from cdc_assets.hist_union.digdag import LOG_SCHEMA, escaped
from cdc_assets.hist_union.layout import Layout
from cdc_assets.hist_union.statements import Statements
from cdc_assets.hist_union.watermarks import LOG_TABLE, create_log

_HEADER = "-- Written by cdc-assets hist-union generate. Generate it again when the columns of a source change.\n"
_LOG = f"{LOG_SCHEMA}.{identifier(LOG_TABLE)}"
_LOG_STAND_IN = "\0"  # no name holds it, so the log's template can go in after the names are escaped

_Type = exp.DataType.Type
_TRINO_FOR_DUCKDB = {
    _Type.UTINYINT: "smallint",
    _Type.USMALLINT: "integer",
    _Type.UINT: "bigint",
    _Type.UBIGINT: "decimal(20,0)",
    _Type.INT128: "decimal(38,0)",
    _Type.UINT128: "decimal(38,0)",
    _Type.ENUM: "varchar",
    _Type.INTERVAL: "interval day to second",
    _Type.TIME: "time(6)",
    _Type.TIMESTAMP_S: "timestamp(0)",
    _Type.TIMESTAMP_MS: "timestamp(3)",
    _Type.TIMESTAMPNTZ: "timestamp(6)",
    _Type.TIMESTAMP_NS: "timestamp(9)",
    _Type.TIMESTAMPTZ: "timestamp(6) with time zone",
}


class ScriptDialect(TrinoDialect):
    """Trino's SQL, for types that were read from Trino or from DuckDB."""

    def __init__(self, from_duckdb: bool) -> None:
        self._from_duckdb = from_duckdb

    def spell(self, column_type: str) -> str:
        if not self._from_duckdb and "row(" not in column_type:
            return column_type
        try:
            parsed = exp.DataType.build(column_type, dialect="duckdb" if self._from_duckdb else "trino")
        except sqlglot.errors.SqlglotError:
            raise UsageError(f"The type {column_type} cannot be written in Trino's SQL.") from None
        return (parsed.transform(_as_trino) if self._from_duckdb else parsed).sql("trino")


def _as_trino(node: exp.Expr) -> exp.Expr:
    if not isinstance(node, exp.DataType):
        return node
    node.set("values", None)  # Trino's arrays have no fixed length
    return exp.DataType.build(_TRINO_FOR_DUCKDB[node.this], dialect="trino") if node.this in _TRINO_FOR_DUCKDB else node


def log_script() -> str:
    return _joined(create_log(LOG_SCHEMA, _LOG))


def union_script(layout: Layout, dialect: ScriptDialect) -> str:
    with_target = replace(layout, schemas={**layout.schemas, layout.names.target: layout.columns})
    union = Statements(dialect, with_target, layout.columns)
    statements = union.create_missing_source()
    if layout.is_full_load:
        statements += [f"drop table if exists {union.draft}", *union.replace_target(union.source_rows())]
    else:
        statements.append(union.render("script_create"))
        statements += map(union.add_column, layout.new_columns if layout.target_columns else [])
        statements.append(union.render("script_append"))
    statements.append(union.render("script_log", log=_LOG_STAND_IN))
    return _HEADER + log_script() + "\n" + escaped(_joined(statements)).replace(_LOG_STAND_IN, _LOG)


def _joined(statements: list[str]) -> str:
    return "\n".join(f"{statement};\n" for statement in statements)
