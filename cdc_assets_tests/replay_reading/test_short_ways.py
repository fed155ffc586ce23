"""Reading records as columns, and judging images by template, gives just what the careful reader does."""

import json
import re
from collections import Counter, defaultdict
from random import Random

import pytest
from msgspec import Raw

from cdc_assets.contract.rules import Rules
from cdc_assets.replay.reading import usual_images
from cdc_assets.replay.reading.connect_schema import typing_of
from cdc_assets.replay.reading.debezium import usual
from cdc_assets.replay.reading.values.arrays import arrow_array
from cdc_assets.replay.reading.values.columns import Column
from cdc_assets.replay.reading.values.direct import direct_array
from cdc_assets.replay.reading.values.patterns import key_patterns, value_patterns
from cdc_assets.replay.reading.values.typenames import UNTYPED, column_typing
from cdc_assets.replay.reading.values.widening import widest
from cdc_assets_tests.properties.cases import seeds
from cdc_assets_tests.replay_reading.exports import DEBEZIUM_WORDS, lenient_rules
from cdc_assets_tests.replay_reading.mutations import damaged, encode, mutated, parse, with_mutations
from cdc_assets_tests.replay_reading.reading import batches_of, events_of, markers_of, unreadable_of
from cdc_assets_tests.replay_reading.test_agreement import BY_NAME
from cdc_assets_tests.replay_reading.values import CONNECT_FIELDS, DECLARED, VALUES
from cdc_assets_tests.support import UNAVAILABLE, capture

