"""The replay's splitting and parsing, where a small run through both sides would not reach."""

import gzip
import hashlib
import json
import subprocess
import sys

import msgspec
import pytest

from cdc_assets.replay.reading import producer
from cdc_assets_tests.replay_reading.exports import lines
from cdc_assets_tests.replay_reading.reading import batches_of, events_of, reader_of, unreadable_of
from cdc_assets_tests.support import rules_for

ROW_COUNT = 300


def _digest(data):
    return hashlib.sha256(data).hexdigest()[:15]


def _inserts(width):
    source = {"schema": "public", "table": "a", "lsn": 1}
    return [{"op": "c", "source": source, "after": {"id": n, "v": 'é{"\n' * width}} for n in range(ROW_COUNT)]


def _as_csv(records):
    rows = ['I,1,{id},"{}"\n'.format(record["after"]["v"].replace('"', '""'), **record["after"]) for record in records]
    return ("Op,AR_H_CHANGE_SEQ,id,v\n" + "".join(rows)).encode()


@pytest.mark.parametrize(
    ("format", "width", "spell"),
    [
        ("debezium", 2000, lines),
        ("debezium", 2000, lambda records: lines(records).decode().encode("utf-16")),
        ("debezium", 2000, lambda records: gzip.compress(lines(records), 1)),
        ("debezium", 6000, lambda records: json.dumps(records, indent=1).encode()),
        ("dms", 12000, _as_csv),
    ],
    ids=["lines", "utf-16", "gzip", "array", "csv"],
)
def test_a_large_file_comes_whole_in_several_batches(tmp_path, monkeypatch, format, width, spell):
    monkeypatch.setattr(producer, "BATCH_WEIGHT", 2**20)
    rules, records = rules_for("a"), _inserts(width)
    rules["export"]["format"] = format
    batches = batches_of(tmp_path, rules, spell(records))
    assert len(batches) > 2
    assert sum(batch.record_count for batch in batches) == ROW_COUNT
    rows = [(int(event.key), json.loads(event.after)[1]) for event in events_of(batches)]
    assert rows == [tuple(record["after"].values()) for record in records]


def test_a_line_past_the_limit_costs_only_itself(tmp_path):
    first, second, *_ = _inserts(1)
    data = lines([first]) + b"x" * 5_000_000 + b"\n" + lines([second])
    batches = batches_of(tmp_path, rules_for("a") | {"limits": {"record_size": 1000}}, data)
    assert [event.key for event in events_of(batches)] == ["0", "1"]
    assert unreadable_of(batches) == [_digest(b"x" * 1000)]


@pytest.mark.parametrize(
    "spoil",
    [lambda packed: packed[:-1], lambda packed: packed + b"more", lambda packed: gzip.compress(packed)],
    ids=["cut off", "goes on", "twice"],
)
def test_nothing_in_a_damaged_file_is_believed(tmp_path, spoil):
    data = spoil(gzip.compress(lines(_inserts(2000)), 1))
    batches = batches_of(tmp_path, rules_for("a"), data)
    assert (events_of(batches), unreadable_of(batches)) == ([], [_digest(data)])


def test_a_file_that_unpacks_to_too_much_is_damaged(tmp_path):
    data = gzip.compress(b"null\n" * 100_000)
    batches = batches_of(tmp_path, rules_for("a") | {"limits": {"decompression_ratio": 100}}, data)
    assert unreadable_of(batches) == [_digest(data)]


@pytest.mark.parametrize(("digits", "is_readable"), [(4300, True), (4301, False)])
def test_an_overlong_integer_counts_even_where_it_is_not_read(tmp_path, digits, is_readable):
    record = _inserts(1)[0] | {"unread": msgspec.Raw("9" * digits)}
    assert len(events_of(batches_of(tmp_path, rules_for("a"), lines([record])))) == is_readable


@pytest.mark.parametrize(
    ("format", "rising"),
    [
        ("debezium", ["9", "10", "0/FF", "1/0", "5@2"]),
        ("debezium", ["binlog.9:70:0", "binlog.9:70:10", "binlog.9:100", "binlog.10:4"]),
        ("debezium", ["9/8/1", "9/10/0", "9", "10/1/1"]),
        ("maxwell", ["bin.000009:70,2", "bin.000009:70,10", "bin.000009:70,last", "bin.000009:70", "bin.000010:4,0"]),
    ],
)
def test_positions_compare_as_the_source_orders_them(format, rising):
    rules = rules_for("a")
    rules["export"]["format"] = format
    positions = list(map(reader_of(rules).position, rising))
    assert positions == sorted(set(positions))
    assert reader_of(rules).spell(positions[0]) == rising[0]


def test_building_columns_does_not_load_pandas():
    script = (
        "import sys; from cdc_assets.replay.reading.values.arrays import arrow_array\n"
        "for forms, kind in ([[1]], 'BIGINT[]'), (['1.50'], 'DECIMAL(4,2)'), (['2025-03-04'], 'DATE'):\n"
        "    arrow_array(forms, kind)\n"
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
