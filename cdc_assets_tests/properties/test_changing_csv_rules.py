"""Table rules change between the batches of a DMS export, whose files those rules also split into records."""

import copy
from itertools import count
from random import Random

import pytest

from cdc_assets_tests.properties.cases import seeds, unpublished
from cdc_assets_tests.properties.test_changing_rules import outcome
from cdc_assets_tests.support import Workspace

pytestmark = pytest.mark.long

_TABLES = ["a", "b", "c", "a_1"]
_COLUMNS = ["Op", "AR_H_CHANGE_SEQ", "id", "v"]
_EDITS = {
    "key": [["id"], ["id", "v"], ["ID"], ["v"], []],
    "columns": [{}, {"id": "INTEGER"}, {"V": "VARCHAR"}, {"v": "VARCHAR"}],
    "from": [[], [], ["s.c"], ["s.a*"]],
}


class Task:
    """Writes files as a DMS task does, each table in a form of its own."""

    def __init__(self, random, space):
        self.random, self.space, self.numbers = random, space, count(1)
        self.has_header = {table: random.random() < 0.75 for table in _TABLES}
        self.shares_files = random.random() < 0.15

    def deliver_something(self):
        table, number, draw = self.random.choice(_TABLES), next(self.numbers), self.random.random()
        if draw < 0.4:
            folder, start = self.random.choice(["", "", "p1/"]), self.random.choice([0, 2, 2])
            rows = [["I", "", key, "x"] for key in self.random.sample("123456", 2)]
            self._write(f"s/{table}/{folder}LOAD{number}.csv", table, rows, start)
        elif self.shares_files:
            self.space.write(f"CDC_TXN-{number}.csv", f"I,{table},s,{number},{number},y\n".encode())
        else:
            row = [self.random.choice("IUD"), str(number), self.random.choice("123456"), self.random.choice("xy")]
            for copy_number in range(self.random.choice([1, 1, 2])):
                self._write(f"s/{table}/{number}-{copy_number}.csv", table, [row])

    def _write(self, path, table, rows, start=0):
        header = [[*_COLUMNS[:3], self.random.choice("vvvV")]] if self.has_header[table] else []
        self.space.write(path, "".join(",".join(row[start:]) + "\n" for row in header + rows).encode())

    def join_or_leave(self, table):
        tables, files = self.space.rules["tables"], self.space.rules["export"]["files"]
        if tables.pop(f"s.{table}", None) is None:
            tables[f"s.{table}"] = {"key": ["id"]}
            if (self.shares_files or not self.has_header[table]) and self.random.random() < 0.8:
                files[f"s.{table}"] = {"columns": _COLUMNS}

    def change_a_rule(self):
        rules, table, draw = self.space.rules, self.random.choice(_TABLES), self.random.random()
        if draw < 0.45 or not rules["tables"]:
            self.join_or_leave(table)
        elif draw < 0.85:
            rule = self.random.choice(list(_EDITS))
            self.random.choice(list(rules["tables"].values()))[rule] = self.random.choice(_EDITS[rule])
        else:
            entries = [{}, {"columns": _COLUMNS}, {"letter_case": ["V"]}, {"match": ["*/p1/*"]}]
            rules["export"]["files"][f"s.{table}"] = self.random.choice(entries)


@pytest.mark.parametrize("seed", seeds(3))
def test_any_changes_of_table_rules_between_runs_equal_one_full_run(tmp_path, seed):
    random = Random(seed)
    begins = random.choice([{"begins": "overlapping_snapshot"}] * 2 + [{"begins": "snapshot", "boundary": "0"}])
    export = {"location": "export", "format": "dms", "files": {}} | begins
    space = Workspace(tmp_path, {"export": export, "tables": {}, "rules": {"completeness": "waived"}})
    task = Task(random, space)
    for table in random.sample(_TABLES, 2):
        task.join_or_leave(table)
    for files in (8, 0, 2, 1, 2):
        for _ in range(files):
            task.deliver_something()
        earlier = copy.deepcopy(space.rules)
        task.change_a_rule()
        if (result := outcome(space)) is None:
            space.rules = earlier
    assert (result or outcome(space)) == outcome(unpublished(space), full=True)
