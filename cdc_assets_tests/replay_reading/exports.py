"""Seeded exports that are wrong in many small ways. Each function gives rules, and files by path.

Nothing blocks under these rules and history is on, so that a record which the two sides read differently shows.
"""

import bz2
import gzip
import json
import lzma
import re
from datetime import UTC, datetime

import zstandard

from cdc_assets_tests.replay_reading.mutations import damaged, encode, mutated, parse, with_mutations
from cdc_assets_tests.replay_reading.values import CONNECT_FIELDS, DECLARED, POSTGRES_TYPES, VALUES, words
from cdc_assets_tests.support import capture

DEBEZIUM_WORDS = words("""
r c u d t m true false first last incremental last_in_data_collection BEGIN END postgresql mysql
mariadb sqlserver oracle 5:26687848 file=binlog.000001,pos=5 0-1-34 0000004A:000012f0:0007 binlog.2
[null,"5"] [5,6] a.b.c
""")


def lenient_rules(format, tables, begins="empty", **export):
    choices = {"completeness": "waived", "invalid_event": "list", "gap": "list", "not_live": "upsert"}
    return {
        "export": {"location": "export", "format": format, "begins": begins, **export},
        "tables": {name: {"key": ["id"], "history": True} | table for name, table in tables.items()},
        "rules": choices,
    }


def lines(records):
    return b"".join(encode(record) + b"\n" for record in records)


def _insert(number, row, table="a"):
    source = {"connector": "postgresql", "schema": "public", "table": table, "lsn": number + 1}
    return {"op": "c", "source": source, "after": {"id": number} | row}


def _with_schema(record, fields):
    described = [{"field": name} | field for name, field in ({"id": {"type": "int32"}} | fields).items()]
    return {"schema": {"fields": [{"field": "after", "fields": described}]}, "payload": record}


def _cells(random, kinds, size):
    """Pairs of a column and a value, from all that there are."""
    pairs = [(f"c{index}", value) for index in range(len(kinds)) for value in VALUES]
    return enumerate(random.sample(pairs, min(size, len(pairs))))


def _named(kinds):
    return {f"c{index}": kind for index, kind in enumerate(kinds)}


def _debezium_spelling(random):
    decimals = random.choice([{}, {"decimals": "string"}, {"decimals": "base64"}])
    return decimals | {"binary": random.choice(["base64", "base64-url-safe", "hex"])}


def declared_values(random, size):
    records = [_insert(number, {name: value}) for number, (name, value) in _cells(random, DECLARED, 10 * size)]
    rules = lenient_rules("debezium", {"public.a": {"columns": _named(DECLARED)}}, **_debezium_spelling(random))
    return rules, {"1.jsonl": lines(records)}


def carried_values(random, size):
    fields = _named(CONNECT_FIELDS)
    declared = {name: random.choice(["VARCHAR", *DECLARED]) for name in fields if random.random() < 0.3}
    cells = _cells(random, fields, 5 * size)
    records = [_with_schema(_insert(number, {name: value}), fields) for number, (name, value) in cells]
    rules = lenient_rules("debezium", {"public.a": {"columns": declared}}, **_debezium_spelling(random))
    return rules, {"1.jsonl": lines(records)}


def widened_values(random, size):
    """Each column meets two or three types, or untyped values."""
    fits = [1, True, "1", [1], "AQ==", "2025-03-04", parse("1.5"), 2**53 + 1, 10**23, -1, None]
    kinds = {
        f"c{n}": [random.choice([{}, {}, *CONNECT_FIELDS[:6], *CONNECT_FIELDS]) for _ in range(2)] for n in range(40)
    }
    records = []
    for turn in range(2):
        fields = {name: pair[turn] for name, pair in kinds.items()}
        cells = [(name, value) for name in kinds for value in random.sample(fits, 2)]
        records += [_with_schema(_insert(turn * 1000 + n, dict([cell])), fields) for n, cell in enumerate(cells)]
    return lenient_rules("debezium", {"public.a": {}}), {"1.jsonl": lines(records)}


