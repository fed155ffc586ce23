"""After any changes of table rules between batches of CSV files, the replay has the outcome of a full run.

The exports have no private columns, dumps or waivers.
"""

from random import Random

import pytest

from cdc_assets_tests.properties.cases import seeds
from cdc_assets_tests.replay.replayer import Replayer, facts, make_everything_small

NAMES = ["s.a", "s.b", "s.c"]
RUNS = 6


class Export:
    """Its subclasses give `settings`, `columns`, `new_file` and `move_a_file`."""

    def __init__(self, folder, random):
        self.random, self.position, self.delivered = random, 10, []
        self.tables = {name: {"key": ["id"]} for name in random.sample(NAMES, random.randint(1, 3))}
        self.headerless = {name for name in NAMES if random.random() < 0.25}
        self.files = {name: {"columns": self.columns} for name in sorted(self.headerless)}
        export = {"location": "export", "files": self.files, **self.settings()}
        self.replayer = Replayer(folder, {"export": export, "tables": self.tables, "rules": {"completeness": "waived"}})

    def deliver(self):
        """Sometimes an earlier file comes again, under its path or another."""
        random = self.random
        if self.delivered and random.random() < 0.2:
            path, lines = random.choice(self.delivered)
            path = path.replace(".csv", random.choice([".csv", "-1.csv"]))
        else:
            path, lines = self.new_file(random.choice(NAMES), len(self.delivered))
        self.delivered.append((path, lines))
        self.replayer.keep(path, "".join(",".join(map(str, line)) + "\n" for line in lines).encode())

    def with_header(self, name, columns, rows):
        if name in self.headerless and self.random.random() < 0.8:
            return rows
        if rows and self.random.random() < 0.02:
            rows[-1] = rows[-1][:-1]
        return [[each.upper() if self.random.random() < 0.15 else each for each in columns], *rows]

    def values(self):
        return [self.random.randint(1, 4), self.random.randint(0, 1)]

    def next_position(self):
        self.position += 1
        return self.position

    def change_a_rule(self):
        random, tables = self.random, self.tables
        name = random.choice(NAMES)
        table, draw = tables.get(name), random.random()
        if draw < 0.15:
            self.files.setdefault(name, {})["letter_case"] = random.choice([[], ["v"], ["V"], ["ID", "v"]])
        elif draw < 0.2:
            self.files.setdefault(name, {})["columns"] = random.choice([[], self.columns])
        elif draw < 0.27:
            self.move_a_file(name)
        elif table is None:
            for other in tables.values():
                other["from"] = [each for each in other.get("from", []) if each != name]
            tables[name] = {"key": ["id"]}
        elif draw < 0.5 and len(tables) > 1:
            del tables[name]
        elif draw < 0.65:
            table["key"] = random.choice([["id"], ["id"], ["ID"], ["id", "v"], []])
        elif draw < 0.8:
            table["columns"] = random.choice([{}, {"v": "INTEGER"}, {"V": "VARCHAR"}, {"id": "BIGINT"}])
        elif draw < 0.87:
            table["renamed_columns"] = random.choice([{}, {"at": "then"}, {"Id": "id"}])
        else:
            claimed = {each for other in tables.values() for each in other.get("from", [])} | set(tables)
            table["from"] = [name, *(each for each in NAMES if each not in claimed and random.random() < 0.7)]


class Dms(Export):
    columns = ("Op", "AR_H_CHANGE_SEQ", "at", "id", "v")

    def settings(self):
        random = self.random
        begins = random.choice(["overlapping_snapshot", "overlapping_snapshot", "snapshot"])
        boundary = {"boundary": "14"} if random.random() < 0.2 else {}
        return {"format": "dms", "begins": begins, "layout": random.choice([{}, {"time": "at"}]), **boundary}

    def new_file(self, name, number):
        random, folder, draw = self.random, name.replace(".", "/"), self.random.random()
        if draw < 0.5:
            times = [random.randint(5, self.position + 5) for _ in range(random.randint(0, 3))]
            start = random.choice([0, 1, 1])  # without `Op`, mostly
            rows = [["I", "NULL", time * 10_000, *self.values()][start:] for time in times]
            path = f"{folder}/{random.choice(['', '', 'p1/', 'p2/'])}LOAD{number}.csv"
            return path, self.with_header(name, self.columns[start:], rows)
        if draw < 0.62:
            names = [random.choice([*sorted(self.headerless), "s.other"]) for _ in range(3)]
            rows = [(self.change(), each.split(".")) for each in names]
            return f"CDC_TXN-{number}.csv", [[row[0], *reversed(parts), *row[1:]] for row, parts in rows]
        rows = [self.change() for _ in range(random.randint(0, 3))]
        return f"{folder}/{random.choice(['', '2025/01/'])}{number}.csv", self.with_header(name, self.columns, rows)

    def change(self):
        position, operation = self.next_position(), self.random.choices(["I", "U", "D", ""], [30, 20, 10, 1])[0]
        return [operation, position, position * 10_000, *self.values()]

    def move_a_file(self, name):
        loads = [path for path, _ in self.delivered if "LOAD" in path]
        self.files.setdefault(name, {})["match"] = self.random.sample(loads, min(len(loads), self.random.randint(0, 1)))


class SqlServer(Export):
    columns = ("__$start_lsn", "__$seqval", "__$operation", "id", "v")

    def settings(self):
        """A file of a table out of scope has a table only through `match`."""
        for name in NAMES:
            if name not in self.tables or self.random.random() < 0.7:
                self.files.setdefault(name, {})["match"] = [f"{name}/*"]
        return {"format": "sqlserver", "begins": "empty"}

    def new_file(self, name, number):
        """Its first transaction may have begun in the file before."""
        rows = []
        for _ in range(self.random.randint(0, 3)):
            position, operation = self.next_position(), self.random.choice([1, 2, 2, 2, 3, 4])
            rows.append([hex(position // 3), hex(position), operation, *self.values()])
        return f"{name}/{number}.csv", self.with_header(name, self.columns, rows)

    def move_a_file(self, name):
        self.files.setdefault(name, {})["match"] = self.random.choice([[], [f"{name}/*"]])


@pytest.mark.parametrize("seed", seeds(4))
@pytest.mark.parametrize("kind", [Dms, SqlServer])
def test_rules_may_change_between_batches(kind, seed, tmp_path):
    random = Random(seed)
    export = kind(tmp_path, random)
    for run in range(RUNS):
        for _ in range(random.randint(0, 3) if run else 5):
            export.deliver()
        expected = export.replayer.afresh()
        with pytest.MonkeyPatch.context() as patch:
            if seed % 2:
                make_everything_small(patch, random)
            assert facts(export.replayer.run()) == expected
        for _ in range(random.randint(1, 2)):
            export.change_a_rule()
    assert export.replayer.warnings == []
