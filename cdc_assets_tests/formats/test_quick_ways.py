"""The sieve and the shortcut through PostgreSQL's records must give just what the reader gives without them."""

import copy
import json
import random
import re
import tracemalloc

import pytest

from cdc_assets.contract.native import native_module
from cdc_assets.formats.debezium import reader
from cdc_assets.formats.debezium.shortcut import Shortcut
from cdc_assets.formats.debezium.sieve import PostgresSieve
from cdc_assets_tests.properties.cases import seeds
from cdc_assets_tests.support import UNAVAILABLE, capture, rules_for

needs_sieve = pytest.mark.skipif(not native_module("cdc_assets.formats"), reason="the compiled reader was not built")
WAYS = [pytest.param(PostgresSieve, marks=needs_sieve), Shortcut]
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
CELLS = [
    *ODD_TEXTS,
    *("null", "true", "0", "-7", "32768", "-32769", "9007199254740993", "9223372036854775808", "0.1", "19000"),
    *("0.12345678901234567890", "1700000000123456", '""', '"7"', '"t"', '"AQI="', '"2024-02-29T10:00:00Z"'),
    *('"1.50"', '"-1.50"', '"-0.00"', '"-0.50"', '"01.50"', '"1.5"', '"1234.50"', '".50"', '"-.50"', '"1.5x"'),
    *(r'"\u0001\n\"\\"', '{"b":[-0,{"y":1,"x":"\\u0041"}],"a":1.0}', '{"a":1,"a":2}', "[]", '["a",null]'),
    *(json.dumps(value) for value in (UNAVAILABLE, [UNAVAILABLE], {UNAVAILABLE: UNAVAILABLE})),
    *(json.dumps(list(UNAVAILABLE.encode())), json.dumps(UNAVAILABLE).replace("_", r"\u005f")),
]
TYPES = [None, "VARCHAR", "SMALLINT", "UBIGINT", "BOOLEAN", "DECIMAL(5,2)", "DECIMAL(2,2)", "DECIMAL(5,0)", "DOUBLE"]
TYPES += ["NUMERIC", "DATE", "MicroTimestamp", "TIMESTAMPTZ", "BLOB", "VARCHAR[]"]
SCHEMA = {"fields": [{"field": "after", "fields": [{"field": name, "type": "int32"} for name in ("id", "n", "x")]}]}
WRAPPERS = {
    "bare": lambda record: record,
    "no schema": lambda record: {"schema": None, "payload": record},
    "schema": lambda record: {"payload": record, "schema": SCHEMA},
    "topic": lambda record: {"topic": "t", "key": {"id": 2}, "value": {"schema": SCHEMA, "payload": record}},
    "kcat": lambda record: {"topic": "t", "payload": json.dumps({"schema": SCHEMA, "payload": record})},
}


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
def lines_left(read, monkeypatch):
    """Reads the records both ways, and counts those that `way` left to the reader."""

    def compare(way, records, rules=None, **limits):
        rules = (rules or rules_with({"n": "SMALLINT"})) | {"limits": limits}
        records, left, read_one = list(records), [], reader.DebeziumReader._read

        def counting(self, record_id, text, *wrapped):
            left.extend([] if wrapped else [record_id])
            read_one(self, record_id, text, *wrapped)

        with monkeypatch.context() as patch:
            patch.setattr(reader, "PostgresSieve" if way is Shortcut else "Shortcut", lambda *_: None)
            patch.setattr(reader.DebeziumReader, "_read", counting)
            quickly = read(records, rules)
            left_count = len({*left, *(row["record_id"] for row in quickly.unreadable)})
            patch.setattr(reader, way.__name__, lambda *_: None)
            assert_alike(quickly, read(records, rules))
        return left_count

    return compare


def rules_with(columns, key=("id",), **export):
    rules = rules_for("a")
    rules["export"] |= export
    rules["tables"]["public.a"] |= {"key": key, "columns": {name: kind for name, kind in columns.items() if kind}}
    return rules


@pytest.mark.parametrize("usual", USUAL)
@pytest.mark.parametrize("wrapper", ["bare", "no schema", "schema"])
@pytest.mark.parametrize("way", WAYS)
def test_odd_values_read_alike(lines_left, usual, way, wrapper):
    records = [WRAPPERS[wrapper](record) for odd in odd_records(usual) for record in (usual, usual, odd)]
    assert 0 < lines_left(way, records) < len(records) / 3


@needs_sieve
@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
def test_odd_wrappers_read_alike(lines_left, wrapper):
    assert lines_left(PostgresSieve, map(wrapper, USUAL)) == 0
    assert lines_left(PostgresSieve, odd_records(wrapper(USUAL[0]), [*ODD_VALUES[:12], USUAL[2], SCHEMA])) > 0
    thrice = [wrapper(inner(outer(USUAL[0]))) for inner in WRAPPERS.values() for outer in WRAPPERS.values()]
    assert lines_left(PostgresSieve, thrice) > 0