def keys(random, size):
    """Keys of any type, which updates change or leave out."""
    tables, records = {}, []
    for table in "abc":
        key = random.choice([["id"], ["id", "part"]])
        tables[f"public.{table}"] = {
            "key": key,
            "columns": {name: random.choice(DECLARED) for name in key[table == "a" :]},
        }
        for _ in range(size):
            old, new = ({name: random.choice(VALUES) for name in key if random.random() < 0.9} for _ in range(2))
            images = {"before": random.choice([None, old, new]), "after": new | {"n": len(records)}}
            records.append(_insert(len(records), {}, table) | images | {"op": random.choice("ccuud")})
    return lenient_rules("debezium", tables, **_debezium_spelling(random)), {"1.jsonl": lines(records)}


def wal2json_values(random, size):
    kinds = _named(POSTGRES_TYPES)
    records = [
        {"action": "I", "schema": "public", "table": "a", "lsn": f"0/{number + 1:x}"}
        | {"columns": [{"name": "id", "value": number}, *(_entry(n, t, {name: value}) for n, t in kinds.items())]}
        for number, (name, value) in _cells(random, kinds, 3 * size)
    ]
    return lenient_rules("wal2json", {"public.a": {}}), {"1.jsonl": lines(records)}


def _entry(name, kind, row):
    return {"name": name, "type": kind, "value": row.get(name)}


def respelled_values(random, size):
    cells = _cells(random, DECLARED, 10 * size)
    records = [{"op": "I", "seq": number, "id": number, name: value} for number, (name, value) in cells]
    settings = {"decimal_mark": random.choice([None, ".", ","]), "date_order": random.choice([None, "dmy", "mdy"])}
    layout = {"operation": "op", "operations": {"I": "insert"}, "position": "seq"}
    layout["binary"] = random.choice(["hex", "base64"])
    rules = lenient_rules("custom", {"public.a": {"columns": _named(DECLARED)}}, layout=layout, **settings)
    return rules, {"a.jsonl": lines(records)}


def _captured(name, random, size):
    """A stretch of a real export."""
    real = capture(name)
    start = random.randrange(len(real.raw) - size) if size < len(real.raw) else 0
    records = [parse(line) for line in random.choice([real.raw, real.lines])[start : start + size]]
    tables = {table: {"key": real.dumps["final"][table]["key"]} for table in random.sample(real.tables, 3)}
    meaningful = (
        DEBEZIUM_WORDS if real.format == "debezium" else ["B", "C", "I", "U", "D", "T", "M", "0/1959be0", "numeric"]
    )
    files = {"1.jsonl": lines(with_mutations(records, random, words=meaningful))}
    times = [int(digits) for digits in re.findall(rb'"ts_ms":([0-9]{13}),', files["1.jsonl"])]
    starts = [datetime.fromtimestamp(random.choice(times) / 1000, UTC)] if times and random.random() < 0.3 else []
    return lenient_rules(real.format, tables, log_starts=starts), files


def postgres_records(random, size):
    return _captured(random.choice(["debezium_pg", "debezium_pg_noschema"]), random, size)


def mysql_records(random, size):
    return _captured(random.choice(["debezium_mysql", "debezium_mysql_nogtid"]), random, size)


def wal2json_records(random, size):
    return _captured("wal2json_v2", random, size)


