"""The sieve and the shortcut through PostgreSQL's records must give just what the reader gives without them."""

import copy
import json
import re
import tracemalloc

import pytest

from cdc_assets.formats.debezium import reader, sieve
from cdc_assets.formats.debezium.shortcut import Shortcut
from cdc_assets_tests.support import UNAVAILABLE, rules_for

ABSENT = object()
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
ODD_VALUES = [
    *(ABSENT, None, True, 0, -1, 1.5, 2**63, 2**70, [], {}, "", "7", "true", "last", "incremental", UNAVAILABLE),
    *("r", "c", "d", "t", "m", "BEGIN", "END", "public.b", "db.public.a", "mysql"),
    *("9:01040", "09:7", "9:", "9:7\n", "9:7:1", "٩:7", '[null,"7"]', '["07","8"]', '["5",null]', '["5","8"]x'),
]


def paths_in(value, path=()):
    for step in value if type(value) is dict else range(len(value)) if type(value) is list else ():
        yield (*path, step)
        yield from paths_in(value[step], (*path, step))


def odd_records(record, values=ODD_VALUES):
    for *steps, last in [*paths_in(record), *((name,) for name in ("status", "source", "payload", "__op", "value"))]:
        for value in values:
            holder = changed = copy.deepcopy(record)
            for step in steps:
                holder = holder[step]
            holder[last] = value
            if value is ABSENT:
                del holder[last]
            yield changed


ODD_TEXTS = [
    *("-0", "-0.0", "1E3", "1.50", "1e999", " 2", "2 ", "[2]", '{"v":2}', "9" * 4301, r'"\u00e9\/"', r'"\ud83d\ude00"'),
    *('2,"v" :3', '2,"v":3', r'2,"a\\":3', r'"{\"v\":2}"', r'"a\\"', '"a : b"', '":"', r'",\"v\":"', '"}"', '"\x7f"'),
]
INVALID_TEXTS = ["02", "2.", "+2", "tru", '"a"b"', '"\t"', r'"\x"', r'"\ud800"', r'"\udc00"', "2}", "", "NaN"]


def with_texts(record, texts, **spelling):
    """Each text as the value of each member."""
    lines = (json.dumps(marked, **spelling) for marked in odd_records(record, ["MARK"]))
    return [line.replace('"MARK"', text) for line in lines if re.search(': ?"MARK"', line) for text in texts]


def with_cells_as_text(row):
    """A cell may be a JSON number, a boolean, or the same as a string."""
    cells = json.loads(row.get("image") or "[]", parse_int=str)
    return row | {"image": [json.dumps(cell) if type(cell) is bool else cell for cell in cells]}


def assert_alike(quickly, plainly):
    for rows, expected in zip(quickly[:3], plainly[:3], strict=True):
        in_order = (
            sorted(each, key=lambda row: (row["record_id"], row["table_name"] or "")) for each in (rows, expected)
        )
        for row, expected_row in zip(*in_order, strict=True):
            assert with_cells_as_text(row) == with_cells_as_text(expected_row)
    assert quickly.facts == plainly.facts


@pytest.fixture
def lines_left(read, monkeypatch, eager_sieve):
    """Reads the records both ways, and counts those that `way` left to the reader."""

    def compare(way, records, **limits):
        rules = rules_for("a") | {"limits": limits}
        rules["tables"]["public.a"]["columns"] = {"n": "SMALLINT"}
        left, take = [], way.__call__
        with monkeypatch.context() as patch:
            patch.setattr(way, "__call__", lambda *arguments: left.append(take(*arguments)) or left[-1])
            patch.setattr(reader, "PostgresSieve" if way is Shortcut else "Shortcut", lambda *_: None)
            quickly = read(records, rules)
            patch.setattr(reader, way.__name__, lambda *_: None)
            assert_alike(quickly, read(records, rules))
        return sum(map(len, left))

    return compare


@pytest.mark.parametrize("usual", USUAL)
@pytest.mark.parametrize(("way", "is_wrapped"), [(sieve.PostgresSieve, False), (Shortcut, False), (Shortcut, True)])
def test_odd_values_read_alike(lines_left, usual, way, is_wrapped):
    records = [
        record
        for odd in odd_records(usual)
        if "payload" not in odd or way is Shortcut
        for record in (usual, usual, odd)
    ]
    records = [{"schema": None, "payload": record} for record in records] if is_wrapped else records
    assert 0 < lines_left(way, records) < len(records) / 3


@pytest.mark.parametrize("usual", USUAL)
@pytest.mark.parametrize("spelling", [{}, {"separators": (",", ":"), "ensure_ascii": False}])
def test_odd_spellings_read_alike_in_sheets(lines_left, usual, spelling):
    odd = [line for line in with_texts(usual, ODD_TEXTS, **spelling) if '"payload"' not in line]
    lines = [json.dumps(USUAL[0]), json.dumps(usual, **spelling), *odd]
    assert 0 < lines_left(sieve.PostgresSieve, lines) < len(lines) - 2


@pytest.mark.parametrize("text", INVALID_TEXTS)
def test_a_block_with_invalid_json_has_no_sheet(lines_left, text):
    lines = [json.dumps(USUAL[0]), *with_texts(USUAL[0], [text])][:8]
    assert lines_left(sieve.PostgresSieve, lines) == len(lines)


@pytest.mark.parametrize(("spare_bytes", "left"), [(0, 5), (1, 1)])
def test_a_carriage_return_counts_towards_the_limit(lines_left, spare_bytes, left):
    line = json.dumps(USUAL[0])
    assert lines_left(sieve.PostgresSieve, [line + "\r"] * 5, record_size=len(line) + spare_bytes) == left


def test_a_value_that_spans_lines_is_in_no_sheet(lines_left):
    start = '{"status": "BEGIN", "id": "9:1", "event_count":'
    assert lines_left(sieve.PostgresSieve, [*[start + " 1}"] * 3, start, "12345}"]) == 2


@pytest.mark.parametrize("odd", ["\n" * 600_000, json.dumps(USUAL[0]) + " " * 300_000], ids=["blank", "padded"])
def test_odd_lines_take_little_memory(read, odd):
    tracemalloc.start()
    try:
        part = read([json.dumps(USUAL[2]), odd, *[json.dumps(USUAL[0])] * 2000])
        assert tracemalloc.get_traced_memory()[1] < 60 * 2**20
    finally:
        tracemalloc.stop()
    assert len(part.events) == 2001 + (odd[0] == "{")
