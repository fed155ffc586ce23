"""The draft for a real history, in each format, says what the source database says."""

import pyarrow as pa
import pytest

from cdc_assets_tests.producers import writers
from cdc_assets_tests.profiling.drafting import draft, lines
from cdc_assets_tests.support import capture

WRITTEN = ["goldengate", "maxwell", "dms_json", "dms_parquet", "datastream", "sqlserver", "snowflake"]
CAPTURED = ["debezium_pg", "debezium_pg_noschema", "debezium_mysql", "wal2json_v2"]


def assert_agrees(drafted, known):
    rules = drafted.rules
    assert (rules.source.format, rules.source.begins) == (known["export"]["format"], known["export"]["begins"])
    assert rules.rules.completeness == known["rules"].get("completeness", "proven")
    assert {name: drafted.keys.get(name) for name in known["tables"]} == {
        name: table["key"] for name, table in known["tables"].items()
    }
    assert drafted.blockers == ""
    assert "Unreadable" not in drafted.notes


@pytest.mark.parametrize("name", [*WRITTEN, "debezium_sqlserver", "debezium_oracle"])
def test_each_format_is_recognised_and_its_keys_are_guessed(tmp_path, name):
    known, files = getattr(writers, name)()

    drafted = draft(tmp_path, files)

    assert_agrees(drafted, known)
    assert all("# GUESS" in line for line in drafted.text.splitlines() if line.startswith("    key:"))


@pytest.mark.parametrize("name", CAPTURED)
def test_keys_that_the_records_state_are_no_guess(tmp_path, name):
    drafted = draft(tmp_path, {"dump": lines(capture(name).raw)})

    assert_agrees(drafted, capture(name).rules())
    assert not any(table.key.is_guess for table in drafted.profile.tables)


@pytest.mark.parametrize("name", CAPTURED[:3])
def test_values_alone_give_the_same_keys_as_guesses(tmp_path, name):
    drafted = draft(tmp_path, {"dump": lines(capture(name).lines)})

    assert_agrees(drafted, capture(name).rules())
    assert all(table.key.is_guess for table in drafted.profile.tables)


def test_a_draft_rebuilds_the_source_database(tmp_path):
    shop = capture("debezium_pg")

    release = draft(tmp_path, {"dump": lines(shop.raw)}).run()

    shop.assert_matches(release)
    assert release.with_status("complete") >= set(shop.tables)


def test_csv_without_a_header_gets_numbered_columns(tmp_path):
    known, files = writers.dms_csv()

    drafted = draft(tmp_path, files)

    for name, table in known["export"]["files"].items():
        numbered = drafted.rules.source.files[name].columns
        assert (len(numbered), numbered[-1]) == (len(table["columns"]), "AR_H_CHANGE_SEQ")
        assert [table["columns"][numbered.index(column)] for column in drafted.keys[name]] == known["tables"][name][
            "key"
        ]


def test_a_dms_load_with_a_header_and_a_renamed_sequence(tmp_path):
    files = {
        "shop/a/LOAD00000001.csv": "id;v;seq\n1;x;\n2;y;\n",
        "shop/a/20250304-1.csv": f"Op;id;v;seq\nU;1;z;{1:035}\nD;2;y;{2:035}\n",
    }

    assert draft(tmp_path, files).run().values("shop.a", "id", "v") == [("1", "z")]


def test_a_delta_table_is_named_after_its_folder(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    feed_on = {"delta.enableChangeDataFeed": "true"}
    deltalake.write_deltalake(tmp_path / "export", pa.table({"id": [1, 2], "v": ["x", "y"]}), configuration=feed_on)
    deltalake.DeltaTable(tmp_path / "export").delete("id = 1")

    drafted = draft(tmp_path, {})

    assert not drafted.profile.begins.is_guess
    assert drafted.run().values("export", "id", "v") == [(2, "y")]

    (tmp_path / "export" / "_delta_log" / f"{0:020}.json").unlink()
    assert "lacks version 0" in draft(tmp_path, {}).notes


def test_flattened_records_that_name_no_schema(tmp_path):
    records = [{"id": n, "__op": "c", "__table": "a", "__lsn": n, "__deleted": "false"} for n in (1, 2)]

    drafted = draft(tmp_path, {"1.jsonl": lines(records)})

    assert drafted.keys == {"source.a": ["id"]}
    assert "name no schema" in drafted.notes


def test_an_unknown_format_gets_a_skeleton(tmp_path):
    drafted = draft(tmp_path, writers.custom()[1])

    assert "not read as any built-in format" in drafted.blockers
    for line in ("format: custom", "table: head.entity", "operation: head.kind", "position: head.seq"):
        assert line in drafted.text
    assert "{commit: end, d: delete, i: insert, u: update}" in drafted.text
