"""However the work is cut, into shards or into runs, the replay arrives at the outcome of one plain pass."""

import subprocess
import sys
from collections import Counter
from itertools import pairwise
from random import Random

import pytest

from cdc_assets.replay import (
    advance,
    assembly,
    compaction,
    fold,
    intake,
    large_transactions,
    ordering,
    overflow,
    publishing,
    sharding,
    shuffle,
)
from cdc_assets.replay.columnar import vectors
from cdc_assets.replay.fold_task import Folded
from cdc_assets.replay.reading import images, usual_images
from cdc_assets.replay.reading.terse import terse
from cdc_assets_tests.properties.cases import make_case, producer_for, seeds, shown_on_failure
from cdc_assets_tests.properties.faults import damage, nonsense, random_choices
from cdc_assets_tests.properties.source import TABLES, Source
from cdc_assets_tests.replay.replayer import Replayer, facts
from cdc_assets_tests.replay_reading.reading import use_compiled
from cdc_assets_tests.replay_reading.test_agreement import BY_NAME
from cdc_assets_tests.support import UNAVAILABLE, Log, delete, insert, rules_for, update
from cdc_assets_tests.support.scenario import load_scenarios, records_of, rules_of

SCENARIOS = {name: each for name, each in load_scenarios().items() if "blocker" not in each}
NEVER = 10**9
PART_WITH = Folded.part_with


def take_short_ways(patch, fewest):
    """For at least so many records."""
    use_compiled(patch, fewest < NEVER)
    patch.setattr(usual_images, "FEW_IMAGES", fewest)
    patch.setattr(assembly, "FEW_RECORDS", fewest)
    patch.setattr(fold, "FEW_EVENTS", fewest)
    patch.setattr(vectors, "FEW_TAKEN", fewest)
    patch.setattr(images, "terse", terse if fewest < NEVER else bytes)
    patch.setattr(Folded, "part_with", PART_WITH if fewest < NEVER else lambda *_: None)


def make_everything_small(patch, random):
    """A handful of records then takes the paths of a large export."""
    patch.setattr(intake, "SHARD_BYTES", random.choice([2_000, 8_000, 10**6]))
    patch.setattr(sharding, "SHARD_WEIGHT", random.choice([1_500, 6_000]))
    patch.setattr(ordering, "ASSEMBLED_BYTES", random.choice([1, 5_000]))
    patch.setattr(shuffle, "FRAME_BYTES", random.choice([2_000, 10**6]))
    take_short_ways(patch, random.choice([0, 0, 0, 3]))
    use_compiled(patch, random.random() < 0.7)  # so that a state passes between runs with it and without
    patch.setattr(large_transactions, "MOST_MEMBERS", random.choice([10, 10**6, 10**6]))
    patch.setattr(overflow, "LOT_BYTES", random.choice([1_000, 10**6, 10**6]))
    patch.setattr(overflow, "WINDOW_EVENTS", 2)
    patch.setattr(advance, "FEW_RECORDS", 0)
    patch.setattr(ordering, "HELD_RECORDS", random.choice([8, 1_000]))
    patch.setattr(compaction, "PILE", 2)


