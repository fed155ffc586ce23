"""SQL for the user to run in Snowflake, so that streams arrive as files of the `snowflake` format. Nothing connects."""

import re
from dataclasses import dataclass

from cdc_assets.contract.errors import RulesError, UsageError
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.sql import identifier

_PLAIN = re.compile(r"[A-Z_][A-Z0-9_$]*|[a-z_][a-z0-9_$]*")
_FOLDER = re.compile(r"[\w$ -]+\.[\w$ -]+")
_ZONED = re.compile(r"timestamptz|timestamp with time zone|zonedtimestamp", re.IGNORECASE)
_ZONED_TEXT = 'YYYY-MM-DD"T"HH24:MI:SS.FF6TZH:TZM'


@dataclass(frozen=True)
class SnowflakeAccount:
    database: str
    warehouse: str
    role: str = "CDC_UNLOADER"
    schema: str = "CDC"
    """Holds the streams and the stage."""
    external_stage: str | None = None
    """An existing stage in that schema. Without one, an internal stage is made and its files are fetched."""


def setup_sql(rules: Rules, account: SnowflakeAccount) -> str:
    """Run once, by an administrator: the streams, the stage, and a role that can do nothing but unload them."""
    database, role, home, stage = _name(account.database), _name(account.role), _home(account), _stage(account)
    tables = _tables(rules, account)
    lines = [
        "-- Run once, with a role that owns the tables and can create roles and grant privileges.",
        f"CREATE ROLE IF NOT EXISTS {role};",
        f"CREATE SCHEMA IF NOT EXISTS {home};",
        *([] if account.external_stage else [f"CREATE STAGE IF NOT EXISTS {stage};"]),
        f"GRANT USAGE ON WAREHOUSE {_name(account.warehouse)} TO ROLE {role};",
        f"GRANT USAGE ON DATABASE {database} TO ROLE {role};",
        *(f"GRANT USAGE ON SCHEMA {s} TO ROLE {role};" for s in dict.fromkeys([home, *(t.schema for t in tables)])),
        f"GRANT {'USAGE' if account.external_stage else 'READ, WRITE'} ON STAGE {stage} TO ROLE {role};",
    ]
    for table in tables:
        lines += [
            "",
            f"CREATE STREAM IF NOT EXISTS {table.stream} ON TABLE {table.name} SHOW_INITIAL_ROWS = TRUE;",
            f"GRANT SELECT ON TABLE {table.name} TO ROLE {role};",
            f"GRANT SELECT ON STREAM {table.stream} TO ROLE {role};",
        ]
    return "\n".join([*lines, "", "-- Then grant the role to the user that runs the unload."])


def unload_sql(rules: Rules, account: SnowflakeAccount) -> str:
    """Run for each batch. One transaction cuts every stream at the same moment."""
    tables, stage = _tables(rules, account), _stage(account)
    lines = [
        "-- Run for each batch, never two at once. It advances the streams, so keep every file that it writes.",
        f"USE ROLE {_name(account.role)};",
        f"USE WAREHOUSE {_name(account.warehouse)};",
        "SET cdc_batch = (SELECT DATE_PART(EPOCH_MILLISECOND, CURRENT_TIMESTAMP()));",
        "BEGIN;",
    ]
    for table in tables:
        lines += [
            f"COPY INTO {_text(f'@{stage}/{table.folder}/')}",
            f"FROM (SELECT {table.columns}, $cdc_batch AS CDC_BATCH, COUNT(*) OVER () AS CDC_BATCH_ROWS",
            f"      FROM {table.stream})",
            "FILE_FORMAT = (TYPE = PARQUET) HEADER = TRUE INCLUDE_QUERY_ID = TRUE;",
        ]
    lines.append("COMMIT;")
    if not account.external_stage:
        lines.append("\n-- Run from the export folder, which needs a subfolder for each table.")
        lines += [f"GET {_text(f'@{stage}/{t.folder}/')} {_text(f'file://./{t.folder}/')};" for t in tables]
    return "\n".join(lines)


@dataclass(frozen=True)
class _Table:
    folder: str
    schema: str
    name: str
    stream: str
    columns: str


def _tables(rules: Rules, account: SnowflakeAccount) -> list[_Table]:
    if rules.source.format != "snowflake":
        raise UsageError(f"The export's format is {rules.source.format}.", "Set `export.format: snowflake`.")
    tables = []
    for name, table in rules.tables.items():
        if not _FOLDER.fullmatch(name):
            raise RulesError(
                f"The table '{name}' cannot name a folder of the stage.",
                "Name it <schema>.<table>, in letters, digits, spaces and `_$-`, or write its unload yourself.",
            )
        schema, bare = name.split(".")
        # Snowflake refuses to unload a zoned timestamp to Parquet.
        zoned = [_name(column) for column, kind in table.columns.items() if _ZONED.fullmatch(kind)]
        as_text = ", ".join(f"TO_VARCHAR({column}, {_text(_ZONED_TEXT)}) AS {column}" for column in zoned)
        in_database = f"{_name(account.database)}.{_name(schema)}"
        stream = f"{_home(account)}.{_name(f'{schema}__{bare}')}"
        columns = f"* REPLACE ({as_text})" if zoned else "*"
        tables.append(_Table(name, in_database, f"{in_database}.{_name(bare)}", stream, columns))
    return tables


def _home(account: SnowflakeAccount) -> str:
    return f"{_name(account.database)}.{_name(account.schema)}"


def _stage(account: SnowflakeAccount) -> str:
    return f"{_home(account)}.{_name(account.external_stage or 'UNLOADS')}"


def _name(name: str) -> str:
    """Always quoted, since it may be a keyword. A plain name in one letter case is read as Snowflake reads it."""
    return identifier(name.upper() if _PLAIN.fullmatch(name) else name)


def _text(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
