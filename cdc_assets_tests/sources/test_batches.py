"""Merged tables and bags, batch by batch against a simulated source, and in the jobs that read a release."""

import os
from collections import Counter
from random import Random

import duckdb
import pytest

from cdc_assets.impact.mart import Mart
from cdc_assets_tests.support import Log, delete, insert, rules_for, truncate, update
from cdc_assets_tests.support.log import Change

pytestmark = pytest.mark.long

TABLES = {
    "public.parts": {"from": ["public.parts_*"], "key": ["id"], "history": True},
    "public.tenants": {"from": ["public.{tenant}_accounts"], "key": ["tenant", "id"]},
    "public.bag": {"from": ["public.bag_{part}"], "key": [], "history": True},
}


class Source:
    """It never loses a record, changes a column or lets keys collide."""

    def __init__(self, random):
        self.random, self.parts, self.tenants, self.bag = random, {}, {}, []

    def changes(self):
        name, id, v = self.random.choice("xy"), self.random.randrange(3), self.random.randrange(2)
        return self.random.choice([self._of_parts, self._of_tenants, self._of_bag])(name, id, v)

    def _of_parts(self, name, id, v):
        if self.random.random() < 0.15:
            self.parts = {key: row for key, row in self.parts.items() if row[0] != name}
            return [truncate(f"parts_{name}")]
        holder, self.parts[id] = self.parts.get(id, [None])[0], (name, v)
        if holder == name:
            return [update(f"parts_{name}", id=id, v=v)]
        return [*([delete(f"parts_{holder}", id=id)] if holder else []), insert(f"parts_{name}", id=id, v=v)]

    def _of_tenants(self, name, id, v):
        if self.tenants.pop((name, id), None) is not None:
            return [delete(f"{name}_accounts", id=id)]
        self.tenants[name, id] = v
        return [insert(f"{name}_accounts", id=id, v=v)]

    def _of_bag(self, name, id, v):
        if not self.bag or id == 0 or self.random.random() < 0.4:
            self.bag.append((name, v))
            return [insert(f"bag_{name}", v=v)]
        name, old = self.bag.pop(self.random.randrange(len(self.bag)))
        if id == 1:
            return [delete(f"bag_{name}", v=old)]
        self.bag.append((name, v))
        return [Change("u", f"bag_{name}", {"v": old}, {"v": v})]


@pytest.mark.parametrize("seed", range(int(os.environ.get("CDC_SEEDS", "2"))))
def test_each_batch_leaves_the_source_as_it_was_then(workspace, seed):
    source, log, space = Source(Random(seed)), Log(), workspace(rules_for() | {"tables": TABLES})
    for batch, commits in enumerate((12, 3, 3)):
        changes = ([change for _ in range(4) for change in source.changes()] for _ in range(commits))
        release = space.scatter([record for some in changes for record in log.commit(*some)], batch, files=2).run()
        assert release.is_incremental == (batch > 0)
        assert batch == 0 or "public.bag" not in release.rebuilt_tables
        assert len(release.with_status("complete")) == len(TABLES)
        assert {r["id"]: r["v"] for r in release.table("public.parts")} == {k: v for k, (_, v) in source.parts.items()}
        assert {(r["tenant"], r["id"]): r["v"] for r in release.table("public.tenants")} == source.tenants
        assert Counter((r["part"], r["v"]) for r in release.table("public.bag")) == Counter(source.bag)


def test_a_bag_takes_any_change_as_a_batch(workspace):
    log, space = Log(), workspace(rules_for() | {"tables": {"public.a": {"key": [], "history": True}}})
    space.deliver("0.jsonl", log.commit(insert("a", v=1), insert("a", v=1), insert("a", v=None))).run()
    batches = [
        [insert("a", v=1), insert("a", v=2)],
        [insert("a", v=1), insert("a", v=2)],
        [delete("a", v=1), delete("a", v=1), delete("a", v=None)],
        [Change("u", "a", {"v": 1}, {"v": 2}), Change("u", "a", {"v": 2}, {"v": 2})],
    ]
    for n, changes in enumerate(batches, 1):
        release = space.deliver(f"{n}.jsonl", log.commit(*changes)).run()
        assert (release.is_incremental, release.rebuilt_tables) == (True, set())
    assert release.values("public.a", "_cdc_position", "v") == [("100", 1), ("200", 2), ("300", 2), ("500", 2)]
    release = space.deliver("5.jsonl", log.commit(delete("a", v=1), delete("a", v=1))).run()
    assert (release.state["public.a"]["reason"], release.state["public.a"]["row_count"]) == ("key_not_live", 4)


