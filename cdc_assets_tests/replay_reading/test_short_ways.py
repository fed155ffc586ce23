"""The compiled module reads records and judges images just as the careful reader does."""

import gc
import json
import weakref
from collections import Counter, defaultdict
from random import Random

import pytest
from msgspec import Raw

from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.forms import EVENTS, MARKERS
from cdc_assets.replay.reading import usual_images
from cdc_assets.replay.reading.debezium.records import Debezium
from cdc_assets.replay.reading.values.widening import SMALL_INTEGER, widest
from cdc_assets_tests.properties.cases import seeds
from cdc_assets_tests.replay_reading.exports import DEBEZIUM_WORDS, lenient_rules
from cdc_assets_tests.replay_reading.mutations import damaged, encode, mutated, parse, with_mutations
from cdc_assets_tests.replay_reading.reading import (
    batches_of,
    events_of,
    markers_of,
    needs_compiled,
    unreadable_of,
    use_compiled,
)
from cdc_assets_tests.replay_reading.test_agreement import BY_NAME
from cdc_assets_tests.support import UNAVAILABLE, capture, rules_for

pytestmark = needs_compiled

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
    "ratio": ("DOUBLE", {"type": "double"}, [Raw("1.5"), 2, Raw("-0.25"), Raw("0.30000000000000004")]),
    "doc": (
        "VARCHAR",
        {"type": "string"},
        [{"a": [1, {}]}, [], "\U0001f600\n", [UNAVAILABLE], {UNAVAILABLE: UNAVAILABLE}],
    ),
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
    (b'"op"', b'"deep":' + b"[" * 150 + b"]" * 150 + b',"op"'),
    (b'"op"', b'"long":' + b"1" * 4301 + b',"op"'),
    (b'"op"', b'"source":null,"op"'),
    (b'"table"', b'"table":"b","t\\u0061ble"'),
    (b'"table":"a"', b'"table":"\\u0061"'),
    (b'"event_count":', b'"event_count":"x","event_count":'),
    (b'"payload"', b'"schema":null,"payload"'),
    (b'"snapshot":"true"', b'"snapshot":true'),
    (b'"lsn":', b'"lsn":null,"other":'),
    (b"==", b"\\u003d="),
]
_ODD_WORDS = rb"""01 -01 - 1. .5 1e 1e+ +1 1.5.2 0x1 -0 1E+2 1e999 NaN Infinity tru nul True nulll [1,] [,] {,} {"a"}
{"a":} {1:1} [} "\x" "\u12" "\u12G4" "\ud800" "\udc00" "\ud800\u0041" "\ud83d\ude00" "\udbff\udfff" "\u0000" "\/"
"\" '' {} [] [[],{}] {"":""}"""
_ODD_BYTES = "00 09 1f 7f 80 c080 c2 c2a0 c241 e08080 e0a080 eda080 ed9fbf e282 f0808080 f0908080 f48fbfbf f4908080 ff"
ODD_JSON = [
    *_ODD_WORDS.split(),
    *(b'"%b"' % bytes.fromhex(code) for code in _ODD_BYTES.split()),
    *(b"", b" 1 ", b"\t[ ]\r", b"\x0b1", b"1 2", b"1" * 401, b"-" + b"1" * 4300),
]


def what_is_read(folder, rules, data, path):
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
        "packed": Counter(_packed_values(batches)),
        "unreadable": Counter(unreadable_of(batches)),
        "counts": [sum(getattr(batch, name) for batch in batches) for name in ("record_count", "controls")],
        "shapes": {number: shape for batch in batches for number, shape in batch.shapes.items()},
        "needs": {column: _telling(each) for column, each in needs.items()},
    }, sum(len(frame) for batch in batches for frame in batch.event_frames)


def _telling(needs):
    """Those that can decide a column's type."""
    return None if widest(needs) == "VARCHAR" else needs - {SMALL_INTEGER} if "BIGINT" in needs else needs


def _packed_values(batches):
    """Prints are made of these bytes, so equal values are not enough."""
    for batch in batches:
        for frame in [EVENTS.pack(batch.events), *batch.event_frames]:
            yield from frame["unavailable"].to_pylist()
        for frame in [MARKERS.pack(batch.markers), *batch.marker_frames]:
            yield from frame["counts"].to_pylist()


def assert_read_alike(folder, rules, data, monkeypatch, path="a.jsonl"):
    """Returns how many events took the short way."""
    monkeypatch.setattr(usual_images, "FEW_IMAGES", 1)
    use_compiled(monkeypatch, False)
    careful, _ = what_is_read(folder, rules, data, path)
    use_compiled(monkeypatch, True)
    short, count = what_is_read(folder, rules, data, path)
    assert short == careful
    return count


