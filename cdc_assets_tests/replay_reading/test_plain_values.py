"""What the compiled module makes of a value, in any type and encoding, is what the casts make of it."""

from itertools import pairwise
from random import Random

import pyarrow as pa
import pytest
from msgspec import Raw

from cdc_assets.contract.rules import Rules
from cdc_assets.replay.forms import EVENTS
from cdc_assets.replay.reading.connect_schema import typing_of
from cdc_assets.replay.reading.image_columns import read_columns
from cdc_assets.replay.reading.layout import Carried, Layout
from cdc_assets.replay.reading.placeholders import debezium_placeholders
from cdc_assets.replay.reading.usual_images import UsualLayout, judge_events
from cdc_assets.replay.reading.values.typenames import UNTYPED
from cdc_assets.replay.reading.values.widening import widest
from cdc_assets.replay.records import Batch, Event
from cdc_assets_tests.properties.cases import seeds
from cdc_assets_tests.replay_reading.exports import lenient_rules
from cdc_assets_tests.replay_reading.mutations import encode
from cdc_assets_tests.replay_reading.reading import events_of, needs_compiled, use_compiled
from cdc_assets_tests.replay_reading.values import CONNECT_FIELDS, DECLARED, VALUES
from cdc_assets_tests.support import UNAVAILABLE

pytestmark = needs_compiled

EXPORTS = [
    *(("debezium", {"decimals": decimals}) for decimals in ("string", "base64")),
    *(("dms", {"decimal_mark": mark}) for mark in (None, ".", ",")),
]


def layouts_by_typing():
    """Of tables whose columns `k` and `v` have one typing. The key is `id` and `k`."""
    layouts, placeholders = {}, debezium_placeholders(UNAVAILABLE)
    for (format, options), declared in ((export, declared) for export in EXPORTS for declared in [None, *DECLARED]):
        table = {"key": ["id", "k"], "columns": dict.fromkeys("kv" if declared else "", declared)}
        rules = Rules.model_validate(lenient_rules(format, {"a.a": table}, **options))
        for carried in [UNTYPED, *map(typing_of, CONNECT_FIELDS)]:
            typings = dict.fromkeys("kv", carried)
            layout = Layout(rules, "a.a", Carried(typings, typings), placeholders)
            if carried.encoding is None or declared is None or carried.type[:4] == declared[:4]:
                layouts.setdefault(layout.new_key[1].typing, layout)
    return layouts


def edge_values(random):
    days = [f"{year}-{month:02}-{day}" for year in (1900, 2024) for month in (0, 2, 3, 4, 12, 13) for day in (29, 31)]
    clocks = ["23:59:59.5", "00:00:00.000001", "12:60:00"]
    moments = [f"{day}T{random.choice(clocks)}{random.choice(['', 'Z', '+14:30', '-11', '+01:'])}" for day in days]
    edges = [sign * 2**bits + step for bits in (7, 8, 15, 31, 32, 53, 63) for step in (-1, 0) for sign in (1, -1)]
    numerals = [
        f"{random.choice(['', '-'])}{10**whole - 1}.{'9' * places}" for whole in (3, 4, 28) for places in (2, 10)
    ]
    unscaled = ["AYaf", "AYag", "/nlh", "/nlg", "SztMqFqGxHoJiiI//////w==", "gAAAAAAAAAAAAAAAAAAAAA==", "Jw8=", "JxA="]
    values = [*VALUES, *days, *clocks, *moments, *edges, *map(str, edges), *numerals, *map(Raw, numerals), *unscaled]
    return [encode(value) for value in values]


def judged(layout, images):
    events = [Event("a.a", "update", b"\0", None, None, "loose", n, None, 0, *each) for n, each in enumerate(images)]
    judge_events(events, layout, UsualLayout(layout), batch := Batch())
    return sorted(events_of([batch]), key=lambda event: event.time), batch


def published(events, batch):
    """The bits of each value, since a NaN differs from itself and a zero equals its negative."""
    sound = [event for event in events if not event.fault]
    shape = batch.shapes[sound[0].shape]
    kind = shape.types[-1] or widest([need for _, name, need in batch.needs if name == "v"])
    [array] = read_columns(EVENTS.pack(sound), batch.shapes, {"v": kind})
    array.validate(full=True)
    return repr(array.to_pylist()) if "DOUBLE" in kind or "FLOAT" in kind else pa.chunked_array([array])


@pytest.mark.parametrize("seed", seeds(1))
def test_values_keys_and_published_columns(monkeypatch, seed):
    values = edge_values(Random(seed))
    for typing, layout in layouts_by_typing().items():
        use_compiled(monkeypatch, False)
        as_keys = [(b'{"id":1,"k":%b}' % old, b'{"id":1,"k":%b,"v":null}' % new) for old, new in pairwise(values)]
        if not (key := next((values[each.time + 1] for each in judged(layout, as_keys)[0] if each.key), None)):
            continue
        images = as_keys + [(b"", b'{"id":1,"k":%b,"v":%b}' % (key, value)) for value in values]
        events, batch = judged(layout, images)
        column = published(events, batch)
        use_compiled(monkeypatch, True)
        short_events, short_batch = judged(layout, images)
        assert short_events == events, typing
        assert short_batch.caveats == batch.caveats, typing
        assert published(events, batch) == column, typing


def test_an_untyped_column_gets_the_same_type_and_values(monkeypatch):
    layout = layouts_by_typing()[UNTYPED]
    for value in edge_values(Random(0)):
        results = []
        for is_compiled in (False, True):
            use_compiled(monkeypatch, is_compiled)
            events, batch = judged(layout, [(b"", b'{"id":1,"k":1,"v":%b}' % value)] * 20)
            results.append((batch.needs, published(events, batch)))
        assert results[0] == results[1], value


def test_an_image_too_deep_for_the_module_is_published():
    deep = b"[" * 150 + b"]" * 150
    events, batch = judged(layouts_by_typing()[UNTYPED], [(b"", b'{"id":1,"k":1,"v":%b}' % deep)] * 20)
    assert published(events, batch).to_pylist() == [deep.decode()] * 20
