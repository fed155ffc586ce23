"""The compiled reader must make the same cells, keys and types of a value as the column readers do."""

import base64
import json
import random

import pytest

from cdc_assets.formats import native_plans
from cdc_assets.formats.debezium.sieve import NativeSieve
from cdc_assets_tests.formats.usual_records import ODD_TEXTS, USUAL, needs_sieve, rules_with
from cdc_assets_tests.properties.cases import seeds
from cdc_assets_tests.replay_reading.values import CONNECT_FIELDS
from cdc_assets_tests.support import UNAVAILABLE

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


@needs_sieve
@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("key", [["id"], ["n"], ["n", "id"]], ids="+".join)
def test_every_type_reads_alike(lines_left, kind, key):
    images = {"before": {"id": 2, "n": "CELL"}, "after": {"id": 2, "n": "CELL"}}
    lines = [json.dumps(usual | images).replace('"CELL"', cell) for usual in (USUAL[0], USUAL[2]) for cell in CELLS]
    for decimals in ("string", "base64"):
        assert 0 < lines_left(NativeSieve, lines, rules_with({"n": kind}, key, decimals=decimals)) < len(lines)


def decimal_in_base64(draw):
    return json.dumps(base64.b64encode(draw.randbytes(draw.randint(0, 7))).decode())


def moment(draw):
    month, day, hour, minute, second = (f"{draw.randint(0, most):02}" for most in (13, 32, 24, 60, 60))
    fraction = draw.choice(["", "."]) + "".join(draw.choices("0001", k=draw.choice([0, 0, 1, 3, 6, 7])))
    return f'"{draw.choice([0, 99, 1900, 2024, 9999]):04}-{month}-{day}T{hour}:{minute}:{second}{fraction}Z"'


def integer(draw):
    edge = draw.choice([0, 0, 11_016, 47_540, 2_932_897]) * draw.choice([1, 86_400_000, 86_400_000_000])
    return str(edge + draw.randint(-2, 10 ** draw.randint(0, 18)) * draw.choice([1, 1, 1000]))


def fraction(draw):
    whole, digits = (draw.randrange(10 ** draw.randint(0, 9)) for _ in range(2))
    return f"{draw.choice(['', '-'])}{whole}.{digits:0{draw.randint(1, 9)}}{draw.choice(['', '', '', 'e1'])}"


@needs_sieve
@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *((kind, decimal_in_base64) for kind in ("DECIMAL(9,2)", "DECIMAL(5,5)", "DECIMAL(38,0)", "DECIMAL(38,15)")),
        *((kind, integer) for kind in ("DATE", "Timestamp", "MicroTimestamp", "INTEGER")),
        ("TIMESTAMPTZ", moment),
        ("DOUBLE", fraction),
    ],
)
def test_usual_forms_read_alike(lines_left, monkeypatch, seed, kind, value):
    draw, line = random.Random(seed), json.dumps(USUAL[0] | {"after": {"id": 2, "n": "CELL"}})
    lines = [line.replace('"CELL"', value(draw)) for _ in range(3000)]
    asked, from_json = [], native_plans._from_json
    monkeypatch.setattr(native_plans, "_from_json", lambda *given: asked.append(1) or from_json(*given))
    lines_left(NativeSieve, lines, rules_with({"n": kind}, decimals="base64"))
    assert 0 < len(asked) < len(lines) * 0.9


@needs_sieve
@pytest.mark.parametrize("declared", [None, "VARCHAR", "BIGINT", "DECIMAL(9,0)", "DECIMAL(9,2)", "DATE", "TIMESTAMP"])
def test_every_carried_type_reads_alike_under_a_declared_one(lines_left, declared):
    def line_of(field):
        schema = {"fields": [{"field": "after", "fields": [{"field": "id"}, field | {"field": "n"}]}]}
        return json.dumps({"schema": schema, "payload": USUAL[0] | {"after": {"id": 2, "n": "CELL"}}})

    lines = [line.replace('"CELL"', cell) for line in map(line_of, CONNECT_FIELDS) for cell in CELLS if len(cell) < 99]
    assert lines_left(NativeSieve, lines, rules_with({"n": declared})) < len(lines)


@needs_sieve
def test_each_value_shows_the_same_need(lines_left):
    cells = [cell for cell in CELLS if len(cell) < 999 and not cell.endswith((":3", '"a":2}'))]
    after = '{"id": 2' + "".join(f', "c{number}": {cell}' for number, cell in enumerate(cells)) + "}"
    assert lines_left(NativeSieve, [json.dumps(USUAL[0] | {"after": "ROW"}).replace('"ROW"', after)]) == 0
