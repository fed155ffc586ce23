"""The shortcut through PostgreSQL's records must give just what the reader gives without it."""

import copy

import pytest

from cdc_assets.formats.debezium import reader
from cdc_assets.formats.debezium.shortcut import Shortcut

ABSENT = object()
SOURCE = {"connector": "postgresql", "name": "shop", "schema": "public", "table": "a", "snapshot": "false"} | {
    "ts_ms": 1_700_000_000_000,
    "ts_us": 1_700_000_000_000_123,
    "txId": 9,
    "lsn": 1040,
    "sequence": '["990","1040"]',
}
CHANGE = {"before": {"id": 1}, "after": {"id": 2, "v": "é"}, "source": SOURCE, "op": "u", "ts_ms": 5}
COUNTS = [{"data_collection": "public.a", "event_count": 2}, {"data_collection": "public.b", "event_count": 1}]
USUAL = [
    CHANGE | {"transaction": {"id": "9:1040"}},
    CHANGE | {"transaction": None},
    CHANGE | {"op": "r", "before": None, "source": SOURCE | {"snapshot": "true"}},
    {"status": "BEGIN", "id": "9:1000", "event_count": None, "data_collections": None, "ts_ms": 7},
    {"status": "END", "id": "9:1100", "event_count": 3, "data_collections": COUNTS},
]
ODD_VALUES = [
    *(ABSENT, None, True, 0, -1, 1.5, 2**63, 2**70, [], {}, "", "7", "true", "last", "incremental"),
    *("r", "c", "d", "t", "m", "BEGIN", "END", "public.b", "db.public.a", "mysql"),
    *("9:01040", "09:7", "9:", "9:7\n", "9:7:1", "٩:7", '[null,"7"]', '["07","8"]', '["5",null]', '["5","8"]x'),
]


def paths_in(value, path=()):
    for step in value if type(value) is dict else range(len(value)) if type(value) is list else ():
        yield (*path, step)
        yield from paths_in(value[step], (*path, step))


def odd_records(record):
    for *steps, last in [*paths_in(record), *((name,) for name in ("status", "source", "payload", "__op", "value"))]:
        for value in ODD_VALUES:
            holder = changed = copy.deepcopy(record)
            for step in steps:
                holder = holder[step]
            holder[last] = value
            if value is ABSENT:
                del holder[last]
            yield changed


def by_record(part):
    return [sorted(rows, key=lambda row: row["record_id"]) for rows in part[:3]], part.facts


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize("usual", USUAL)
def test_odd_records_read_alike_with_and_without_it(read, monkeypatch, usual, is_wrapped):
    records = [record for odd in odd_records(usual) for record in (usual, usual, odd)]
    records = [{"schema": None, "payload": record} for record in records] if is_wrapped else records
    left = []
    take = Shortcut.__call__
    monkeypatch.setattr(Shortcut, "__call__", lambda *arguments: left.append(take(*arguments)) or left[-1])

    quickly = read(records)
    monkeypatch.setattr(reader, "Shortcut", lambda *_: None)

    assert 0 < sum(map(len, left)) < len(records) / 3
    assert by_record(quickly) == by_record(read(records))
