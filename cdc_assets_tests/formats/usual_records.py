"""Records that the quick ways take, for the tests that hold those to the reader."""

import pytest

from cdc_assets.contract.native import native_module
from cdc_assets_tests.support import rules_for

needs_sieve = pytest.mark.skipif(not native_module("cdc_assets.formats"), reason="the compiled reader was not built")
SOURCE = {"connector": "postgresql", "name": "shop", "schema": "public", "table": "a", "snapshot": "false"} | {
    "ts_ms": 1_700_000_000_000,
    "ts_us": 1_700_000_000_000_123,
    "txId": 9,
    "lsn": 1040,
    "sequence": '["990","1040"]',
}
CHANGE = {"before": {"id": 2, "v": "a"}, "after": {"v": "é", "id": 2, "n": 1}, "source": SOURCE, "op": "u", "ts_ms": 5}
COUNTS = [{"data_collection": "public.a", "event_count": 2}, {"data_collection": "public.b", "event_count": 1}]
USUAL = [
    CHANGE | {"transaction": {"id": "9:1040"}},
    CHANGE | {"transaction": None},
    CHANGE | {"op": "d", "after": None, "transaction": {"id": "9:1040"}},
    CHANGE | {"source": SOURCE | {"table": "out_of_scope"}},
    CHANGE | {"op": "r", "before": None, "source": SOURCE | {"snapshot": "true"}},
    {"status": "BEGIN", "id": "9:1000", "event_count": None, "data_collections": None, "ts_ms": 7},
    {"status": "END", "id": "9:1100", "event_count": 3, "data_collections": COUNTS},
]
ODD_TEXTS = [
    *("-0", "-0.0", "1E3", "1.50", "1e999", " 2", "2 ", "[2]", '{"v":2}', "9" * 4301, r'"\u00e9\/"', r'"\ud83d\ude00"'),
    *('2,"v" :3', '2,"v":3', r'2,"a\\":3', r'"{\"v\":2}"', r'"a\\"', '"a : b"', '":"', r'",\"v\":"', '"}"', '"\x7f"'),
]


def rules_with(columns, key=("id",), **export):
    rules = rules_for("a")
    rules["export"] |= export
    rules["tables"]["public.a"] |= {"key": key, "columns": {name: kind for name, kind in columns.items() if kind}}
    return rules
