"""What a live export brings from day to day, in a seeded order: no step is a full refresh, and the end equals one."""

from random import Random

import pytest

from cdc_assets.engine.incremental import shared_files
from cdc_assets_tests.properties.cases import everything, seeds, unpublished
from cdc_assets_tests.support import (
    UNAVAILABLE,
    Log,
    Workspace,
    delete,
    insert,
    rules_for,
    truncate,
    update,
    without,
)

pytestmark = pytest.mark.long

SMALL = {"public.small"}


def table_of(record):
    return record.get("source", {}).get("table")


class Day:
    """A source with the busy tables `a` and `b`, `small`, and `other` out of scope. Each step is a method."""

    def __init__(self, folder, seed, **choices):
        self.random, self.log = Random(seed), Log()
        self.space = Workspace(folder, rules_for("a", "b", "small", begins="snapshot", **choices))
        self.space.rules["tables"]["public.a"]["history"] = True
        self.columns = {table: ["v"] for table in ("a", "b", "small", "other")}
        self.rows, self._last_id, self._files = {table: {} for table in self.columns}, 0, 0
        first_rows = {table: [self._insert(table).after for _ in range(3)] for table in self.rows}
        self.sent = self._batch(before=self.log.snapshot(first_rows))
        self.release = self._deliver(self.sent).run()

    def batch(self):
        self.sent = self._batch()
        self._run(self.sent)

    def redelivery(self):
        self._run([record | {"ts_ms": 1800000000000} for record in self.sent] + self._batch())

    def lagging_topic(self, table="b"):
        records = self._batch(self.log.commit(self._insert(table)) + self.log.commit(self._insert("a")))
        self._run([record for record in records if table_of(record) != table])
        self._run([record for record in records if table_of(record) == table] + self._batch())

    def lagging_topic_out_of_scope(self):
        self.lagging_topic("other")

    def lost_file(self):
        lost = self.log.commit(self._insert("a"), self._insert("small"))
        self._run(self._batch())
        assert not self.release.with_status("complete")
        self._run(lost + self._batch())

    def new_column(self):
        self.columns["small"].append("added")
        self._run(self._batch(self.log.commit(self._insert("small"))), rebuilds=SMALL)

    def truncate(self):
        self.rows["small"].clear()
        self._run(self._batch(self.log.commit(truncate("small"), self._insert("small"))), rebuilds=SMALL)

    def late_heal(self):
        lost = self._lose_a_record()
        self._run(self._batch(self.log.commit(self._insert("small"))))
        assert "public.small" not in self.release.with_status("complete")
        self._run([lost, *self._batch()])

    def waiver(self):
        lost = self._lose_a_record()
        self.space.waive(*self.release.problems())
        self._run(self._batch())
        assert self.release.with_status("partial") == SMALL
        self._run([lost, *self._batch()], rebuilds=SMALL)

    def snapshot(self):
        link = self.log.last_commit
        rows = self.log.snapshot({"small": list(self.rows["small"].values())})
        self.log.last_commit = link  # an ad hoc snapshot leaves the stream as it is
        self._run(self._batch(rows), rebuilds=SMALL)

    def dump(self):
        for is_first in (True, False):
            name, columns = f"small-{is_first}.csv", ["id", *self.columns["small"]]
            rows = [columns, *([row.get(column, "") for column in columns] for row in self.rows["small"].values())]
            (self.space.folder / name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
            dump = {"table": "public.small", "file": name, "at": self.log.position, "by": "a test", "why": "to see it"}
            self.space.rules["dumps"] = [*self.space.rules.get("dumps", []), dump]
            self._run(self._batch(), rebuilds=SMALL)
        self.space.rules["dumps"].pop(0)
        self._run(self._batch(), rebuilds=SMALL)

    def history_rule(self):
        self.space.rules["tables"]["public.small"]["history"] = True
        self._run(self._batch(), rebuilds=SMALL)

    def declared_type(self):
        self.space.rules["tables"]["public.small"]["columns"] = {"id": "BIGINT"}
        self._run(self._batch(), rebuilds=SMALL)

    def table_that_joins_and_leaves(self):
        self.space.rules["tables"]["public.other"] = {"key": ["id"]}
        self._run(self._batch(), rebuilds={"public.other"})
        del self.space.rules["tables"]["public.other"]
        self._run(self._batch(), rebuilds={"public.other"})

    def _lose_a_record(self):
        records = self.log.commit(self._insert("small"), self._insert("small"))
        self._run(self._batch(without(records, 1) + self.log.commit(self._insert("small"))))
        return records[1]

    def _run(self, records, rebuilds=frozenset()):
        self.release = self._deliver(records).run()
        assert (self.release.is_incremental, self.release.rebuilt_tables) == (True, rebuilds)

    def _deliver(self, records):
        self._files += 1
        return self.space.deliver(f"{self._files}.jsonl", records)

    def _batch(self, before=()):
        tables = [self.random.choices(("a", "b", "other"), k=self.random.randint(1, 3)) for _ in range(3)]
        return [*before, *(record for own in tables for record in self.log.commit(*map(self._change, own)))]

    def _change(self, table):
        rows, draw = self.rows[table], self.random.random()
        if draw < 0.3 or not rows:
            return self._insert(table)
        key = self.random.choice(sorted(rows))
        if draw < 0.45:
            return delete(table, id=rows.pop(key)["id"])
        if draw < 0.6 and table == "b":
            return update(table, id=key, v=UNAVAILABLE)
        rows[key] = {"id": key, "v": f"v{draw}"}
        return update(table, **rows[key])

    def _insert(self, table):
        self._last_id = key = self._last_id + 1
        self.rows[table][key] = {"id": key} | dict.fromkeys(self.columns[table], f"v{key}")
        return insert(table, **self.rows[table][key])


def live_through(day, steps):
    for step in day.random.sample(steps, len(steps)):
        step(day)
    for table in ("a", "b", "small"):
        assert day.release.values(f"public.{table}", "id", "v") == [(k, r["v"]) for k, r in day.rows[table].items()]
    assert everything(day.release) == everything(unpublished(day.space).run(full=True))


@pytest.mark.parametrize("seed", seeds(1))
def test_a_step_rebuilds_no_table_but_the_one_that_it_concerns(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(shared_files, "_OWN_FILE_FROM_ROWS", 4)
    monkeypatch.setattr(shared_files, "MOST_SMALL_FILES", 5)
    steps = [Day.batch, Day.redelivery, Day.lagging_topic, Day.lagging_topic_out_of_scope, Day.lost_file, Day.late_heal]
    steps += [Day.new_column, Day.truncate, Day.waiver, Day.snapshot, Day.dump, Day.history_rule]
    steps += [Day.declared_type, Day.table_that_joins_and_leaves]
    live_through(Day(tmp_path, seed), steps)


@pytest.mark.parametrize("seed", seeds(1))
def test_so_does_a_step_under_a_lag_rule(tmp_path, seed):
    """Commits are 100 seconds apart, so a lagging topic waits, and a lost record waits and then blocks."""
    live_through(Day(tmp_path, seed, max_lag_minutes=9), [Day.lagging_topic, Day.late_heal, Day.truncate])
