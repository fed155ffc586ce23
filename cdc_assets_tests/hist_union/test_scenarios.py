"""What holds whichever way a union is loaded: `run` on DuckDB, `run` on Trino, or the generated SQL on Trino."""

from collections import Counter
from decimal import Decimal

import pytest

from cdc_assets.contract.errors import UsageError
from cdc_assets.contract.sql import identifier


@pytest.fixture(
    params=[
        pytest.param(("duck", "run"), id="duckdb"),
        pytest.param(("trino", "run"), id="trino", marks=pytest.mark.trino),
        pytest.param(("trino", "run_script"), id="script", marks=pytest.mark.trino),
    ]
)
def db(request):
    warehouse = request.getfixturevalue(request.param[0])
    warehouse.load = getattr(warehouse, request.param[1])
    return warehouse


def test_duplicates_late_rows_and_reruns(db):
    db.sql(
        "create table src.t_hist as select * from (values (1, 100), (1, 100), (2, 200)) as v (id, time)",
        "create table src.t as select * from (values (2, 200), (3, 300), (4, null)) as v (id, time)",
    )
    db.load()
    expected = Counter([(1, 100), (1, 100), (2, 200), (2, 200), (3, 300), (4, None)])
    assert db.rows() == expected
    assert db.watermarks() == {"t_hist": 200, "t": 300}

    db.sql(
        "insert into src.t values (5, 400), (5, 400), (3, 300), (6, -5), (4, null), (null, null)",
        "insert into src.t_hist values (1, 100)",
    )
    expected += Counter([(5, 400), (5, 400), (3, 300), (6, -5), (4, None), (None, None), (1, 100)])
    for _ in range(2):
        db.load()
        assert db.rows() == expected
    assert sorted(db.sql("select table_name, inc_value from log.inc_log")) == [("t", 300), ("t", 400), ("t_hist", 200)]
    assert not db.failed_gates()


def test_extra_columns_on_either_side_and_widened_types(db):
    db.sql(
        "create table src.t (loaded_on varchar, id integer, price decimal(5,1), time bigint)",
        "create table src.t_hist (time integer, legacy varchar, price decimal(4,3), id bigint)",
        "insert into src.t values ('monday', 2, 1234.5, 200)",
        "insert into src.t_hist values (100, 'x', 1.125, 5000000000)",
    )
    db.load()
    assert db.columns() == [
        ("loaded_on", "varchar"),
        ("id", "bigint"),
        ("price", "decimal(7,3)"),
        ("time", "bigint"),
        ("legacy", "varchar"),
    ]
    assert db.rows() == Counter(
        [("monday", 2, Decimal("1234.5"), 200, None), (None, 5000000000, Decimal("1.125"), 100, "x")]
    )
    assert not db.failed_gates()


def test_clashing_types_are_refused_by_name(db):
    db.sql("create table src.t (id varchar, time bigint)", "create table src.t_hist (id bigint, time bigint)")
    with pytest.raises(UsageError, match=r"(?i)'id' is varchar in .*\.t and bigint in t_hist"):
        db.load()
    assert db.tables() == {"t", "t_hist"}


@pytest.mark.parametrize(("present", "missing"), [("t", "t_hist"), ("t_hist", "t")])
def test_a_missing_source_takes_the_schema_of_the_other(db, present, missing):
    db.sql(f"create table src.{present} as select 7 as id, 70 as time")
    db.load()
    assert db.columns(missing) == [("id", "integer"), ("time", "integer")]
    assert (db.rows(missing), db.rows()) == (Counter(), Counter([(7, 70)]))
    assert db.watermarks() == {present: 70, missing: None}


def test_a_full_load_follows_edits_and_deletes(db):
    db.sql(
        "create table src.t as select * from (values (1, 100), (2, 200)) as v (id, time)",
        "create table src.t_hist as select 3 as id, 50 as time",
    )
    db.load(full_load=["t_histunion"])
    assert db.watermarks() == {"t": 200, "t_hist": 50}
    db.sql("delete from src.t", "insert into src.t values (9, 100)")
    db.load(full_load=["t"])
    assert db.rows() == Counter([(9, 100), (3, 50)])
    assert db.tables() == {"t", "t_hist", "t_histunion"}
    assert not db.failed_gates(full_load=["t"])


def test_a_column_added_later_reaches_the_target(db):
    db.sql("create table src.t as select 1 as id, 100 as time")
    db.load()
    db.sql("alter table src.t add column colour varchar", "insert into src.t values (2, 200, 'red')")
    db.load()
    assert db.rows() == Counter([(1, 100, None), (2, 200, "red")])


def test_a_timestamp_watermark_is_logged_in_microseconds(db):
    db.sql(
        "create table src.t_hist as select 1 as id, date '1970-01-02' as seen",
        "create table src.t as select 2 as id, timestamp '2026-01-01 00:00:00.000001' as seen",
    )
    db.load(watermark_column="SEEN")
    assert db.watermarks() == {"t_hist": 86_400_000_000, "t": 1_767_225_600_000_001}


def test_many_copies_of_nested_values_and_nan(db):
    nested = 'cast(row(1) as row("a b" integer))' if "://" in db.database else "{'a b': 1}"
    values = f"array[1, null] as items, map(array['k'], array[1]) as pairs, {nested} as nested, cast('NaN' as double) x"
    db.sql(f"create table src.t as select {values}, 1 as time", "create table src.t_hist as select 1 as time")
    db.load()
    digits = "unnest(array[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10])"
    db.sql(f"insert into src.t select t.* from src.t, {', '.join(f'{digits} as {name} (n)' for name in 'abcd')}")
    db.load()
    assert db.sql("select count(*), count(pairs) from src.t_histunion") == [(11**4 + 2, 11**4 + 1)]
    assert not db.failed_gates()


def test_names_stay_text(db):
    table = """Or"der's; -- {{ x }}"""
    columns = ["select", 'a"b', "it's ${1+1} $$", "mark", "c1", "side", "{0} %s ?", "time"]
    quoted = f"src.{identifier(table)}"
    db.sql(
        f"create table {quoted} ({', '.join(f'{identifier(column)} bigint' for column in columns)})",
        f"insert into {quoted} values (1, 2, 3, 4, 5, 6, 7, 8)",
    )
    db.load(tables=[table])
    db.sql(f"insert into {quoted} values (9, 2, 3, 4, 5, 6, 7, 1)")
    db.load(tables=[table])
    assert [name for name, _ in db.columns(f"{table}_histunion")] == columns
    assert db.rows(f"{table}_histunion") == Counter([(1, 2, 3, 4, 5, 6, 7, 8), (9, 2, 3, 4, 5, 6, 7, 1)])
    assert db.watermarks() == {table: 8, f"{table}_hist": None}
    assert not db.failed_gates(tables=[table])
