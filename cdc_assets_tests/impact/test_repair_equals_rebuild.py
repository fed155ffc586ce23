"""Seeded properties, judged by running the whole query on the source. IMPACT_SEEDS=3000 searches further."""

import os

import duckdb
import pytest

from cdc_assets.impact.query import MartQuery, Statement
from cdc_assets.impact.routes.derive import derive
from cdc_assets.impact.routes.render import route_sql, rows_behind_sql
from cdc_assets_tests.impact.random_marts import COLUMNS, KEY, TABLES, RandomMart
from cdc_assets_tests.impact.shop import Shop

SEEDS = int(os.environ.get("IMPACT_SEEDS", 40))


@pytest.mark.parametrize("seed", range(SEEDS // 8))
def test_targeted_repair_equals_a_full_rebuild(tmp_path, seed):
    random = RandomMart(seed)
    shop = Shop(tmp_path, random.query, random.create(), key=KEY)
    routes = shop.mart.inspect()["routes"]
    shop.mart_rules["routes"] = {table: "all" for table, route in routes.items() if route["origin"] == "missing"}
    shop.mart.baseline()
    for _ in range(3):
        before = shop.rows()
        shop.capture(random.batch())
        verdict = shop.mart.prove(apply=True)
        assert shop.rows() == shop.rebuilt(), verdict
        assert (verdict.facts["changed"] or 0) == len({row[0] for row in set(before) ^ set(shop.rebuilt())})


@pytest.mark.parametrize("seed", range(100, 100 + SEEDS))
def test_derived_routes_reach_every_changed_key_and_narrow_without_loss(seed):
    random = RandomMart(seed)
    db = duckdb.connect(config={"threads": 1})
    db.execute(f"create schema public; {random.create()}")
    query = MartQuery(Statement.parse(random.query, "the query"))
    links = derive(query, KEY, dict.fromkeys(TABLES, COLUMNS), db).links
    db.execute("create schema other")

    def rows(sql=random.query):
        return set(db.execute(sql).fetchall())

    def reached():
        keys = set()
        for table in links:
            db.execute(f"create or replace view changed as from {table} except from other.{table[-1]}")
            keys |= rows(route_sql(links[table], KEY))
        return keys

    def swap():
        for table in TABLES:
            db.execute(f"create or replace table spare as from {table}")
            db.execute(f"create or replace table {table} as from other.{table[-1]}")
            db.execute(f"create or replace table other.{table[-1]} as from spare")

    try:
        rows()
    except duckdb.InternalException:
        pytest.skip("DuckDB cannot run the query itself")
    for _ in range(4):
        before = rows()
        db.execute(";".join(f"create or replace table other.{table[-1]} as from {table}" for table in TABLES))
        db.execute(";".join(part for part in random.batch().split(";") if any(table in part for table in links)))
        after, candidates = rows(), reached()
        swap()
        candidates |= reached()
        swap()
        assert {row[:1] for row in before ^ after} <= candidates, random.query

    for value in random.random.sample(sorted({row[0] for row in after} | {None, 2}, key=str), 2):
        db.execute("begin; create table wanted as select ?::hugeint as a", [value])
        behind = {table: rows_behind_sql(links[table], "wanted", {"a": "HUGEINT"}, str) for table in links}
        db.execute(";".join(f"create or replace table other.{t[-1]} as {behind.get(t) or f'from {t}'}" for t in TABLES))
        narrowed = rows(random.query.replace("public.", "other."))
        db.execute("rollback")
        assert {row for row in narrowed if row[0] == value} == {row for row in after if row[0] == value}, random.query
