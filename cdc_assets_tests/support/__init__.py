"""What tests share: a workspace to run in, a writer of Debezium logs, and real exports with their source's dumps.

log = Log()
workspace = Workspace(tmp_path, rules_for("a", block="skip_transaction"))
release = workspace.deliver("1.jsonl", log.commit(insert("a", id=1, v="x"))).run()
assert release.values("public.a", "id", "v") == [(1, "x")]

shop = capture("debezium_pg")
shop.assert_matches(Workspace(tmp_path, shop.rules()).scatter(shop.lines, seed=1).run())
"""

from cdc_assets_tests.support.captures import CAPTURE_NAMES, Capture, capture
from cdc_assets_tests.support.log import UNAVAILABLE, Change, Log, delete, insert, key_change, truncate, update
from cdc_assets_tests.support.published import Published, read_parquet
from cdc_assets_tests.support.workspace import Workspace, as_line, rules_for, without

__all__ = [
    "CAPTURE_NAMES",
    "UNAVAILABLE",
    "Capture",
    "Change",
    "Log",
    "Published",
    "Workspace",
    "as_line",
    "capture",
    "delete",
    "insert",
    "key_change",
    "read_parquet",
    "rules_for",
    "truncate",
    "update",
    "without",
]