def _source_of(connector, number):
    lsn = f"0000004a:{number // 3:08x}:0007"
    return {"connector": connector, "db": "shop", "schema": "public", "table": "a", "ts_ms": 10**12 + number} | {
        "postgresql": {"lsn": number + 1, "txId": number // 3, "sequence": f'[null,"{number + 1}"]'},
        "mysql": {"file": "binlog.000001", "pos": number, "row": 0, "gtid": f"0-1-{number // 3}"},
        "sqlserver": {"commit_lsn": lsn, "change_lsn": f"0000004a:{number:08x}:0001", "event_serial_no": 1},
        "oracle": {
            "scn": str(number + 1),
            "commit_scn": str(number // 3 * 3 + 3),
            "txSeq": 1,
            "txId": f"a{number // 3}",
        },
    }[connector]


def _flattened(record, random):
    prefix = random.choice(["__", "__source_"])
    flat = record["after"] | {prefix + name: value for name, value in record["source"].items()}
    flat |= random.choice([{"__op": record["op"]}, {"__deleted": str(record["op"] == "d").lower()}])
    if random.random() < 0.3:
        del flat[prefix + "schema"], flat[prefix + "db"]
    schema = {"name": "shop.public.a.Value", "fields": [{"field": name} for name in flat]}
    return random.choice([flat, {"schema": schema, "payload": flat}])


def other_connectors_and_wrappers(random, size):
    connector, records = random.choice(["postgresql", "mysql", "sqlserver", "oracle"]), []
    for number in range(size):
        source = _source_of(connector, number) | {"snapshot": random.choice(["false"] * 9 + ["incremental"])}
        image = {"id": random.randrange(size), "v": number}
        record = {"op": random.choice("cccud"), "source": source, "before": image, "after": image}
        record = random.choice([record, record | {"transaction": {"id": f"t{number // 3}", "total_order": 2}}])
        record = _flattened(record, random) if random.random() < 0.4 else record
        record = mutated(record, random, DEBEZIUM_WORDS) if random.random() < 0.5 else record
        for _ in range(random.choice([0, 0, 1, 1, 2])):
            inner = random.choice([record, encode(record).decode()])
            record = {"topic": "shop.public.a", random.choice(["payload", "value"]): inner}
        records.append(record)
    return lenient_rules("debezium", {"public.a": {}}), {"1.jsonl": lines(records)}


_SPELLINGS = [
    lambda records: "\n".join(map(json.dumps, records)) + "\n",
    lambda records: "\r\n".join(map(json.dumps, records)),
    lambda records: "\r".join(map(json.dumps, records)),
    lambda records: "".join(map(json.dumps, records)),
    lambda records: "\n".join(json.dumps(record, indent=1) for record in records),
    lambda records: "/* a\ncomment */\n" + json.dumps(records, indent=1),
    lambda records: "[\n" + ",\n".join(map(json.dumps, records)) + "\n]",
    lambda records: json.dumps(records, ensure_ascii=False),
]
_COMPRESSIONS = [
    lambda data: gzip.compress(data, mtime=0),
    lambda data: gzip.compress(data[:99], mtime=0) + b"\0" + gzip.compress(data[99:], mtime=0),
    lambda data: lzma.compress(data, preset=0),
    lambda data: bz2.compress(data, 1),
    zstandard.ZstdCompressor(write_checksum=True).compress,
]


def packed(data, random):
    """Perhaps damaged, perhaps compressed, and perhaps damaged after that."""
    for _ in range(random.choice([0, 1, 1, 2])):
        data = damaged(data, random)
    while random.random() < 0.2:
        data = random.choice(_COMPRESSIONS)(data)
        data = damaged(data, random) if random.random() < 0.5 else data
    return data


def encoded(text, random):
    return text.encode(random.choice(["utf-8"] * 6 + ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]))


def json_files(random, size):
    files = {}
    for file in range(size // 2):
        rows = [
            {"v": random.choice(['{["\\', "\u00e9\U0001f600", "x" * 400, [[[[[[[1]]]]]]], [[[[[[1]]]]]]])}
            for _ in range(3)
        ]
        records = [random.choice([_insert(file * 3 + n, row)] * 9 + [None, "text"]) for n, row in enumerate(rows)]
        files[f"{file}.json"] = packed(encoded(random.choice(_SPELLINGS)(records), random), random)
    return lenient_rules("debezium", {"public.a": {}}) | {"limits": {"nesting": 8, "record_size": 500}}, files
