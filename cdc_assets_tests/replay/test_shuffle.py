"""A shard of scratch files gives back just its rows, run by run."""

import numpy as np
import pyarrow as pa
import pytest

from cdc_assets.replay.shuffle import Shard, Shuffle

SCHEMA = pa.schema([("name", pa.string())])
RUNS = [{"a": 3, "b": 0, "c": 3, "d": 1}, {"e": 1, "": 4, "f": 0}]


@pytest.mark.parametrize(
    ("shards", "names"),
    [
        (0, ["b", "f"]),
        (2, []),
        (4, [""]),
        (5, []),
        (9, []),
        (range(1, 4), ["d", "a", "c", "e"]),
        (range(9), ["b", "d", "a", "c", "f", "e", ""]),
    ],
)
def test_a_shard_has_its_own_rows_in_order(tmp_path, shards, names):
    shuffle = Shuffle(tmp_path / "dealt")
    for run in RUNS:
        shuffle.deal(pa.record_batch([list(run)], schema=SCHEMA), np.array(list(run.values())))
    shard = Shard(shuffle.close(), shards, SCHEMA)
    assert (shard.row_count, shard.whole()["name"].to_pylist()) == (len(names), names)


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    shuffle = Shuffle(path := tmp_path / "dealt")
    shuffle.deal(pa.record_batch([["a", "b"]], schema=SCHEMA), np.array([0, 0]))
    shard = Shard(shuffle.close(), 0, SCHEMA)
    path.write_bytes(path.read_bytes()[:10])
    with pytest.raises(OSError, match="cut short"):
        shard.whole()
