"""The examples, from export files to a repaired mart, and the SQL for Snowflake."""

import runpy
import shutil
from decimal import Decimal

import pytest
import sqlglot
import yaml

from cdc_assets import Project
from cdc_assets.contract.errors import UsageError
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.rules_file import load_rules
from cdc_assets.impact.mart import Mart
from cdc_assets.impact.snowflake import SnowflakeAccount, setup_sql, unload_sql
from cdc_assets_tests.impact.examples import EXAMPLES, Example
from cdc_assets_tests.impact.shop import counts

ACCOUNT = SnowflakeAccount("analytics", "etl")


def test_the_sql_mart_with_releases_pruned_at_once(tmp_path):
    example = Example("impact", tmp_path)
    rules = example.folder / "cdc.yml"
    rules.write_text(rules.read_text() + "retention: {releases: 1, minutes: 0}\n")
    mart = Mart(load_rules(rules), "customer_totals")
    Project(rules).run()
    mart.baseline()
    shutil.copy2(example.folder / "later" / "002.jsonl", example.folder / "export")
    Project(rules).run()
    mart.consume()
    assert counts(mart.prove(apply=True, full=True)) == ("COMPLETED", 3, 2, 1, 0)
    assert example.rows("customer_totals") == [(2, 2, 1750), (3, 1, 2000), (4, 1, 325)]


def test_snowflake_streams_from_files_to_a_proof(tmp_path):
    example = Example("snowflake", tmp_path)
    rules = example.folder / "cdc.yml"
    unload, mart = runpy.run_path(example.folder / "unload.py")["unload"], Mart(load_rules(rules))
    unload(1)
    Project(rules).run()
    mart.baseline()
    unload(2)
    Project(rules).run()
    assert [mart.consume().facts[kind] for kind in ("inserted", "updated", "deleted")] == [0, 2, 0]
    assert counts(mart.prove(apply=True, full=True)) == ("COMPLETED", 3, 2, 1, 0)
    assert example.rows("customer_totals") == [("ben", Decimal("17.5")), ("cleo", 20), ("dev", Decimal("3.25"))]


def snowflake_rules(tables, format="snowflake"):
    return Rules.model_validate({"export": {"location": "e", "format": format, "begins": "empty"}, "tables": tables})


def test_the_snowflake_role_can_only_read_streams_and_write_the_stage():
    script = setup_sql(snowflake_rules({"shop.Order Lines": {"key": ["ID"]}}), ACCOUNT)
    grants = [line.removesuffix(' TO ROLE "CDC_UNLOADER";') for line in script.splitlines() if line.startswith("GRANT")]
    assert grants == [
        'GRANT USAGE ON WAREHOUSE "ETL"',
        'GRANT USAGE ON DATABASE "ANALYTICS"',
        'GRANT USAGE ON SCHEMA "ANALYTICS"."CDC"',
        'GRANT USAGE ON SCHEMA "ANALYTICS"."SHOP"',
        'GRANT READ, WRITE ON STAGE "ANALYTICS"."CDC"."UNLOADS"',
        'GRANT SELECT ON TABLE "ANALYTICS"."SHOP"."Order Lines"',
        'GRANT SELECT ON STREAM "ANALYTICS"."CDC"."shop__Order Lines"',
    ]


def test_the_snowflake_unload_stamps_each_batch_and_keeps_names_as_text():
    rules = snowflake_rules({"SHOP.ORDERS": {"key": ["ID"], "columns": {"PAID_AT": "TIMESTAMPTZ"}}})
    script = unload_sql(rules, SnowflakeAccount("""o'; drop "it" \\""", "etl"))
    [copy] = [part for part in sqlglot.parse(script, "snowflake") if isinstance(part, sqlglot.exp.Copy)]
    select = copy.find(sqlglot.exp.Select)
    assert select.named_selects == ["*", "CDC_BATCH", "CDC_BATCH_ROWS"]
    assert select.find(sqlglot.exp.Table).catalog == """o'; drop "it" \\"""
    assert 'TO_VARCHAR("PAID_AT"' in script
    with pytest.raises(UsageError, match="format: snowflake"):
        unload_sql(snowflake_rules({"SHOP.ORDERS": {"key": ["ID"]}}, "debezium"), ACCOUNT)


def test_the_reference_workflow_runs_only_when_dispatched():
    workflow = yaml.load((EXAMPLES / "impact" / "workflow.yml").read_text(), yaml.BaseLoader)
    assert list(workflow["on"]) == ["workflow_dispatch"]
    assert workflow["on"]["workflow_dispatch"]["inputs"]["apply"]["default"] == "false"
