"""Write the records that Debezium's PostgreSQL connector would, as dictionaries that a test can drop or alter.

Numbers are easy to predict. Transactions get the ids 1, 2, 3 as they begin. Commits and snapshots stand at 100, 200,
300, and the changes before them at 1, 2, then 101, 102. A commit's time is START plus its position in seconds.
"""

import json
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

START = datetime(2024, 1, 1, tzinfo=UTC)
UNAVAILABLE = "__debezium_unavailable_value"


class Change(NamedTuple):
    op: str
    table: str
    before: dict | None = None
    after: dict | None = None


def insert(table, /, **row):
    return Change("c", table, after=row)


def update(table, /, **row):
    return Change("u", table, after=row)


def delete(table, /, **key):
    return Change("d", table, before=key)


def truncate(table):
    return Change("t", table)


def key_change(table, old_key, new_row):
    """A list of changes shares one position, as these halves or the rows of a COPY do."""
    return [delete(table, **old_key), insert(table, **new_row)]


def milliseconds_at(position):
    return (int(START.timestamp()) + position) * 1000


class Log:
    """`schemas` maps a table to its columns, and may change between commits. Such a table's events embed a schema.

    A column is a Connect type ("int32", or "int32!" to forbid null) or a whole Connect field without its name.
    """

    def __init__(self, schemas=None, *, tombstones=False, name="shop"):
        self.schemas = dict(schemas or {})
        self.tombstones = tombstones
        self.name = name
        self.position = 0
        self.last_id = 0
        self.last_commit = None

    def commit(self, *changes):
        """One transaction: BEGIN, an event for each change, END."""
        return self.begin().write(*changes).commit()

    def begin(self, transaction_id=None):
        """A transaction that others may overtake."""
        self.last_id += 1
        return Transaction(self, transaction_id or self.last_id)

    def snapshot(self, tables):
        """The rows of `tables` (name -> rows), with their marks. The connector then knows no earlier commit."""
        position = self.next_hundred()
        self.last_commit = None
        marked = []
        for table, rows in tables.items():
            marks = ["true"] * len(rows)
            if rows:
                marks[0] = "first_in_data_collection"
                marks[-1] = "last_in_data_collection"
            marked += [[table, row, mark] for row, mark in zip(rows, marks, strict=True)]
        if marked:
            marked[0][2] = "first"
            marked[-1][2] = "last"
        return [self.event(Change("r", t, after=row), position, position, snapshot=mark) for t, row, mark in marked]

    def next_hundred(self):
        self.position = (self.position // 100 + 1) * 100
        return self.position

    def event(self, change, position, commit, *, transaction=None, snapshot="false", schema=None):
        link = None if self.last_commit is None else str(self.last_commit)
        source = {
            "connector": "postgresql",
            "name": self.name,
            "ts_ms": milliseconds_at(commit),
            "snapshot": snapshot,
            "db": "shop",
            "sequence": json.dumps([link, str(position)]),
            "schema": "public",
            "table": change.table,
            "txId": int(transaction["id"].partition(":")[0]) if transaction else None,
            "lsn": position,
        }
        payload = {"before": change.before, "after": change.after, "source": source, "transaction": transaction}
        payload |= {"op": change.op, "ts_ms": source["ts_ms"] + 5}
        columns = schema or self.schemas.get(change.table)
        return {"schema": _envelope(change.table, columns), "payload": payload} if columns else payload


class Transaction:
    def __init__(self, log, transaction_id):
        self.log = log
        self.id = transaction_id
        self.written = []

    def write(self, *changes):
        for group in changes:
            self.log.position += 1
            for change in [group] if isinstance(group, Change) else group:
                self.written.append((change, self.log.position, self.log.schemas.get(change.table)))
        return self

    def commit(self):
        """Its records. As in PostgreSQL, none is sent before the commit."""
        first = self.written[0][1] if self.written else self.log.position + 1
        commit = self.log.next_hundred()
        counts = Counter()
        records = [self._marker("BEGIN", first, commit, None, None)]
        for change, position, schema in self.written:
            counts[change.table] += 1
            block = {
                "id": f"{self.id}:{position}",
                "total_order": counts.total(),
                "data_collection_order": counts[change.table],
            }
            records.append(self.log.event(change, position, commit, transaction=block, schema=schema))
            if change.op == "d" and self.log.tombstones:
                records.append(None)
        by_table = [{"data_collection": f"public.{table}", "event_count": n} for table, n in counts.items()]
        self.log.last_commit = commit
        return [*records, self._marker("END", commit, commit, counts.total(), by_table)]

    def _marker(self, status, position, commit, total, by_table):
        counts = {"event_count": total, "data_collections": by_table}
        return {"status": status, "id": f"{self.id}:{position}", **counts, "ts_ms": milliseconds_at(commit)}


def _envelope(table, columns):
    fields = [_field(name, kind) for name, kind in columns.items()]
    row = {"type": "struct", "fields": fields, "optional": True, "name": f"shop.public.{table}.Value"}
    images = [row | {"field": "before"}, row | {"field": "after"}]
    return {"type": "struct", "fields": images, "optional": False, "name": f"shop.public.{table}.Envelope"}


def _field(name, kind):
    if isinstance(kind, str):
        kind = {"type": kind.rstrip("!"), "optional": not kind.endswith("!")}
    return {"optional": True, **kind, "field": name}
