"""Faults that users of these producers have met, and layouts that users write."""

import io
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from cdc_assets_tests.producers.test_signals import maxwell, rules_for

WAIVED = {"completeness": "waived"}


def datastream(method, v, offset):
    source = {"database": "shop", "table": "t", "change_type": "UPDATE-INSERT" if offset else "INSERT"}
    source |= {"log_file": "bin.000001" if offset else "", "log_position": offset}
    return {
        "read_method": method,
        "sort_keys": [9000 - offset],
        "source_metadata": source,
        "payload": {"id": 1, "v": v},
    }


def test_a_zero_date_is_a_bad_value_or_exact_text(workspace):
    records = [maxwell(4, 1, None, {"id": 1, "at": "0000-00-00 00:00:00"})]
    typed = workspace(rules_for("maxwell", columns={"at": "TIMESTAMP"})).deliver("1.json", records).run()
    assert (typed.reasons, typed.table("shop.t")) == (["bad_value"], [])
    text = workspace(rules_for("maxwell", columns={"at": "VARCHAR"})).deliver("1.json", records).run()
    assert text.values("shop.t", "at") == [("0000-00-00 00:00:00",)]
    assert "unlogged_cascades" in text.state["shop.t"]["unproven"]


def test_maxwell_clears_a_column_that_only_the_old_row_has(workspace):
    records = [
        maxwell(4, 1, None, {"id": 1, "note": "x", "unlogged": "kept"}),
        maxwell(9, 2, None, {"id": 1}, "update", old={"note": "x"}),
    ]
    release = workspace(rules_for("maxwell")).deliver("1.json", records).run()
    assert release.values("shop.t", "note", "unlogged") == [(None, "kept")]


def test_only_the_named_bare_spelling_is_null(workspace):
    lines = ["Op,id,v,AR_H_CHANGE_SEQ", 'I,1,"",1', "I,2,,2", 'I,3,"NULL",3', "I,4,NULL,4"]
    for null_text, values in (("NULL", ["", "", "NULL", None]), ("", ["", None, "NULL", "NULL"])):
        rules = rules_for("dms", choices=WAIVED, csv={"null_text": null_text})
        release = workspace(rules).deliver("shop/t/1.csv", lines).run()
        assert [v for _, v in release.values("shop.t", "id", "v")] == values
        assert "ambiguous_null:v" in release.state["shop.t"]["unproven"]


def test_a_column_that_dms_did_not_log_keeps_its_value(workspace):
    rules = rules_for("dms", columns={"n": "INTEGER"}, choices=WAIVED, layout={"unavailable": "?", "position": "seq"})
    release = workspace(rules).deliver("shop/t/1.csv", ["Op,id,n,v,seq", "U,1,?,new,10", "I,1,5,old,9"]).run()
    assert release.values("shop.t", "n", "v") == [(5, "new")]


def test_a_later_backfill_does_not_mend_a_lost_change_and_says_so(workspace):
    records = [datastream("mysql-backfill", 0, 0), datastream("mysql-cdc", 1, 50), datastream("mysql-backfill", 2, 0)]
    rules = rules_for("datastream", begins="overlapping_snapshot", choices=WAIVED)
    release = workspace(rules).deliver("1.json", records).run()
    assert release.values("shop.t", "v") == [(1,)]
    assert {"second_load", "load_overlap"} <= set(release.state["shop.t"]["unproven"])


def test_datastream_is_ordered_by_the_log_and_not_by_the_clock(workspace):
    records = [datastream("mysql-cdc", "later", 1000), datastream("mysql-cdc", "earlier", 999)]
    release = workspace(rules_for("datastream", choices=WAIVED)).deliver("1.json", records).run()
    assert release.values("shop.t", "v", "_cdc_position") == [("later", "bin.000001,1000")]


def test_sqlserver_lsns_are_one_position_however_they_are_spelled(workspace):
    lsn = bytes.fromhex("0000004A000012F00007")
    stream = io.BytesIO()
    pq.write_table(pa.table({"__$start_lsn": [lsn], "__$operation": [2], "id": ["1"], "v": ["old"]}), stream)
    project = workspace(rules_for("sqlserver", "dbo.t", choices=WAIVED)).write("dbo_t_CT.parquet", stream.getvalue())
    lines = ["__$start_lsn,__$operation,id,v", "AAAASgAAEvAABw==,2,1,old", "0000004a:000012f0:0010,4,1,new"]
    release = project.deliver("t-2.csv", lines).run()
    assert release.values("dbo.t", "v", "_cdc_transaction") == [("new", "0x0000004A000012F00010")]
    assert (release.counts["repeat"], release.problems()) == (1, [])
    assert [row["v"] for row in project.tables_as_of("0x0000004A000012F00007")["dbo.t"]] == ["old"]


