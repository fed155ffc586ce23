"""Tasks that share one database."""

import threading

import duckdb
import pytest

from cdc_assets.release.database import connect
from cdc_assets.release.sessions import LocalSessions

ENDLESS = "select sum(hash(range)) from range(1000000000000000)"


def test_results_keep_the_order_of_their_tasks():
    with connect(threads=2) as connection:
        results = LocalSessions(connection).map(lambda db, n: db.execute(f"select {n}").fetchone()[0], range(9))
    assert results == list(range(9))


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failure_stops_the_other_queries(failure):
    is_running, stopped = threading.Event(), []

    def task(db, fails):
        if fails:
            is_running.wait()
            raise failure
        try:
            db.execute(f"{ENDLESS} where range > 0 or announce(range)")
        except duckdb.InterruptException:
            stopped.append(True)

    with connect(threads=2) as connection:
        connection.create_function("announce", lambda _: is_running.set() or True, ["BIGINT"], "BOOLEAN")
        with pytest.raises(failure):
            LocalSessions(connection).map(task, [True, False])
    assert stopped
