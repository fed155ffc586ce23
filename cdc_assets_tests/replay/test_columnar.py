"""Hashes, ranks and rows are the same with the compiled module and without it, since kept files hold them."""

from random import Random

import numpy as np
import pyarrow as pa
import pytest

from cdc_assets.replay.columnar.row_form import as_frame, as_rows
from cdc_assets.replay.columnar.vectors import digests, encode, order_by, ranks
from cdc_assets.replay.compiled import compiled
from cdc_assets_tests.properties.cases import seeds
from cdc_assets_tests.replay_reading.reading import needs_compiled, use_compiled

pytestmark = needs_compiled


def random_frame(random):
    """A slice, with values of every length up to 100, and with long runs of bytes in common."""
    count, prefix = random.choice([1, 63, 64, 129, 700]), random.randbytes(random.randrange(12))

    def column(kind, value):
        null_share = random.choice([0, 0.3, 1])
        return pa.array([None if random.random() < null_share else value() for _ in range(count + 5)], kind)

    columns = {
        "any": column(pa.binary(), lambda: random.randbytes(random.randrange(100))),
        "alike": column(pa.binary(), lambda: prefix + bytes(random.choices(b"\0\0\0\xff", k=random.randrange(14)))),
        "text": column(pa.string(), lambda: "é" * random.randrange(20)),
        "number": column(pa.int64(), lambda: random.getrandbits(64) - 2**63),
        "byte": column(pa.uint8(), lambda: random.randrange(256)),
        "flag": column(pa.bool_(), lambda: random.random() < 0.5),
    }
    return pa.record_batch(columns).slice(random.randrange(5), count)


@pytest.mark.parametrize("seed", seeds(20))
def test_digests_and_ranks(monkeypatch, seed):
    frame, results = random_frame(Random(seed)), []
    for is_compiled in (False, True):
        use_compiled(monkeypatch, is_compiled)
        results.append([each.tolist() for each in (digests(frame.columns), ranks(frame["any"]), ranks(frame["alike"]))])
    assert results[0] == results[1]


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("seed", seeds(20))
def test_distinct_values_are_numbered_in_the_order_in_which_they_come(monkeypatch, seed, is_compiled):
    use_compiled(monkeypatch, is_compiled)
    for whole in random_frame(Random(seed)).columns:
        for column in (whole, pa.concat_arrays([whole, whole]), whole[:0]):
            codes, distinct = encode(column)
            assert distinct.to_pylist() == list(dict.fromkeys(column.to_pylist()))
            assert distinct.take(codes).equals(column)


@pytest.mark.parametrize("seed", seeds(20))
def test_rows_written_either_way_are_read_either_way(monkeypatch, seed):
    frame = random_frame(random := Random(seed))
    order = np.array(random.sample(range(len(frame)), len(frame)))
    for writes_compiled in (False, True):
        use_compiled(monkeypatch, writes_compiled)
        heads, bodies, offsets = as_rows(frame, order)
        assert offsets[-1] == len(bodies)
        for reads_compiled in (False, True):
            use_compiled(monkeypatch, reads_compiled)
            assert as_frame(heads, bodies, frame.schema).equals(frame.take(order))


@pytest.mark.parametrize("greatest", [2**8 - 1, 2**16 - 1, 2**16, 2**32 - 1, 2**32])
def test_equal_codes_keep_their_order(greatest):
    codes = np.array(Random(0).choices([0, 1, greatest // 2, greatest], k=500))
    assert order_by(codes).tolist() == sorted(range(len(codes)), key=codes.__getitem__)


def test_heads_that_do_not_fit_their_bodies_are_refused():
    frame = pa.record_batch({"text": ["abc", "de"]})
    heads, bodies, _ = as_rows(frame, np.arange(2))
    with pytest.raises(ValueError, match="do not fit"):
        as_frame(heads, bodies[:-1], frame.schema)


@pytest.mark.parametrize("order", [[0], [0, 0], [0, 2], [0, -1]])
def test_an_order_must_name_each_row_once(order):
    with pytest.raises((ValueError, IndexError)):
        compiled().as_rows([pa.array(["abc", "de"])], ["u4"], np.array(order))
