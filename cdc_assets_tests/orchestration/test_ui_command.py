"""What `cdc-assets ui` refuses before it starts anything. The browser tests cover the running server."""

import socket

import dagster as dg
import pytest
from filelock import FileLock

from cdc_assets import CdcError, build_definitions
from cdc_assets.contract.observer import Observer
from cdc_assets.orchestration.server import serve
from cdc_assets_tests.support import rules_for


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


def test_a_second_server_for_one_store_is_refused(workspace, busy_port):
    shop = workspace(rules_for("a"))
    with FileLock(shop.store / "dagster/lock"), pytest.raises(CdcError, match="Another `cdc-assets ui`"):
        serve(shop.save_rules(), busy_port, Observer())


def test_an_abandoned_run_is_failed_and_a_busy_port_is_named(workspace, busy_port):
    shop = workspace(rules_for("a"))
    home = shop.store / "dagster"
    home.mkdir(parents=True)
    job = build_definitions(shop.save_rules()).resolve_job_def("rebuild_tables")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        run = instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED)
        with pytest.raises(CdcError, match=f"port {busy_port}.*\n.*--port"):
            serve(shop.save_rules(), busy_port, Observer())
        assert instance.get_run_by_id(run.run_id).is_failure
