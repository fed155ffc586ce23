"""The sieve and the shortcut through Debezium's records must give just what the reader gives without them."""

import copy
import json
import random
import re
import tracemalloc
import weakref

import pytest

from cdc_assets.formats.debezium import reader
from cdc_assets.formats.debezium.shortcut import Shortcut
from cdc_assets.formats.debezium.sieve import NativeSieve
from cdc_assets_tests.formats.usual_records import CHANGE, ODD_TEXTS, USUAL, needs_sieve
from cdc_assets_tests.properties.cases import seeds
from cdc_assets_tests.support import UNAVAILABLE, capture

WAYS = [pytest.param(NativeSieve, marks=needs_sieve), Shortcut]
ABSENT = object()
GTID = "3e11fa47-71ca-11e1-9e33-c80aa9429562:23"
BINLOG = {"connector": "mysql", "name": "shop", "db": "public", "table": "a", "snapshot": "false", "gtid": GTID} | {
    "ts_ms": 1_700_000_000_000,
    "file": "my.bin.000010",
    "pos": 154,
    "row": 0,
}
USUAL_IN_MYSQL = [
    CHANGE | {"source": BINLOG, "transaction": {"id": GTID}},
    CHANGE | {"source": BINLOG},
    CHANGE | {"op": "r", "source": BINLOG | {"snapshot": "true", "connector": "mariadb"}},
    USUAL[-2] | {"id": "file=binlog.000001,pos=4"},
    USUAL[-1] | {"id": GTID},
]
ODD_VALUES = [
    *(
        GTID.upper(),
        f"{GTID}x",
        GTID.replace(":", ":0"),
        GTID.replace(":", ":tag:"),
        "0-1-7",
        "b.0",
        "b.",
        ".1",
        "b.1x",
    ),
    *("b." + "0" * 19, "file=b,pos=4", "file=b.1,pos=", "file=b.1,pos=04", "file=a,pos=b.2,pos=4", "postgresql"),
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


INVALID_TEXTS = ["02", "2.", "+2", "tru", '"a"b"', '"\t"', r'"\x"', r'"\ud800"', r'"\udc00"', "2}", "", "NaN"]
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


@pytest.mark.parametrize("usual", USUAL)
@pytest.mark.parametrize("wrapper", ["bare", "no schema", "schema"])
@pytest.mark.parametrize("way", WAYS)
def test_odd_values_read_alike(lines_left, usual, way, wrapper):
    records = [WRAPPERS[wrapper](record) for odd in odd_records(usual) for record in (usual, usual, odd)]
    assert 0 < lines_left(way, records) < len(records) / 3


@needs_sieve
@pytest.mark.parametrize("usual", USUAL_IN_MYSQL)
def test_odd_values_read_alike_in_mysql(lines_left, usual):
    assert lines_left(NativeSieve, [usual, WRAPPERS["schema"](usual), USUAL[0]]) == 0
    assert lines_left(NativeSieve, odd_records(usual)) > 0


@needs_sieve
@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
def test_odd_wrappers_read_alike(lines_left, wrapper):
    assert lines_left(NativeSieve, map(wrapper, USUAL)) == 0
    assert lines_left(NativeSieve, odd_records(wrapper(USUAL[0]), [*ODD_VALUES[:12], USUAL[2], SCHEMA])) > 0
    thrice = [wrapper(inner(outer(USUAL[0]))) for inner in WRAPPERS.values() for outer in WRAPPERS.values()]
    assert lines_left(NativeSieve, thrice) > 0


@needs_sieve
@pytest.mark.parametrize("usual", USUAL)
@pytest.mark.parametrize("spelling", [{}, {"separators": (",", ":"), "ensure_ascii": False}])
def test_odd_spellings_read_alike(lines_left, usual, spelling):
    lines = [json.dumps(usual, **spelling), *with_texts(usual, ODD_TEXTS, **spelling)]
    assert 0 < lines_left(NativeSieve, lines) < len(lines) - 1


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
    assert lines_left(NativeSieve, [usual, *lines]) == len(lines)


@needs_sieve
@pytest.mark.parametrize("seed", seeds(3))
def test_damaged_lines_read_alike(lines_left, seed):
    draw = random.Random(seed)

    def damaged(line):
        at, piece = draw.randrange(len(line)), draw.choice(b'{}[]",:\\ \t\r\0-.019eu\x80\xc3\xf0').to_bytes()
        other = draw.randrange(len(line))
        inserted = draw.choice([b"", piece, piece, line[other : other + draw.randrange(40)]])
        return line[:at] + inserted + line[at + draw.choice([0, 1, 1, 5, len(line)]) :]

    sound = [json.dumps(wrap(usual)).encode() for wrap in WRAPPERS.values() for usual in USUAL + USUAL_IN_MYSQL]
    lines = [*sound, *(damaged(line) for line in sound * 40)]
    assert 0 < lines_left(NativeSieve, lines) < len(lines) - len(sound)


@needs_sieve
@pytest.mark.parametrize(
    "name", ["debezium_pg", "debezium_pg_noschema", "debezium_pg_lossy", "debezium_mysql", "debezium_mysql_nogtid"]
)
def test_most_real_records_are_sifted(lines_left, name):
    shop = capture(name)
    for lines in (shop.lines, shop.raw):
        assert lines_left(NativeSieve, lines, shop.rules()) < len(lines) / 4


@needs_sieve
@pytest.mark.parametrize(("spare_bytes", "left"), [(0, 5), (1, 0)])
def test_a_carriage_return_counts_towards_the_limit(lines_left, spare_bytes, left):
    line = json.dumps(USUAL[0])
    assert lines_left(NativeSieve, [line + "\r"] * 5, record_size=len(line) + spare_bytes) == left


@needs_sieve
@pytest.mark.parametrize(("levels", "left"), [(6, 0), (7, 1), (100_000, 1)])
def test_the_nesting_limit_holds(lines_left, levels, left):
    line = json.dumps(USUAL[0]).replace('"a"', "[" * levels + "]" * levels, 1)
    assert lines_left(NativeSieve, [USUAL[0], line], nesting=8) == left


@needs_sieve
def test_a_sieve_and_its_buffers_are_freed_with_their_part(read, monkeypatch):
    alive = weakref.WeakSet()
    monkeypatch.setattr(reader, "NativeSieve", lambda *given: alive.add(sieve := NativeSieve(*given)) or sieve)
    assert read(USUAL).events
    assert not alive


@pytest.mark.parametrize("odd", ["\n" * 600_000, json.dumps(USUAL[0]) + " " * 300_000], ids=["blank", "padded"])
def test_odd_lines_take_little_memory(read, odd):
    tracemalloc.start()
    try:
        part = read([json.dumps(USUAL[2]), odd, *[json.dumps(USUAL[0])] * 2000])
        assert tracemalloc.get_traced_memory()[1] < 60 * 2**20
    finally:
        tracemalloc.stop()
    assert len(part.events) == 2001 + (odd[0] == "{")
