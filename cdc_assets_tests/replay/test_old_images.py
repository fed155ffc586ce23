"""A large first run leaves old images out, and starts over with them only if copies of an event differ."""

import logging

import pytest

from cdc_assets.replay import advance, intake
from cdc_assets_tests.replay.replayer import Replayer, facts, restarts
from cdc_assets_tests.support import Log, insert, rules_for, update

OLD = {"id": 1, "v": "old"}


@pytest.fixture
def records():
    """The one before the last is an update with an old image."""
    log = Log()
    records = log.commit(insert("a", **OLD)) + log.commit(update("a", id=1, v="new"))
    records[-2]["before"] = OLD
    return records


@pytest.fixture
def replayer(tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "cdc_assets.replay")
    monkeypatch.setattr(advance, "FEW_RECORDS", 0)
    return Replayer(tmp_path, rules_for("a"))


def run_as_if_large(replayer, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(intake, "SHARD_BYTES", 500)
        return facts(replayer.run(**options))


def later(event):
    """The same event, as a connector may send it again."""
    return event | {"source": event["source"] | {"ts_ms": event["source"]["ts_ms"] + 1}}


def test_copies_with_the_same_images_need_none(replayer, records, caplog):
    replayer.deliver([*records, records[-2], later(records[-2])])
    assert run_as_if_large(replayer) == replayer.afresh()
    assert restarts(caplog) == []


@pytest.mark.parametrize(
    ("change", "reasons"),
    [
        ({"before": OLD | {"v": "other"}}, {"conflicting_copy"}),
        ({"after": OLD | {"v": "other"}}, {"conflicting_copy"}),
        ({"before": dict(reversed(OLD.items()))}, set()),
    ],
)
def test_copies_that_differ_are_compared_by_value(replayer, records, caplog, change, reasons):
    found = run_as_if_large(replayer.deliver([*records, records[-2] | change]))
    assert found == replayer.afresh()
    assert {problem.reason for problem in found["problems"]} == reasons
    [said] = restarts(caplog)
    assert "copies of an event differ" in said


@pytest.mark.parametrize(("change", "restart_count"), [({}, 0), ({"before": OLD | {"v": "other"}}, 1)])
def test_a_held_event_meets_its_copy_in_a_later_run(replayer, records, caplog, change, restart_count):
    run_as_if_large(replayer.deliver(records[:-1]))
    replayer.deliver([later(records[-2]) | change, records[-1]])
    assert run_as_if_large(replayer) == replayer.afresh()
    assert len(restarts(caplog)) == restart_count