@needs_sieve
@pytest.mark.parametrize("usual", USUAL)
@pytest.mark.parametrize("spelling", [{}, {"separators": (",", ":"), "ensure_ascii": False}])
def test_odd_spellings_read_alike(lines_left, usual, spelling):
    lines = [json.dumps(usual, **spelling), *with_texts(usual, ODD_TEXTS, **spelling)]
    assert 0 < lines_left(PostgresSieve, lines) < len(lines) - 1


@needs_sieve
@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("key", [["id"], ["n"], ["n", "id"]], ids="+".join)
def test_every_type_reads_alike(lines_left, kind, key):
    images = {"before": {"id": 2, "n": "CELL"}, "after": {"id": 2, "n": "CELL"}}
    lines = [json.dumps(usual | images).replace('"CELL"', cell) for usual in (USUAL[0], USUAL[2]) for cell in CELLS]
    for decimals in ("string", "base64"):
        assert 0 < lines_left(PostgresSieve, lines, rules_with({"n": kind}, key, decimals=decimals)) < len(lines)


@needs_sieve
def test_each_value_shows_the_same_need(lines_left):
    cells = [cell for cell in CELLS if len(cell) < 999 and not cell.endswith((":3", '"a":2}'))]
    after = '{"id": 2' + "".join(f', "c{number}": {cell}' for number, cell in enumerate(cells)) + "}"
    assert lines_left(PostgresSieve, [json.dumps(USUAL[0] | {"after": "ROW"}).replace('"ROW"', after)]) == 0


@needs_sieve
@pytest.mark.parametrize("usual", USUAL)
def test_invalid_json_is_left(lines_left, usual):
    lines = [line.encode() for line in with_texts(usual, INVALID_TEXTS)]
    not_utf8 = (
        b"\xc0\x80",
        b"\xe0\x9f\xbf",
        b"\xed\xa0\x80",
        b"\xf0\x8f\xbf\xbf",
        b"\xf4\x90\x80\x80",
        b"\xc3",
        b"\xa9",
    )
    lines += [line.encode().replace(b"MARK", text) for line in with_texts(usual, ['"MARK"']) for text in not_utf8]
    assert lines_left(PostgresSieve, [usual, *lines]) == len(lines)


@needs_sieve
@pytest.mark.parametrize("seed", seeds(3))
def test_damaged_lines_read_alike(lines_left, seed):
    draw = random.Random(seed)

    def damaged(line):
        at, piece = draw.randrange(len(line)), draw.choice(b'{}[]",:\\ \t\r\0-.019eu\x80\xc3\xf0').to_bytes()
        other = draw.randrange(len(line))
        inserted = draw.choice([b"", piece, piece, line[other : other + draw.randrange(40)]])
        return line[:at] + inserted + line[at + draw.choice([0, 1, 1, 5, len(line)]) :]

    sound = [json.dumps(wrap(usual)).encode() for wrap in WRAPPERS.values() for usual in USUAL]
    lines = [*sound, *(damaged(line) for line in sound * 60)]
    assert 0 < lines_left(PostgresSieve, lines) < len(lines) - len(sound)


@needs_sieve
@pytest.mark.parametrize("name", ["debezium_pg", "debezium_pg_noschema", "debezium_pg_lossy"])
def test_most_real_records_are_sifted(lines_left, name):
    shop = capture(name)
    for lines in (shop.lines, shop.raw):
        assert lines_left(PostgresSieve, lines, shop.rules()) < len(lines) / 4


@needs_sieve
@pytest.mark.parametrize(("spare_bytes", "left"), [(0, 5), (1, 0)])
def test_a_carriage_return_counts_towards_the_limit(lines_left, spare_bytes, left):
    line = json.dumps(USUAL[0])
    assert lines_left(PostgresSieve, [line + "\r"] * 5, record_size=len(line) + spare_bytes) == left


@needs_sieve
@pytest.mark.parametrize(("levels", "left"), [(6, 0), (7, 1), (100_000, 1)])
def test_the_nesting_limit_holds(lines_left, levels, left):
    line = json.dumps(USUAL[0]).replace('"a"', "[" * levels + "]" * levels, 1)
    assert lines_left(PostgresSieve, [USUAL[0], line], nesting=8) == left


@pytest.mark.parametrize("odd", ["\n" * 600_000, json.dumps(USUAL[0]) + " " * 300_000], ids=["blank", "padded"])
def test_odd_lines_take_little_memory(read, odd):
    tracemalloc.start()
    try:
        part = read([json.dumps(USUAL[2]), odd, *[json.dumps(USUAL[0])] * 2000])
        assert tracemalloc.get_traced_memory()[1] < 60 * 2**20
    finally:
        tracemalloc.stop()
    assert len(part.events) == 2001 + (odd[0] == "{")