def test_a_spreadsheet_export_reads_like_a_clean_one(workspace):
    columns = {"id": "INTEGER", "total": "DECIMAL(9,2)", "day": "DATE", "paid": "BOOLEAN"}
    rules = rules_for("dms", columns=columns, choices=WAIVED, csv={"encoding": "cp1252"})
    text = (
        "Orders;;\r\n\r\nOP; ID ;Total;Day;Paid;note;ar_h_change_seq;\r\ni;1;1.234,50;4.3.2025;Yes;Café;1;\r\n;;;;\r\n"
    )
    text += 'I; 2 ;;04-MAR-2025;n;"a;\r\nb";2;\r\n'
    release = workspace(rules).write("shop/t/1.csv", text.encode("cp1252")).run()
    assert release.values("shop.t", *columns, "note") == [
        (1, Decimal("1234.50"), date(2025, 3, 4), True, "Café"),
        (2, None, date(2025, 3, 4), False, "a;\r\nb"),
    ]


def test_a_space_after_each_separator_and_a_second_header_change_no_value(workspace):
    header = "\ufeffOp, id, v, AR_H_CHANGE_SEQ"
    lines = [header, 'I, 1, "a, b", 1', header, "I, 2, c, 2"]
    release = workspace(rules_for("dms", choices=WAIVED)).deliver("shop/t/1.csv", lines).run()
    assert (release.values("shop.t", "id", "v"), release.problems()) == ([("1", "a, b"), ("2", "c")], [])


def test_an_ambiguous_spelling_is_named_until_a_setting_settles_it(workspace):
    rules = rules_for("dms", columns={"total": "DECIMAL(9,3)", "day": "DATE"}, choices=WAIVED)
    project = workspace(rules).deliver("shop/t/1.csv", ["Op;id;total;day;AR_H_CHANGE_SEQ", "I;1;1,234;01/02/2025;1"])
    release = project.run()
    assert release.reasons == ["bad_value"]
    assert {"ambiguous_spelling:total", "ambiguous_spelling:day"} <= set(release.state["shop.t"]["unproven"])
    project.rules["export"] |= {"decimal_mark": ",", "date_order": "mdy"}
    assert project.run().values("shop.t", "total", "day") == [(Decimal("1.234"), date(2025, 1, 2))]


def test_files_that_cannot_be_placed_say_what_to_set(workspace):
    project = workspace(rules_for("dms", choices=WAIVED))
    project.deliver("customers.csv", ["Op,id,AR_H_CHANGE_SEQ", "I,1,1"]).deliver("shop/t/1.csv", ["I,2,2"])
    release = project.deliver("shop/other/1.csv", ["I,3,3"]).run()
    details = {problem["table_name"]: problem["detail"] for problem in release.problems("unreadable_record")}
    assert "names no table" in details[None] and "list its columns under export.files" in details["shop.t"]
    assert (release.table("shop.t"), release.counts["out_of_scope"]) == ([], 1)


def test_an_audit_table_with_json_columns_and_a_stated_boundary(workspace):
    layout = {"table": ["s", "t"], "operation": "op", "position": {"field": "at", "kind": "time"}, "time": "at"}
    layout |= {"operations": {"dump": "snapshot", "UPD*": "update"}, "after": "new", "before": "old"}
    rules = rules_for("custom", begins="snapshot", choices=WAIVED, layout=layout, boundary="2025-03-04 10:00")
    lines = [
        "s,t,op,at,old,new",
        'shop,t,dump,,,"{""id"": 1, ""v"": 1.5}"',
        'shop,t,UPDATE,2025-03-04 09:00,,"{""id"": 1, ""v"": 0}"',
        'shop,t,UPDATE,2025-03-04 12:00+01,"{""id"": 1}","{""id"": 2}"',
    ]
    release = workspace(rules).deliver("audit.csv", lines).run()
    assert release.values("shop.t", "id", "v", "_cdc_committed_at") == [(2, 1.5, datetime(2025, 3, 4, 11, tzinfo=UTC))]
    assert release.counts["boundary"] == 1


def test_a_repeat_is_found_at_a_position_too_long_for_parquet_statistics(workspace):
    layout = {"table": "t", "position": [{"field": "at", "kind": "text"}], "operation": "op", "after": "row"}
    space = workspace(rules_for("custom", choices=WAIVED, layout=layout | {"operations": {"I": "insert"}}))
    first, second = ({"t": "shop.t", "at": "p" * 5000 + str(n), "op": "I", "row": {"id": n}} for n in (1, 2))
    space.deliver("1.jsonl", [first]).run()
    release = space.deliver("2.jsonl", [first, second]).run()
    assert release.is_incremental
    assert (release.values("shop.t", "id"), release.counts["repeat"]) == ([(1,), (2,)], 1)