def test_a_row_of_a_bag_stays_when_one_that_looks_like_it_goes(workspace):
    tables = {"public.a": {"from": ["public.a_*"], "key": [], "history": True}}
    log, space = Log(), workspace(rules_for() | {"tables": tables})
    space.deliver("1.jsonl", log.commit(*(insert(name, v=0.1) for name in ("a_x", "a_y", "a_y")))).run()
    release = space.deliver("2.jsonl", log.commit(delete("a_x", v=0.1))).run()
    assert (release.rebuilt_tables, release.values("public.a", "v")) == (set(), [(0.1,), (0.1,)])


@pytest.mark.parametrize("stays", [0.0, -0.0])
def test_a_bag_loses_the_zero_that_was_deleted(workspace, stays):
    log = Log({name: {"v": "double", "w": {"type": "array", "items": {"type": "double"}}} for name in ("a_x", "a_y")})
    space = workspace(rules_for() | {"tables": {"public.a": {"from": ["public.a_*"], "key": []}}})
    rows = {"a_x": {"v": stays, "w": [stays]}, "a_y": {"v": -stays, "w": [-stays]}}
    space.deliver("1.jsonl", log.commit(*(insert(name, **row) for name, row in rows.items()))).run()
    release = space.deliver("2.jsonl", log.commit(delete("a_y", **rows["a_y"]))).run()
    assert repr(release.values("public.a", "v", "w")) == repr([(stays, [stays])])


def test_a_key_collides_with_a_row_of_an_earlier_batch(workspace):
    log, space = Log(), workspace(rules_for(not_live="upsert") | {"tables": TABLES})
    space.deliver("1.jsonl", log.commit(insert("parts_x", id=1, v=1)) + log.commit(insert("parts_x", id=2, v=1))).run()
    release = space.deliver("2.jsonl", log.commit(insert("parts_y", id=1, v=2))).run()
    assert release.is_incremental and release.state["public.parts"]["reason"] == "key_collision"
    assert [event.operation for event in space.project().explain_row("public.parts", 1)] == ["insert", "insert"]


def test_twins_count_in_changes_marts_and_comparisons(workspace):
    mart = {"database": "mart.duckdb", "table": "counts", "key": ["v"], "sql": "counts.sql"}
    log, space = Log(), workspace(rules_for() | {"tables": {"public.a*": {"key": []}}, "marts": {"counts": mart}})
    (space.folder / "counts.sql").write_text("select v, count(*) as n from public.a group by v")
    space.deliver("1.jsonl", log.commit(*(insert("a", v=v) for v in (1, 1, 1, None)))).run()
    project = space.project()
    first = project.release()
    Mart(project.rules).baseline()

    space.deliver("2.jsonl", log.commit(delete("a", v=1), insert("a", v=2), insert("a", v=2))).run()
    changes = project.release().changes("public.a", first).project("v, _cdc_change").fetchall()
    assert sorted(changes) == [(1, "delete"), (2, "insert"), (2, "insert")]
    Mart(project.rules).consume()
    assert not Mart(project.rules).prove(apply=True).is_failure

    (dumps := space.folder / "dumps").mkdir()
    for values, matches in (((1, 1, 2, 2, "null"), True), ((1, 2, 2, 2, "null"), False)):
        (dumps / "public.a.jsonl").write_text("".join(f'{{"v": {v}}}\n' for v in values))
        assert [result.matches for result in project.reconcile(dumps, at=200).tables] == [matches]
    with duckdb.connect(space.folder / "mart.duckdb") as db:
        assert db.sql("select v, n from counts order by v").fetchall() == [(1, 2), (2, 2), (None, 1)]