COLUMNS = {
    "id": ("BIGINT", {"type": "int64"}, [*range(-3, 40)]),
    "part": ("VARCHAR", {"type": "string"}, ["a", "", "é, }", 'a"b', 7]),
    "größe": ("INTEGER", {"type": "int32"}, [0, -5, 2_000_000_000, None]),
    "v": (
        "VARCHAR",
        {"type": "string"},
        ["x", f'"v":"{UNAVAILABLE}', '{"id":1}', UNAVAILABLE, UNAVAILABLE.encode().hex()],
    ),
    "at": (
        "TIMESTAMPTZ",
        {"type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        ["2024-02-28T10:15:02.1Z", None],
    ),
    "data": ("BLOB", {"type": "bytes"}, ["AQ==", "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==", None]),
    "ratio": ("DOUBLE", {"type": "double"}, [Raw("1.5"), 2, Raw("-0.25")]),
}
RESPELLINGS = [
    (b'"__deb', b'"\\u005f_deb'),
    (b'"id":', b'"id":1,"id":'),
    (b'"id"', b'"\\u0069d"'),
    (b'"id":0', b'"id":-0'),
    (b"},", b',"id":99},'),
    (b',"source"', b'\n,"source"'),
    (b'"op"', b'"__deleted":null,"op"'),
    (b'"lsn":', b'"ts_us":1000000000000007,"lsn":'),
    (b'"after":{', b'"after":' + b"[" * 201 + b"]" * 201 + b',"after":{'),
]


def what_is_read(folder, rules, data, path, monkeypatch, fewest):
    monkeypatch.setattr(usual, "FEW_RECORDS", fewest)
    monkeypatch.setattr(usual_images, "FEW_IMAGES", fewest)
    batches = batches_of(folder, rules, data, path)
    events, needs = events_of(batches), defaultdict(set)
    for table, name, need in set().union(*(batch.needs for batch in batches)):
        needs[table, name].add(need)
    facts = {
        name: set().union(*(getattr(each, name) for each in batches)) for name in ("marks", "log_names", "caveats")
    }
    return facts | {
        "events": Counter(map(repr, events)),
        "markers": Counter(markers_of(batches)),
        "unreadable": Counter(unreadable_of(batches)),
        "counts": [sum(getattr(batch, name) for batch in batches) for name in ("record_count", "controls")],
        "shapes": {number: shape for batch in batches for number, shape in batch.shapes.items()},
        "needs": {column: each if widest(each) != "VARCHAR" else None for column, each in needs.items()},
    }, sum(len(frame) for batch in batches for frame in batch.event_frames)


def assert_read_alike(folder, rules, data, monkeypatch, path="a.jsonl"):
    """Returns how many events took the short way."""
    careful, _ = what_is_read(folder, rules, data, path, monkeypatch, fewest=10**9)
    short, count = what_is_read(folder, rules, data, path, monkeypatch, fewest=0)
    assert short == careful
    return count


def usual_record(random, number, is_framed, is_mysql=False):
    gtid = f"3e11fa47-71ca-11e1-9e33-c80aa9429562{random.choice(['', ':tag'])}:{number // 3:02}"
    name = gtid if is_mysql else f"{number // 3}:{number}"
    if random.random() < 0.2:
        listed = [{"data_collection": "public.a", "event_count": random.randrange(3)}]
        status = random.choice(["BEGIN", "END"])
        return {"status": status, "id": name, "event_count": 1, "data_collections": listed, "ts_ms": 10**12}
    old, new = ({column: random.choice(values) for column, (_, _, values) in COLUMNS.items()} for _ in range(2))
    key, op = {column: new[column] for column in ("id", "part")}, random.choice("rcuuud")
    source = {"connector": "postgresql", "name": "shop", "ts_ms": 10**12, "snapshot": str(op == "r").lower()}
    source["table"], link = random.choice("aaaab"), random.choice(['"5"', "null"])
    of_postgres = {"sequence": f'[{link},"{number}"]', "schema": "public", "txId": number // 3, "lsn": number}
    of_mysql = {
        "connector": "mysql",
        "db": "public",
        "gtid": gtid,
        "file": f"b.00{number // 99}",
        "pos": number,
        "row": 1,
    }
    return {
        "before": random.choice([None, old, old | key, old | key, key]),
        "after": None if op == "d" else new,
        "source": source | (of_mysql if is_mysql else of_postgres),
        "transaction": {"id": name} if is_framed else None,
        "op": op,
    }


@pytest.mark.parametrize("seed", seeds(24))
def test_odd_records_among_usual_ones(tmp_path, monkeypatch, seed):
    random = Random(seed)
    typed_by, key = ["rules", "schema", None][seed % 3], random.choice([["id"], ["part", "id"]])
    fields = [{"field": name} | field for name, (_, field, _) in COLUMNS.items()]
    is_framed, is_spaced, is_broken = random.random() < 0.7, random.random() < 0.2, random.random() < 0.5
    lines = []
    for number in range(600):
        record = usual_record(random, number, is_framed, is_mysql=seed % 4 == 1)
        if typed_by == "schema":
            record = {"schema": {"fields": [{"field": "after", "fields": fields}]}, "payload": record}
        line = encode(mutated(record, random, DEBEZIUM_WORDS) if random.random() < 0.3 else record)
        line = json.dumps(json.loads(line), ensure_ascii=False).encode() if is_spaced else line
        if random.random() < 0.15:
            old, new = random.choice(RESPELLINGS)
            line = line.replace(old, new) if is_broken or b"\n" not in new else line
        lines.append(damaged(line, random) if is_broken and number > 20 and random.random() < 0.05 else line)
    columns = {name: kind for name, (kind, _, _) in COLUMNS.items()} if typed_by == "rules" else {}
    rules = lenient_rules("debezium", {"public.a": {"key": key, "columns": columns}})
    assert assert_read_alike(tmp_path, rules, b"\n".join(lines) + b"\n", monkeypatch) > 0


@pytest.mark.parametrize("name", ["debezium_pg", "debezium_pg_noschema", "debezium_mysql"])
def test_a_real_export_with_odd_records(tmp_path, monkeypatch, name):
    real = capture(name)
    records = with_mutations(map(parse, real.lines), Random(1), share=0.3, words=DEBEZIUM_WORDS)
    assert assert_read_alike(tmp_path, real.rules(), b"\n".join(map(encode, records)), monkeypatch) > 20


def test_lines_that_are_as_many_as_the_records_and_yet_do_not_each_hold_one(tmp_path, monkeypatch):
    random = Random(0)
    lines = [encode(usual_record(random, number, True)) for number in range(40)]
    lines[30:33] = [lines[30] + lines[31], b'{"status":"BEGIN","id":"1:1","other":', b"{}}"]
    assert_read_alike(tmp_path, lenient_rules("debezium", {"public.a": {}}), b"\n".join(lines) + b"\n", monkeypatch)


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("name", BY_NAME)
def test_every_kind_of_faulty_export(tmp_path, monkeypatch, name, seed):
    rules, files = BY_NAME[name](Random(seed), 60)
    for path, data in files.items():
        assert_read_alike(tmp_path, rules, data, monkeypatch, path)


def every_typing():
    exports = [lenient_rules("debezium", {"a.a": {}}, decimals=decimals) for decimals in ("string", "base64")]
    exports += [lenient_rules("dms", {"a.a": {}}, decimal_mark=mark) for mark in (None, ".", ",")]
    for export in [Rules.model_validate(rules).source for rules in exports]:
        for carried in [UNTYPED, *map(typing_of, CONNECT_FIELDS)]:
            yield from (column_typing(declared, carried, export) for declared in [None, *DECLARED])


def test_a_value_that_matches_a_pattern_fits():
    days = [f"{year}-{month:02}-{day}" for year in (1900, 2024) for month in range(14) for day in range(28, 33)]
    edges = [
        sign * (2**bits + step) for bits in (7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, 0, 1) for sign in (1, -1)
    ]
    values = [*VALUES, *days, *(f"{day}T23:59:59+14:30" for day in days), *edges, *map(str, edges)]
    texts = [encode(value).decode() for value in values]
    for typing in set(every_typing()):
        column = Column(typing)
        for pattern in map(re.compile, value_patterns(typing, ())):
            for text in filter(pattern.fullmatch, texts):
                column.read(parse(text))
        for pattern in map(re.compile, key_patterns(typing, ())):
            for text in filter(pattern.fullmatch, texts):
                assert column.key_part(parse(text)) == text.strip('"')


def test_a_direct_array_is_that_of_the_canonical_forms():
    values = [*VALUES, "2024-02-28 23:59:59.5", "2024-02-28T00:00:00-11:30", "1000-01-01T00:00:00+19", "0012.5", "-0"]
    for typing in set(every_typing()):
        column = Column(typing)
        for value in values:
            if not column.misfits([value], {type(value)}) and (direct := direct_array([None, value], typing)):
                expected = arrow_array(list(column.read_all([None, value])), typing.published)
                assert direct.equals(expected), (typing, value)
