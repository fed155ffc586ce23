"""The history of a real capture, written in each format, gives the source database's tables back."""

import pytest

from cdc_assets_tests.producers import writers
from cdc_assets_tests.producers.history import SHOP
from cdc_assets_tests.support import capture

PROVEN = ["goldengate", "maxwell", "dms_json", "snowflake", "custom", "debezium_sqlserver", "debezium_oracle"]
WAIVED = ["dms_csv", "dms_parquet", "datastream", "sqlserver"]


@pytest.mark.parametrize("name", PROVEN + WAIVED)
def test_tables_equal_the_source_database(workspace, name):
    rules, files = getattr(writers, name)()
    project = workspace(rules)
    for path, content in files.items():
        project.write(path, content)

    release = project.run()

    capture(SHOP).assert_matches(release)
    assert release.problems() == []
    assert release.with_status("complete" if name in PROVEN else "unproven") == set(capture(SHOP).tables)
    assert release.counts["repeat"] > release.counts["applied"] // 10
    for table, dump in capture(SHOP).dumps["final"].items():
        if table in rules["tables"]:
            assert {column for column in release.types(table) if not column.startswith("_cdc_")} == set(dump["columns"])
