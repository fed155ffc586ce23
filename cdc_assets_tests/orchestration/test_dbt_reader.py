"""examples/dbt_reader, with a real dbt-duckdb. `make test-dbt` installs it and names it in DBT."""

import json
import os
import shutil
import subprocess
from collections import Counter
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from cdc_assets import Project
from cdc_assets.example import copy_example

pytestmark = pytest.mark.dbt
ROOT = Path(__file__).parents[2]


def test_dbt_stops_at_a_blocked_table_and_reads_the_healed_one(tmp_path):
    rules = copy_example(tmp_path / "shop")
    folder = shutil.copytree(ROOT / "examples/dbt_reader", tmp_path / "dbt")

    def build():
        store = {"CDC_STORE": str(Project(rules).run().release.folder.parents[1]), "DO_NOT_TRACK": "1"}
        command = [os.environ.get("DBT", "dbt"), "build"]
        return subprocess.run(command, cwd=folder, env=os.environ | store, capture_output=True, text=True)

    blocked = build()
    assert blocked.returncode == 1 and "FAIL 1 orders_are_complete" in blocked.stdout, blocked.stdout

    shutil.copy(rules.parent / "later/late-batch.jsonl", rules.parent / "export")
    healed = build()
    assert healed.returncode == 0, healed.stdout
    expected = Counter()
    for order in map(json.loads, (ROOT / "expected_tables/2-healed/public.orders.jsonl").read_text().splitlines()):
        expected[order["status"]] += Decimal(order["total"])
    with duckdb.connect(folder / "shop.duckdb", read_only=True) as connection:
        assert dict(connection.sql("select status, revenue from revenue_by_status").fetchall()) == expected
