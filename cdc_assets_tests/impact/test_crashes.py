"""Stop a command at each of its durable writes in turn, and run it again."""

import itertools
import os
import shutil
import subprocess
import sys

import pytest

from cdc_assets_tests.impact.shop import Shop

CHANGE = "update public.orders set customer = 'secret-2' where id = 1"
DIE_BEFORE_COMMIT = """
import os, sys, duckdb
from cdc_assets.contract.rules_file import load_rules
from cdc_assets.impact.mart import Mart
duckdb.DuckDBPyConnection.commit = lambda db: os._exit(9)
Mart(load_rules(sys.argv[1])).prove(apply=True)
"""


class Crash(BaseException):
    pass


def crash_at_each_write(shop, monkeypatch, command):
    """Yields after each crash, with the folder as the crash left it. Each attempt starts from the same files."""
    start = shutil.copytree(shop.folder, shop.folder.parent / "start")
    rename = os.replace
    for fatal in itertools.count():
        shutil.rmtree(shop.folder)
        shutil.copytree(start, shop.folder)
        writes = iter(range(fatal))

        def replace(draft, path, writes=writes):
            if next(writes, None) is None:
                raise Crash
            rename(draft, path)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(os, "replace", replace)
                command(shop.mart)
        except Crash:
            yield
        else:
            assert fatal >= 3
            return


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop")


def test_baseline(shop, monkeypatch):
    for _ in crash_at_each_write(shop, monkeypatch, lambda mart: mart.baseline()):
        assert not shop.mart.baseline().is_failure
        assert shop.rows() == shop.rebuilt()


def test_consume(shop, monkeypatch):
    shop.mart.baseline()
    shop.change(CHANGE)
    for _ in crash_at_each_write(shop, monkeypatch, lambda mart: mart.consume()):
        shop.prune()
        assert shop.mart.consume().facts["updated"] == 1
        assert len(list(shop.store.glob("impact/totals/batches/*"))) == 1
        assert shop.mart.prove().facts["changed"] == 2


def test_prove_and_apply(shop, monkeypatch):
    shop.mart.baseline()
    before = shop.rows()
    shop.capture(CHANGE)
    for _ in crash_at_each_write(shop, monkeypatch, lambda mart: mart.prove(apply=True)):
        assert shop.rows() in (before, shop.rebuilt())
        shop.mart.prove(apply=True)
        [batch] = shop.mart.status().facts["batches"]
        assert (batch["status"], batch["changed"], batch["applied"]) == ("completed", 2, True)
        assert shop.rows() == shop.rebuilt()


def test_a_process_that_dies_inside_the_repair_applies_nothing(shop):
    shop.mart.baseline()
    before = shop.rows()
    shop.capture(CHANGE)
    assert subprocess.run([sys.executable, "-c", DIE_BEFORE_COMMIT, shop.rules_path]).returncode == 9
    assert shop.rows() == before
    assert shop.mart.prove(apply=True).facts["changed"] == 2
