"""Hashes, ranks and blocks are the same with the compiled module and without it, since kept files hold them."""

from random import Random

import numpy as np
import pyarrow as pa
import pytest

from cdc_assets.replay.columnar import vectors
from cdc_assets.replay.columnar.blocks import Blocks, as_blocks, as_frame
from cdc_assets.replay.columnar.vectors import ABSENT, digests, encode, encode_rows, order_by, ranks, take
from cdc_assets_tests.properties.cases import seeds
from cdc_assets_tests.replay_reading.reading import needs_compiled, use_compiled

pytestmark = needs_compiled


def random_frame(random):
    """A slice, with values of every length up to 100, and with long runs of bytes in common."""
    count, prefix = random.choice([1, 63, 64, 129, 700]), random.randbytes(random.randrange(12))
    least, spread = random.choice([-(2**63), -5, 2**40]), random.choice([0, *range(0, 63, 4)])

    def column(kind, value):
        null_share = random.choice([0, 0.3, 1])
        return pa.array([None if random.random() < null_share else value() for _ in range(count + 5)], kind)

    columns = {
        "any": column(pa.binary(), lambda: random.randbytes(random.randrange(100))),
        "alike": column(pa.binary(), lambda: prefix + bytes(random.choices(b"\0\0\0\xff", k=random.randrange(14)))),
        "digits": column(pa.binary(), lambda: prefix + b"%d" % random.getrandbits(random.choice([8, 70]))),
        "text": column(pa.string(), lambda: "é" * random.randrange(20)),
        "number": column(pa.int64(), lambda: random.getrandbits(64) - 2**63),
        "near": column(pa.int64(), lambda: least + random.getrandbits(spread)),
        "byte": column(pa.uint8(), lambda: random.randrange(256)),
        "flag": column(pa.bool_(), lambda: random.random() < 0.5),
    }
    return pa.record_batch(columns).slice(random.randrange(5), count)


@pytest.mark.parametrize("seed", seeds(20))
def test_digests_and_ranks(monkeypatch, seed):
    frame, results = random_frame(Random(seed)), []
    for is_compiled in (False, True):
        use_compiled(monkeypatch, is_compiled)
        results.append(
            [digests(frame.columns).tolist(), *(ranks(frame[n]).tolist() for n in ("any", "alike", "digits"))]
        )
    assert results[0] == results[1]


def test_digests_of_every_length(monkeypatch):
    random = Random(0)
    column, results = pa.array([random.randbytes(length) for length in range(2200)]), []
    for is_compiled in (False, True):
        use_compiled(monkeypatch, is_compiled)
        results.append(digests([column, column]).tolist())
    assert results[0] == results[1]


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("seed", seeds(20))
def test_distinct_values_are_numbered_in_the_order_in_which_they_come(monkeypatch, seed, is_compiled):
    use_compiled(monkeypatch, is_compiled)
    for whole in random_frame(Random(seed)).columns:
        alike = pa.repeat(whole[0], 70)
        for column in (whole, pa.concat_arrays([whole, whole]), whole[:0], alike, pa.concat_arrays([alike, whole])):
            codes, distinct = encode(column)
            assert distinct.to_pylist() == list(dict.fromkeys(column.to_pylist()))
            assert distinct.take(codes).equals(column)


@pytest.mark.parametrize("seed", seeds(20))
def test_rows_share_a_code_just_if_they_are_equal(seed):
    frame = random_frame(Random(seed)).select(["byte", "flag", "text"])
    codes, rows = encode_rows(frame.columns)
    assert frame.take(rows[codes]).equals(frame)
    assert len(rows) == len(set(map(repr, frame.to_pylist())))


@pytest.mark.parametrize("seed", seeds(20))
def test_rows_are_taken_as_arrow_takes_them(monkeypatch, seed):
    monkeypatch.setattr(vectors, "FEW_TAKEN", 0)
    frame = random_frame(random := Random(seed))
    indexes = np.array(random.choices([ABSENT, *range(len(frame))], k=random.choice([0, 1, 64, 300])), np.int64)
    assert take(frame, indexes).equals(frame.take(pa.array(indexes, mask=indexes == ABSENT)))
    with pytest.raises(IndexError):
        take(frame["text"], np.array([len(frame)]))


@pytest.mark.parametrize("seed", seeds(20))
def test_blocks_are_the_same_either_way_and_are_read_either_way(monkeypatch, seed):
    frame = random_frame(random := Random(seed))
    chosen = random.choices(range(random.choice([1, 5, 500])), k=len(frame))
    block_of_row, written = np.unique(chosen, return_inverse=True)[1], []
    for is_compiled in (False, True):
        use_compiled(monkeypatch, is_compiled)
        blocks = as_blocks(frame, block_of_row)
        written.append((bytes(blocks.data), blocks.offsets.tolist()))
        assert as_frame(blocks, frame.schema).equals(frame.take(order_by(block_of_row)))
        assert as_frame(as_blocks(frame[:0], block_of_row[:0]), frame.schema).equals(frame[:0])
    assert written[0] == written[1]


@pytest.mark.parametrize("greatest", [2**8 - 1, 2**16 - 1, 2**16, 2**32 - 1, 2**32])
def test_equal_codes_keep_their_order(greatest):
    codes = np.array(Random(0).choices([0, 1, greatest // 2, greatest], k=500))
    assert order_by(codes).tolist() == sorted(range(len(codes)), key=codes.__getitem__)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_block_that_is_cut_short_is_refused(monkeypatch, is_compiled):
    use_compiled(monkeypatch, is_compiled)
    frame = pa.record_batch({"number": [1, None], "text": ["abc", "de"]})
    data, _ = as_blocks(frame, np.zeros(2, np.int64))
    for size in range(8, len(data)):
        with pytest.raises(ValueError, match="does not fit"):
            as_frame(Blocks(data[:size], np.array([0, size])), frame.schema)


@pytest.mark.parametrize("block_of_row", [[0], [1, 1], [0, 2], [0, -1]])
def test_each_row_must_have_a_block_and_each_block_a_row(block_of_row):
    with pytest.raises(ValueError, match=r"differ in length|is empty"):
        as_blocks(pa.record_batch({"text": ["abc", "de"]}), np.array(block_of_row))