def usual_record(random, number, is_framed, is_mysql=False):
    gtid = f"3e11fa47-71ca-11e1-9e33-c80aa9429562{random.choice(['', ':tag'])}:{number // 3:02}"
    of_binlog = [gtid, gtid, f"0-1-{number // 3}", f"file=b.007,pos={number // 3:02}"]
    name = random.choice(of_binlog) if is_mysql else f"{number // 3}:{number:02}"
    if random.random() < 0.2:
        names = random.choices(["public.a", "public.b", "shop.public.a", "x" * 40, "é" * 200], k=random.randrange(4))
        listed = [{"data_collection": each, "event_count": random.choice([0, 1, 200, 2**16, 2**32])} for each in names]
        status, total = random.choice(["BEGIN", "END"]), random.randrange(2)
        return {"status": status, "id": name, "event_count": total, "data_collections": listed, "ts_ms": 10**12}
    old, new = ({column: random.choice(values) for column, (_, _, values) in COLUMNS.items()} for _ in range(2))
    key, op = {column: new[column] for column in ("id", "part")}, random.choice("rcuuud")
    source = {"connector": "postgresql", "name": "shop", "ts_ms": 10**12, "snapshot": str(op == "r").lower()}
    source["snapshot"] = random.choice([source["snapshot"]] * 9 + ["incremental", "last"])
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
        if seed % 5 == 0:
            record = {"topic": "shop.public.a", "value": record}
        line = encode(mutated(record, random, DEBEZIUM_WORDS) if random.random() < 0.3 else record)
        line = json.dumps(json.loads(line), ensure_ascii=seed % 2).encode() if is_spaced else line
        if random.random() < 0.15:
            old, new = random.choice(RESPELLINGS)
            line = line.replace(old, new) if is_broken or b"\n" not in new else line
        lines.append(damaged(line, random) if is_broken and number > 20 and random.random() < 0.05 else line)
    columns = {name: kind for name, (kind, _, _) in COLUMNS.items()} if typed_by == "rules" else {}
    rules = lenient_rules("debezium", {"public.a": {"key": key, "columns": columns}})
    assert assert_read_alike(tmp_path, rules, b"\n".join(lines) + b"\n", monkeypatch) > 0


def sound_record(value=b"1"):
    source = b'{"connector":"postgresql","schema":"public","table":"a","lsn":7}'
    return b'{"op":"c","source":%b,"after":{"id":1,"v":%b}}' % (source, value)


def test_only_strict_json_is_read_wherever_it_ends(tmp_path, monkeypatch):
    lines = [sound_record()] * 30
    for value in ODD_JSON:
        for shift in range(9):  # the module looks at eight bytes at a time
            padded = value.replace(b'"', b'"' + b"x" * shift, 1)
            lines += [sound_record(padded), sound_record()[:-1] + b',"other":%b%b}' % (padded, b" " * shift)]
    whole = sound_record('["é\\u00e9\\ud83d\\ude00\U0001f600",-1.5e+3,true,false,null]'.encode())
    lines += [whole[:end] for end in range(len(whole))]
    rules = lenient_rules("debezium", {"public.a": {}})
    assert assert_read_alike(tmp_path, rules, b"\n".join(lines) + b"\n", monkeypatch) > 300


def test_a_record_that_differs_in_one_byte_from_a_known_one(tmp_path, monkeypatch):
    known = sound_record(b'[null,{"w":true},[]]').replace(b'"lsn"', b'"snapshot":false, "lsn"')
    lines = [known] * 30
    for at in range(len(known) + 1):
        for new in (b"", *(bytes([byte]) for byte in b' "\\,:0b{}[]\xff')):
            lines += [known[:at] + new + known[at + 1 :], known[:at] + new + known[at:]]
    rules = lenient_rules("debezium", {"public.a": {}})
    assert assert_read_alike(tmp_path, rules, b"\n".join(lines) + b"\n", monkeypatch) > 300


def test_more_outlines_than_are_remembered(tmp_path, monkeypatch):
    random, lines = Random(0), []
    for _ in range(4000):
        record = sound_record(b"[%b]" % b",".join([b"1"] * random.randrange(30)))
        lines.append(record.replace(b'"table":"a"', b'"table":"t%d"' % random.randrange(120)))
    rules = lenient_rules("debezium", {f"public.t{number}": {} for number in range(100)})
    assert assert_read_alike(tmp_path, rules, b"\n".join(lines) + b"\n", monkeypatch) == len(lines)


def test_one_outline_under_several_schemas(tmp_path, monkeypatch):
    def wrapped(kind):
        fields = [{"field": "id", "type": "int64"}, {"field": "v", "type": kind}]
        return b'{"schema":%b,"payload":%b}' % (
            encode({"fields": [{"field": "after", "fields": fields}]}),
            sound_record(),
        )

    lines = [wrapped(kind) for kind in Random(0).choices(["int16", "int64", "double"], k=40)]
    lines.append(b'"payload":%b}' % sound_record())
    rules = lenient_rules("debezium", {"public.a": {}})
    assert assert_read_alike(tmp_path, rules, b"\n".join(lines) + b"\n", monkeypatch) == 40


@pytest.mark.parametrize("kind", ["TINYINT", "SMALLINT", "INTEGER", "BIGINT", "BOOLEAN"])
def test_integers_of_every_length(tmp_path, monkeypatch, kind):
    values = [b"%d" % (sign * (10**power + step)) for power in range(21) for step in (-1, 0) for sign in (1, -1)]
    rules = lenient_rules("debezium", {"public.a": {"columns": {"v": kind}}})
    data = b"".join(sound_record(value) + b"\n" for value in [*values, b"true", b"false"])
    assert 0 < assert_read_alike(tmp_path, rules, data, monkeypatch) < len(values)


def test_the_limits_hold_to_the_byte_and_the_level(tmp_path, monkeypatch):
    lines = [sound_record(b"[" * depth + b"]" * depth) for depth in range(1, 12)]
    lines += [sound_record(b'"%b"' % (b"x" * size)) + end for size in range(90, 120) for end in (b"", b"\r")]
    rules = lenient_rules("debezium", {"public.a": {}}) | {"limits": {"nesting": 8, "record_size": 200}}
    assert 6 < assert_read_alike(tmp_path, rules, b"\n".join(lines) + b"\n", monkeypatch) < len(lines)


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


def test_a_failed_read_leaves_no_reader_behind(tmp_path):
    producer = Debezium(Rules.model_validate(rules_for("a")))
    with pytest.raises(FileNotFoundError):
        list(producer.read_all([KeptFile(1, "a.jsonl", "0" * 64, 1, tmp_path / "missing")]))
    producer = weakref.ref(producer)
    gc.collect()
    assert producer() is None
