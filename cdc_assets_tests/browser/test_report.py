"""The HTML report of the example, in a real browser."""

import shutil

import pytest

from cdc_assets import Project
from cdc_assets.example import copy_example

pytestmark = pytest.mark.browser


def test_the_report_shows_a_block_and_then_its_healing(tmp_path, page, screenshot):
    project = Project(copy_example(tmp_path / "shop"))

    def open_report():
        project.run()
        project.report(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())

    page.set_viewport_size({"width": 1120, "height": 860})
    open_report()
    screenshot("report")
    assert page.inner_text("h1") == "4 of 6 tables are complete"
    assert "Export the missing records again" in page.inner_text("#problems")
    *shares, total = map(int, page.locator("#accounting td.count").all_inner_texts())
    assert sum(shares) == total == 741
    widths = [part.bounding_box()["width"] for part in page.locator("#accounting .bar span").all()]
    assert [width / sum(widths) for width in widths] == pytest.approx([share / total for share in shares], abs=0.01)

    shutil.copy(tmp_path / "shop/later/late-batch.jsonl", tmp_path / "shop/export")
    open_report()
    screenshot("report-healed", full_page=True)
    assert page.inner_text("h1") == "6 of 6 tables are complete"
    assert "Resolved: 2" in page.inner_text("#changes")
