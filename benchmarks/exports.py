"""Seeded Debezium PostgreSQL exports of any size and of several shapes, each with the source's true final rows."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.json import encode

UNAVAILABLE = "__debezium_unavailable_value"
BATCH_EVENTS = 10_000
_BASE_COLUMNS = {
    "id": "BIGINT",
    "owner_id": "BIGINT",
    "title": "VARCHAR",
    "state": "VARCHAR",
    "price": "DECIMAL(18,2)",
    "is_open": "BOOLEAN",
    "body": "VARCHAR",
    "revision": "BIGINT",
}
_CONNECT_TYPES = {"BIGINT": "int64", "BOOLEAN": "boolean"}

Row = dict[str, Any]
Change = tuple[str, str, Row | None, Row | None]
"""The table, the operation, and the rows before and after."""


@dataclass(frozen=True)
class Shape:
    """By default: 15% snapshot rows, 2% of lines sent twice, and a fifth of updates with an unavailable column."""

    tables: int = 4
    extra_columns: int = 0
    embeds_schemas: bool = False
    largest_transaction: int = 9
    is_one_transaction: bool = False
    has_hot_key: bool = False
    events_per_file: int = 25_000
    skipped_chain: int = 0
    """This many transactions are skipped, each because it needs a row that the one before it inserts."""

    @property
    def columns(self) -> dict[str, str]:
        return _BASE_COLUMNS | {f"extra_{number}": "BIGINT" for number in range(self.extra_columns)}

    @property
    def table_names(self) -> list[str]:
        return [f"table_{number}" for number in range(self.tables)]


class Database:
    def __init__(self, shape: Shape) -> None:
        self.shape, self.random = shape, Random(1)
        self.names = shape.table_names
        self.rows: dict[str, dict[int, Row]] = {name: {} for name in self.names}
        self.keys: dict[str, list[int]] = {name: [] for name in self.names}
        self.last_key, self.lsn, self.transaction_id = 0, 20_000_000, 700
        self.last_commit: str | None = None
        fields = [
            {"type": _CONNECT_TYPES.get(kind, "string"), "optional": True, "field": name}
            for name, kind in shape.columns.items()
        ]
        images = [{"type": "struct", "fields": fields, "optional": True, "field": name} for name in ("before", "after")]
        self.schema = encode({"type": "struct", "fields": images, "optional": False, "name": "shop.Envelope"})

    def log(self, changes: int, snapshot_rows: int = 0) -> Iterator[tuple[bytes, bool]]:
        """Each line, and whether it is an event."""
        for number in range(1, snapshot_rows + 1):
            table = self.random.choice(self.names)
            yield (
                self._event(table, "r", None, self._insert(table), "last" if number == snapshot_rows else "true"),
                True,
            )
        for link in range(1, self.shape.skipped_chain + 1 if snapshot_rows else 0):
            table = self.names[0]
            yield from self.transaction(
                [(table, "u", None, self._row(-link)), (table, "c", None, self._row(-link - 1))]
            )
        while changes:
            size = changes if self.shape.is_one_transaction else self.random.randint(1, self.shape.largest_transaction)
            yield from self.transaction(self._random_changes(min(size, changes)))
            changes -= min(size, changes)

    def _random_changes(self, count: int) -> Iterator[Change]:
        for _ in range(count):
            table = self.names[0] if self.shape.has_hot_key else self.random.choice(self.names)
            yield table, *self._change(table)

    def transaction(self, changes: Iterable[Change]) -> Iterator[tuple[bytes, bool]]:
        self.transaction_id += 1
        yield encode({"status": "BEGIN", "id": f"{self.transaction_id}:{self.lsn + 56}", "event_count": None}), False
        counts: Counter[str] = Counter()
        for order, (table, *change) in enumerate(changes, 1):
            self.lsn += 56
            counts[table] += 1
            block = {
                "id": f"{self.transaction_id}:{self.lsn}",
                "total_order": order,
                "data_collection_order": counts[table],
            }
            yield self._event(table, *change, "false", block), True
        self.lsn += 40
        self.last_commit = str(self.lsn)
        listed = [{"data_collection": f"public.{table}", "event_count": count} for table, count in counts.items()]
        end = {
            "status": "END",
            "id": f"{self.transaction_id}:{self.lsn}",
            "event_count": counts.total(),
            "data_collections": listed,
        }
        yield encode(end), False

    def _change(self, table: str) -> tuple[str, Row | None, Row | None]:
        keys, rows = self.keys[table], self.rows[table]
        draw = 1.0 if self.shape.has_hot_key else self.random.random()
        if draw < 0.18 or not keys:
            return "c", None, self._insert(table)
        index = 0 if self.shape.has_hot_key else self.random.randrange(len(keys))
        key = keys[index]
        if draw < 0.23:
            keys[index] = keys[-1]
            keys.pop()
            return "d", rows.pop(key), None
        before, rows[key] = rows[key], self._row(key)
        if self.random.random() < 0.2:
            rows[key]["title"] = before["title"]
            return "u", None, rows[key] | {"title": UNAVAILABLE}
        return "u", before, rows[key]

    def _insert(self, table: str) -> Row:
        self.last_key += 1
        self.keys[table].append(self.last_key)
        self.rows[table][self.last_key] = self._row(self.last_key)
        return self.rows[table][self.last_key]

    def _row(self, key: int) -> Row:
        bits = self.random.getrandbits
        state, body = ("draft", "open", "sold", "gone")[bits(2)], f"body {bits(64):x}" if bits(2) else None
        values = (
            key,
            bits(20),
            f"title {bits(32):x}",
            state,
            f"{bits(13)}.{bits(6):02}",
            bool(bits(1)),
            body,
            self.lsn,
        )
        return dict(zip(_BASE_COLUMNS, values, strict=True)) | {
            f"extra_{n}": bits(10) for n in range(self.shape.extra_columns)
        }

    def _event(
        self, table: str, op: str, before: Row | None, after: Row | None, snapshot: str, block: object = None
    ) -> bytes:
        at = 1_750_000_000_000 + self.transaction_id
        source = {
            "version": "3.6.3.Final",
            "connector": "postgresql",
            "name": "shop",
            "ts_ms": at,
            "snapshot": snapshot,
            "db": "shop",
        }
        source |= {"sequence": encode([self.last_commit, str(self.lsn)]).decode(), "schema": "public", "table": table}
        source |= {"txId": self.transaction_id, "lsn": self.lsn, "xmin": None}
        payload = encode(
            {"before": before, "after": after, "source": source, "transaction": block, "op": op, "ts_ms": at + 9}
        )
        return b'{"schema":%b,"payload":%b}' % (self.schema, payload) if self.shape.embeds_schemas else payload


def write_export(folder: Path, events: int, shape: Shape) -> None:
    """`export/` with its rules and `truth/`, and a later batch in `batch/` with `truth-after-batch/`."""
    database, snapshot_rows = Database(shape), events * 15 // 100
    write_files(folder / "export", database.log(events - snapshot_rows, snapshot_rows), shape.events_per_file)
    write_truth(folder / "truth", database)
    write_files(folder / "batch", database.log(BATCH_EVENTS), shape.events_per_file)
    write_truth(folder / "truth-after-batch", database)
    write_rules(folder, shape)


def write_truth(folder: Path, database: Database) -> None:
    folder.mkdir()
    for table, rows in database.rows.items():
        pq.write_table(pa.Table.from_pylist(list(rows.values())), folder / f"{table}.parquet")


def write_rules(folder: Path, shape: Shape) -> None:
    tables = {f"public.{table}": {"key": ["id"], "columns": shape.columns} for table in shape.table_names}
    export = {"location": "export", "format": "debezium", "begins": "snapshot", "decimals": "string"}
    rules = {"block": "skip_transaction"} if shape.skipped_chain else {}
    (folder / "cdc.yml").write_text(json.dumps({"export": export, "tables": tables, "rules": rules}))


def write_files(folder: Path, log: Iterator[tuple[bytes, bool]], events_per_file: int = Shape.events_per_file) -> None:
    folder.mkdir(parents=True)
    random, lines, event_count = Random(2), list[bytes](), 0

    def flush() -> list[bytes]:
        (folder / f"{folder.name}-{event_count:09}.jsonl").write_bytes(b"\n".join(lines) + b"\n")
        return random.sample(lines, len(lines) // 50)

    for line, is_event in log:
        if is_event and event_count and event_count % events_per_file == 0:
            lines = flush()
        lines.append(line)
        event_count += is_event
    flush()