def assert_cuts_do_not_count(case, folder, monkeypatch, random, runs):
    records = [record for _, record in records_of(case)]
    for _ in range(len(records) // 10):
        index = random.randrange(len(records))
        records.insert(random.randint(index, len(records)), records[index])
    cuts = sorted(random.sample(range(len(records)), min(runs - 1, len(records))))
    replayer = Replayer(folder, rules_of(case))
    take_short_ways(monkeypatch, NEVER)
    with shown_on_failure(case):
        for start, end in pairwise([0, *cuts, len(records)]):
            plain = replayer.deliver(records[start:end]).afresh()
            with monkeypatch.context() as patch:
                make_everything_small(patch, random)
                assert facts(replayer.run()) == plain


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_in_many_shards(tmp_path, monkeypatch, name):
    assert_cuts_do_not_count(SCENARIOS[name], tmp_path, monkeypatch, Random(name), runs=1)


@pytest.mark.parametrize("seed", seeds(18))
def test_a_log_in_many_runs(tmp_path, monkeypatch, seed):
    random = Random(seed)
    source = Source(random, producer_for(seed), reuses_ids=random.random() < 0.1, steady=random.random() < 0.6)
    if random.random() < 0.6:
        damage(random, source)
    case = make_case(source.producer, source.begins, source.log, random_choices(random), random.sample(TABLES, 1))
    assert_cuts_do_not_count(case, tmp_path, monkeypatch, random, runs=7)


@pytest.mark.parametrize("seed", seeds(12))
def test_nonsense_in_many_runs(tmp_path, monkeypatch, seed):
    random = Random(seed)
    log = nonsense(random, producer_for(seed))
    begins = random.choice(["snapshot" if "snapshot" in log else "empty"] * 5 + ["empty", "overlapping_snapshot"])
    case = make_case(producer_for(seed), begins, log, random_choices(random), random.sample(TABLES, 1))
    assert_cuts_do_not_count(case, tmp_path, monkeypatch, random, runs=4)


@pytest.mark.parametrize("seed", seeds(4))
def test_rows_made_of_many_partial_images(tmp_path, monkeypatch, seed):
    random, log, live = Random(seed), Log(), set()
    rules = rules_for("a") | {"rules": {"deleted_rows": ["keep", "remove"][seed % 2]}}
    rules["tables"]["public.a"]["history"] = True
    replayer, names = Replayer(tmp_path, rules), [f"c{number}" for number in range(12)]

    def change():
        key = random.randrange(6)
        if key not in live or random.random() < 0.1:
            live.symmetric_difference_update([key])
            return insert("a", id=key, **dict.fromkeys(names, "first")) if key in live else delete("a", id=key)
        given = {name: random.choice([UNAVAILABLE, None, str(random.random())]) for name in random.sample(names, 4)}
        return update("a", id=key, **given)

    monkeypatch.setattr(advance, "FEW_RECORDS", 0)
    for _ in range(4):
        replayer.deliver([record for _ in range(12) for record in log.commit(change(), change(), change())])
        take_short_ways(monkeypatch, NEVER)
        plain = replayer.afresh()
        take_short_ways(monkeypatch, 0)
        assert facts(replayer.run()) == plain
    assert plain["problems"] == []


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("name", BY_NAME)
def test_a_faulty_export_of_any_producer_by_the_short_ways(tmp_path, monkeypatch, name, seed):
    rules, files = BY_NAME[name](Random(seed), 60)
    replayer = Replayer(tmp_path, rules)
    for path, data in files.items():
        replayer.keep(path, data)
    take_short_ways(monkeypatch, NEVER)
    plain = replayer.afresh()
    take_short_ways(monkeypatch, 0)
    assert facts(replayer.run()) == plain


@pytest.mark.parametrize(("odd_row", "publishes_late"), [({}, False), ({"added": 1}, True)])
def test_a_last_round_publishes_the_shards_that_lack_a_column(tmp_path, monkeypatch, odd_row, publishes_late):
    class Noting:
        def map(self, function, tasks):
            rounds[function] += len(tasks)
            return map(function, tasks)

    replayer, rounds = Replayer(tmp_path, rules_for("a")), Counter()
    replayer.deliver(Log().commit(*(insert("a", id=n, v="x") for n in range(40)), insert("a", id=40, v="y", **odd_row)))
    take_short_ways(monkeypatch, NEVER)
    plain = replayer.afresh()
    take_short_ways(monkeypatch, 0)
    monkeypatch.setattr(sharding, "SHARD_WEIGHT", 6_000)
    replayer.workers = Noting()
    assert facts(replayer.run()) == plain
    assert rounds[fold.fold_shard] > 1
    assert bool(rounds[publishing.publish_parts]) == publishes_late


def test_the_short_ways_do_not_load_pandas(tmp_path):
    script = (
        "import sys, pathlib\n"
        "from cdc_assets_tests.replay.replayer import Replayer\n"
        "from cdc_assets_tests.support import UNAVAILABLE, Log, delete, insert, rules_for, update\n"
        "log, replayer = Log(), Replayer(pathlib.Path(sys.argv[1]), rules_for('a'))\n"
        "replayer.deliver(log.commit(*(insert('a', id=n, v='x') for n in range(500)))).run()\n"
        "changes = [update('a', id=n, v=UNAVAILABLE if n % 2 else 'y') for n in range(500)]\n"
        "replayer.deliver(log.commit(*changes, delete('a', id=1))).run()\n"
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 0
