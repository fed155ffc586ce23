"""A crash between any two statements, then more rows, then a rerun.

Only a statement that writes changes what a crash leaves behind, so a run is cut before each of those.
"""

import itertools
import re
from collections import Counter

import pytest

from cdc_assets.hist_union.duckdb_session import DuckDbSession
from cdc_assets.hist_union.trino_session import TrinoSession

WRITES = re.compile(r"(insert|create|alter|drop|delete|commit)\b")
SOURCE = "create table src.t as select * from (values (1, 100), (1, 100), (2, 200)) as v (id, time)"
ARRIVALS = "insert into src.t (id, time) values (1, 100), (3, 300), (4, null)"
SOURCE_ROWS = [(1, 100), (1, 100), (2, 200)]
ARRIVED_ROWS = [(1, 100), (3, 300), (4, None)]


class Crash(BaseException):
    pass


def crashed_run(db, monkeypatch, writes_allowed, **settings):
    """Whether the run was cut short."""
    writes = itertools.count()
    with monkeypatch.context() as patch:
        for session in (DuckDbSession, TrinoSession):

            def execute(self, sql, real=session.execute):
                if WRITES.match(sql) and next(writes) >= writes_allowed:
                    raise Crash
                return real(self, sql)

            patch.setattr(session, "execute", execute)
        try:
            db.run(**settings)
        except Crash:
            return True
    return False


def first_load(db):
    db.sql(SOURCE)
    return SOURCE_ROWS


def already_loaded(db):
    db.sql(
        SOURCE,
        "create table src.t_hist as select 0 as id, 50 as time",
        "create table src.t_histunion as select * from src.t_hist union all select * from src.t",
    )
    return [(0, 50), *SOURCE_ROWS]


def later_load(db):
    rows = already_loaded(db)
    db.sql(ARRIVALS)
    return rows + ARRIVED_ROWS


def new_last_columns(db):
    rows = later_load(db)
    db.sql("alter table src.t add column a integer", "alter table src.t add column b integer")
    return rows


def widened_with_a_purged_row(db):
    """Only the target still has the purged row, so it is lost if the old target goes before the new one is whole."""
    rows = already_loaded(db)
    db.sql("insert into src.t_histunion values (8, 80)", "alter table src.t alter column id set data type bigint")
    return [*rows, (8, 80)]


def assert_recovered(db, rows):
    assert Counter(db.sql("select id, time from src.t_histunion")) == Counter([*rows, (5, 150), (6, 600)])
    assert db.watermarks()["t"] == 600
    assert db.tables() == {"t", "t_hist", "t_histunion"}


def arrive_meanwhile(db):
    db.sql("insert into src.t (id, time) values (5, 150), (6, 600)")


@pytest.mark.parametrize(
    ("prepare", "settings", "least_writes"),
    [
        (first_load, {}, 5),
        (later_load, {}, 2),
        (new_last_columns, {}, 4),
        (widened_with_a_purged_row, {}, 4),
        (already_loaded, {"full_load": ["t"]}, 4),
    ],
    ids=["first_load", "later_load", "new_last_columns", "widened", "full_load"],
)
def test_run_recovers(db, monkeypatch, prepare, settings, least_writes):
    for writes_allowed in itertools.count(1):
        db.fresh()
        if prepare is not first_load:
            db.sql(
                f"create schema {db.log_schema}",
                "create table log.inc_log (table_name varchar, project_name varchar, inc_value bigint)",
            )
        rows = prepare(db)
        if not crashed_run(db, monkeypatch, writes_allowed, **settings):
            break
        arrive_meanwhile(db)
        db.run(**settings)
        assert_recovered(db, rows)
    assert writes_allowed >= least_writes


@pytest.mark.trino
@pytest.mark.parametrize(
    ("prepare", "settings"), [(first_load, {}), (later_load, {"full_load": ["t"]})], ids=["incremental", "full_load"]
)
def test_the_generated_script_recovers(trino, prepare, settings):
    for done in itertools.count(1):
        trino.fresh()
        rows = prepare(trino)
        statements = trino.script(**settings)
        if done == len(statements):
            break
        trino.execute(*statements[:done])
        arrive_meanwhile(trino)
        trino.execute(*statements)
        assert_recovered(trino, rows)
    assert done >= 6
