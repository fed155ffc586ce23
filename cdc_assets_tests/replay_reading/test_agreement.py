"""The engine and the replay must read every export alike, however wrong it is. A run fails where they do not.

CDC_FUZZ_SEEDS=50 runs each kind of export with that many seeds, and CDC_FUZZ_SIZE sets about how many records it has.
"""

import os
from functools import partial
from random import Random

import pytest

from cdc_assets_tests.replay_reading import binary_exports, described_exports, exports
from cdc_assets_tests.support import Workspace

SEEDS = range(int(os.environ.get("CDC_FUZZ_SEEDS", "1")))
SIZE = int(os.environ.get("CDC_FUZZ_SIZE", "160"))
EXPORTS = [
    exports.declared_values,
    exports.carried_values,
    exports.widened_values,
    exports.wal2json_values,
    exports.respelled_values,
    exports.keys,
    exports.postgres_records,
    exports.mysql_records,
    exports.wal2json_records,
    exports.other_connectors_and_wrappers,
    exports.json_files,
    described_exports.csv_files,
    binary_exports.avro_files,
    binary_exports.parquet_files,
    binary_exports.delta_table,
]
BY_NAME = {export.__name__: export for export in EXPORTS} | {
    f"{format}_records": partial(described_exports.described_records, format) for format in described_exports.FORMATS
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", BY_NAME)
def test_both_sides_read_a_faulty_export_alike(tmp_path, name, seed):
    rules, files = BY_NAME[name](Random(seed), SIZE)
    workspace = Workspace(tmp_path, rules)
    for path, data in files.items():
        workspace.write(path, data)

    counts = workspace.run().counts

    assert counts["applied"] + counts["withheld"] > 0, "nothing was sound, so little was compared"
    assert counts["invalid"] + counts["unreadable"] > 0, "nothing was wrong, so little was compared"


def test_a_header_may_have_quoted_names_after_spaces(tmp_path):
    workspace = Workspace(tmp_path, exports.lenient_rules("dms", {"shop.a": {}}))
    workspace.deliver("a.csv", ['"Op", "AR_H_CHANGE_SEQ", "id", "v"', '"I", 1, 7, "a, b"'])
    assert workspace.run().values("shop.a", "id", "v") == [("7", "a, b")]
