"""The example in the Dagster UI, from the first run to the healed table."""

import shutil

import pytest

from cdc_assets import open_release
from cdc_assets.example import copy_example
from cdc_assets_tests.browser.server import Server

pytestmark = pytest.mark.browser
SENSOR = "new_export_batches"
ORDERS_HEALTH = "/assets/current_state/public/orders?view=checks&checkDetail=table_health"


@pytest.fixture
def rules(tmp_path):
    rules = copy_example(tmp_path / "shop")
    rules.write_text(rules.read_text() + "monitoring: {sensor_seconds: 10}\n")
    return rules


@pytest.fixture
def server(rules):
    server = Server(rules)
    yield server
    server.stop()


def see(page, text):
    page.get_by_text(text).locator("visible=true").first.wait_for()


def test_the_sensor_heals_a_blocked_table(rules, server, page, screenshot):
    server.wait_until(lambda: "Ctrl-C" in server.printed)
    first_page = next(word for word in server.printed.split() if word.startswith(server.url))
    assert server.addresses() == {"127.0.0.1"}
    server.wait_for_runs(1)
    blocked = open_release(rules.parent / ".cdc").id

    page.set_viewport_size({"width": 2800, "height": 2000})  # zoomed out further, an asset hides its checks
    page.goto(first_page)
    see(page, "1 / 2 Passed")
    screenshot("blocked")
    page.get_by_role("button", name="Materialize all").click()
    see(page, "Launched run")
    server.wait_for_runs(2)
    assert open_release(rules.parent / ".cdc").id == blocked

    page.goto(server.url + ORDERS_HEALTH)
    for text in ("incomplete_transaction", "public.order_items", "Export the missing records again"):
        see(page, text)
    screenshot("warning")

    page.goto("about:blank")
    shutil.copy(rules.parent / "later/late-batch.jsonl", rules.parent / "export")
    server.wait_for_runs(3)
    assert server.runs() == [("SUCCESS", SENSOR), ("SUCCESS", None), ("SUCCESS", SENSOR)]
    assert {state["status"] for state in open_release(rules.parent / ".cdc").report_rows("table_state")} == {"complete"}
    page.goto(first_page)
    page.get_by_text("2 / 2 Passed").nth(5).wait_for()
    screenshot("healed")

    page.goto("about:blank")
    added = rules.read_text().replace("\ntables:\n", "\ntables:\n  public.returns: {key: [id]}\n")
    rules.write_text(added.replace("\nexpected:", "\n# expected:"))
    server.wait_for_runs(4)
    assert server.runs()[3:] == [("SUCCESS", SENSOR)]
    page.goto(f"{server.url}/assets/current_state/public/returns")
    see(page, "public.returns")

    assert server.stop() == (0, [])
