"""Each gate fails for its own kind of damage, and the others hold."""

import pytest

from cdc_assets.hist_union.gates import GATE_MEANINGS, Gate

ROWS = {"no_missing_rows", "no_extra_rows"}


def loaded(db):
    db.sql(
        "create table src.t as select * from (values (2, 'new', 200), (2, 'new', 200)) as v (id, note, time)",
        "create table src.t_hist as select bigint '1' as id, 100 as time",
    )
    db.run()


def replaced(columns):
    return f"create or replace table src.t_histunion as select {columns} from src.t_histunion"


@pytest.mark.parametrize(
    ("damage", "gates"),
    [
        (replaced("note, id, time"), {"column_order"}),
        (replaced("*, 1 as stray"), {"column_order"}),
        (replaced("id, time"), {"column_order", *ROWS}),
        (replaced('id as "ID", note, time'), {"column_case"}),
        (replaced("id::integer as id, note, time"), {"column_types"}),
        (replaced("id::double as id, note, time"), {"column_types", *ROWS}),
        (replaced("distinct *"), {"null_filling", "no_missing_rows"}),
        ("update src.t_histunion set note = '' where id = 1", {"null_filling", *ROWS}),
        ("update src.t_histunion set id = 3 where id = 1", ROWS),
        ("insert into src.t_histunion values (1, null, 100)", {"no_extra_rows"}),
        ("insert into src.t_hist values (0, null)", {"no_missing_rows"}),
        ("update log.inc_log set inc_value = inc_value + 1", {"watermarks"}),
        ("update log.inc_log set inc_value = inc_value - 1", {"watermarks"}),
        ("delete from log.inc_log where table_name = 't_hist'", {"watermarks"}),
        ("drop table log.inc_log", {"watermarks"}),
        ("drop table src.t_histunion", set(Gate)),
    ],
)
def test_damage_fails_its_gates(duck, damage, gates):
    loaded(duck)
    duck.sql(damage)
    assert set(duck.failed_gates()) == gates


def test_a_row_gate_gives_the_count_a_sample_and_a_query_for_all(db):
    loaded(db)
    db.sql("insert into src.t_histunion select 9, null, 1 from unnest(array[1, 2, 3, 4, 5, 6, 7])")
    (verdict,) = db.failed_gates().values()
    assert (verdict.gate, verdict.offending_rows) == ("no_extra_rows", 7)
    assert verdict.sample == [{"id": "9", "note": None, "time": "1"}] * 5
    assert len(db.execute(verdict.query)) == 7


def test_every_gate_is_explained():
    assert list(GATE_MEANINGS) == list(Gate)
