"""Fixtures for every test."""

import itertools

import pytest

from cdc_assets.formats.containers import json_lines, sheets
from cdc_assets.formats.debezium import sieve

pytest.register_assert_rewrite("cdc_assets_tests.support")


@pytest.fixture
def workspace(tmp_path):
    """Makes a `Workspace` from rules. Each call gives a new folder."""
    from cdc_assets_tests.support import Workspace  # Imported late, so that its assertions are rewritten.

    numbers = itertools.count(1)
    return lambda rules, engine=None: Workspace(tmp_path / f"workspace-{next(numbers)}", rules, engine)


@pytest.fixture
def eager_sieve(monkeypatch):
    """Has the engine read even a few lines as sheets."""
    monkeypatch.setattr(json_lines, "_SIEVED_BYTES", range(2**30))
    monkeypatch.setattr(sheets, "FEWEST_LINES", 1)
    monkeypatch.setattr(sieve, "_FEWEST_ROWS", 1)
