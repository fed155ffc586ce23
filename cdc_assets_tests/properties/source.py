"""A simulated database. It writes its log in the scenarios' notation, and remembers its rows after every commit."""

import copy
from dataclasses import dataclass, field

TABLES = ("a", "b", "c")
_KEYS = range(1, 7)


@dataclass
class Line:
    """A line of the log. `heading` and each of `items` are lists of words, so that a fault can add a flag."""

    heading: list
    items: list = field(default_factory=list)

    @property
    def is_commit(self):
        return self.heading[0].isdigit() and "snapshot" not in self.heading

    def __str__(self):
        return f"{' '.join(self.heading)}: {'; '.join(' '.join(item) for item in self.items)}"


class Source:
    """A `steady` source takes no second snapshot, and neither alters nor truncates a table: those cost a rebuild."""

    def __init__(self, random, producer, steady=False, reuses_ids=False):
        self.random = random
        self.producer = producer
        self.lines = []
        self.rows = {table: {} for table in (*TABLES, "other")}
        self.columns = {table: ["v", "big"] for table in self.rows}
        self.states = {0: copy.deepcopy(self.rows)}
        """Position of a commit or snapshot -> table -> key -> row."""
        self._position = 0
        self._values = 0
        self._is_steady = steady
        self._reuses_ids = reuses_ids
        self._is_mysql = producer.startswith("mysql")
        self._has_schemas = producer != "wal2json" and random.random() < 0.5
        self._takes_snapshots = producer != "wal2json"
        self.begins = "snapshot" if self._takes_snapshots and random.random() < 0.6 else "empty"
        self._live()

    @property
    def log(self):
        return "".join(f"{line}\n" for line in self.lines)

    def at(self, position):
        """The tables once the transaction or snapshot at `position`, which may be one of its events', is done."""
        return self.states[min(known for known in self.states if known >= position)]

    def _live(self):
        for table in self.rows:
            self._describe(table)
        if self.begins == "snapshot":
            for table, rows in self.rows.items():
                for key in self.random.sample(_KEYS, self.random.randint(2 if table == "a" else 0, 4)):
                    rows[key] = self._new_row(table)
            self._snapshot()
        for _ in range(self.random.randint(6, 16)):
            chance = 1 if self._is_steady else self.random.random()
            if chance < 0.08 and self._takes_snapshots and all(self.rows[table] for table in TABLES):
                self._snapshot()
            elif chance < 0.2:
                self._alter(self.random.choice(TABLES))
            else:
                self._commit()

    def _finish(self, heading, items):
        self._position += 100
        self.lines.append(Line([str(self._position), *heading], items))
        self.states[self._position] = copy.deepcopy(self.rows)

    def _snapshot(self):
        items = [[table, *_cells(key, row)] for table, rows in self.rows.items() for key, row in rows.items()]
        self._finish(["snapshot"], items)

    def _describe(self, table):
        if self._has_schemas:
            self.lines.append(Line(["schema", table], [["id=int32!", *(f"{c}=string" for c in self.columns[table])]]))

    def _alter(self, table):
        if len(self.columns[table]) > 2 and self.random.random() < 0.5:
            self.columns[table].remove(self.random.choice([name for name in self.columns[table] if name != "big"]))
        else:
            self.columns[table].append(self._new_value())
        for key, row in self.rows[table].items():
            self.rows[table][key] = {column: row.get(column) for column in self.columns[table]}
        self._describe(table)

    def _commit(self):
        if self._is_mysql and not self._is_steady and self.random.random() < 0.06:
            self._finish(["+alone"], self._truncate(self.random.choice(TABLES)))
            return
        count = self.random.choice([1, 1, 2, 3, 5] if self._is_mysql else [0, 1, 1, 2, 3, 5])
        statements = [self._statement(self.random.choice(list(self.rows))) for _ in range(count)]
        if self._position and not self._is_mysql and self.random.random() < 0.3:
            # The transaction was overtaken: its first changes lie below the commit or snapshot before it.
            overtaken = self.random.randint(0, count)
            for number, statement in enumerate(statements):
                statement[0].append(f"+at={self._position + number + (-40 if number < overtaken else 1)}")
        reused = [f"+id={self._position // 100 % 3 + 1}"] if self._reuses_ids and self.producer == "postgres" else []
        self._finish(reused, [item for statement in statements for item in statement])

    def _statement(self, table):
        """Events that share one position."""
        rows = self.rows[table]
        free = self.random.sample([key for key in _KEYS if key not in rows], len(_KEYS) - len(rows))
        kinds = ["insert"] * 3 * bool(free) + ["update", "update", "update", "delete"] * bool(rows)
        kind = self.random.choice(kinds + ["move"] * bool(rows and free))
        if not self._is_mysql and not self._is_steady and self.random.random() < 0.04:
            return self._truncate(table)
        if kind == "insert":
            keys = free[: self.random.choice([1, 1, 3])]
            rows |= {key: self._new_row(table) for key in keys}
            return [["insert", table, *_cells(key, rows[key]), *["+same"] * (key != keys[0])] for key in keys]
        key = self.random.choice(list(rows))
        old = rows.pop(key)
        if kind == "delete":
            return [["delete", table, str(key)]]
        new_key, row = key if kind == "update" else free[0], self._new_row(table)
        is_unchanged = old["big"] is not None and not self._is_mysql and self.random.random() < 0.6
        rows[new_key] = row | {"big": old["big"]} if is_unchanged else row
        cells = _cells(new_key, row | {"big": "?"} if is_unchanged else row)
        if kind == "update" or self.producer == "wal2json":
            return [["update", table, *cells, f"+from={key}"]]
        return [["delete", table, str(key)], ["insert", table, *cells, "+same"]]

    def _truncate(self, table):
        self.rows[table].clear()
        return [["truncate", table]]

    def _new_row(self, table):
        return {column: None if self.random.random() < 0.15 else self._new_value() for column in self.columns[table]}

    def _new_value(self):
        self._values += 1
        return f"x{self._values}"


def _cells(key, row):
    return [str(key), *(f"{column}={'null' if value is None else value}" for column, value in row.items())]
