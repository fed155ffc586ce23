"""Deliver one generated case in several ways. A case is a scenario without expectations."""

import os
import shutil
from contextlib import contextmanager
from itertools import pairwise
from random import Random

import yaml

from cdc_assets.contract.errors import Blocker
from cdc_assets_tests.properties.source import TABLES
from cdc_assets_tests.support import Workspace, read_parquet
from cdc_assets_tests.support.scenario import records_of, rules_of

_PRODUCERS = ("postgres", "mysql", "postgres", "wal2json", "postgres", "mysql_without_gtids")


def seeds(count):
    """The first `count`, or those that CDC_SEEDS gives as `200` or `200-300`."""
    return range(*map(int, os.environ.get("CDC_SEEDS", str(count)).split("-")))


def producer_for(seed):
    return _PRODUCERS[seed % len(_PRODUCERS)]


def make_case(producer, begins, log, choices, history=TABLES):
    scope = {"rows": dict.fromkeys(TABLES), "history": dict.fromkeys(history)}
    return {"producer": producer, "export": {"begins": begins}, "rules": choices, **scope, "log": log}


def everything(release):
    """With what only the engine's own state could get wrong: dispositions, repeats and the records behind problems."""
    ledger = release.release.files("ledger", "events")
    reports = {name: release.report(name) for name in ("accounting", "problem_sources")} | {
        "ledger": read_parquet(*ledger)
    }
    return release.accepted() | {name: sorted(map(repr, rows)) for name, rows in reports.items()}


def unpublished(workspace):
    """Or else a full run would keep the last release, unless the gate finds a fault in it."""
    shutil.rmtree(workspace.store / "published", ignore_errors=True)
    return workspace


@contextmanager
def shown_on_failure(case):
    """Attach the case to a failure, ready to be cut down and pasted among the scenarios."""
    try:
        yield
    except Exception as error:
        given = yaml.safe_dump({name: value for name, value in case.items() if name != "log"}, default_flow_style=None)
        error.add_note(f"{given}log: |\n" + "".join(f"  {line}\n" for line in case["log"].splitlines()))
        raise


class Deliveries:
    """Each way delivers into a new workspace. A run that a blocker stops gives None."""

    def __init__(self, case, folder, seed, engine=None):
        self.records = [record for _, record in records_of(case)]
        self.rules = rules_of(case)
        self._folder = folder
        self._seed = seed
        self._engine = engine

    def at_once(self, waived_share=0.0):
        """In the log's order, in one file. Problems that it waives stay waived for the later deliveries."""
        random = Random(self._seed)
        workspace = self._workspace("at-once").deliver("all.jsonl", self.records)
        release = _run(workspace)
        problems = sorted(release.problems() if release else [], key=lambda problem: problem["problem_id"])
        if waived := [problem for problem in problems if random.random() < waived_share]:
            self.rules = workspace.waive(*waived).rules
            return _run(workspace)
        return release

    def shuffled(self, batches):
        """In any order and with some records twice, running after each batch."""
        random = Random(self._seed)
        records = self.records + random.sample(self.records, len(self.records) // 3)
        return self._in_batches("shuffled", random.sample(records, len(records)), batches)

    def in_order(self, batches, first=0):
        """In the log's order, cut anywhere after the `first` records, running after each batch."""
        return self._in_batches("in-order", self.records, batches, first)

    def _in_batches(self, name, records, batches, first=0):
        places = range(first + 1, len(records))
        cuts = sorted(Random(self._seed).sample(places, min(batches - 1, len(places))))
        workspace = self._workspace(name)
        return [_run(workspace.deliver(f"{a}.jsonl", records[a:b])) for a, b in pairwise([0, *cuts, len(records)])]

    def _workspace(self, name):
        return Workspace(self._folder / name, self.rules, self._engine)


def _run(workspace):
    try:
        return workspace.run()
    except Blocker:
        return None
