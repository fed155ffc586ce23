"""However the work is cut, into shards or into runs, the replay arrives at the outcome of one plain pass."""

from itertools import pairwise
from random import Random

import pytest

from cdc_assets.replay import advance, assembly, compaction, fold, intake, ordering, overflow, sharding, spill
from cdc_assets.replay.reading import usual_images
from cdc_assets.replay.reading.debezium import usual
from cdc_assets_tests.properties.cases import make_case, producer_for, seeds, shown_on_failure
from cdc_assets_tests.properties.faults import damage, nonsense, random_choices
from cdc_assets_tests.properties.source import TABLES, Source
from cdc_assets_tests.replay.replayer import Replayer, facts
from cdc_assets_tests.support.scenario import load_scenarios, records_of, rules_of

SCENARIOS = {name: each for name, each in load_scenarios().items() if "blocker" not in each}


def make_everything_small(patch, random):
    """A handful of records then takes the paths of a large export."""
    patch.setattr(intake, "SHARD_BYTES", random.choice([8_000, 10**6]))
    patch.setattr(sharding, "SHARD_WEIGHT", random.choice([1_500, 6_000]))
    patch.setattr(spill, "FRAME_BYTES", random.choice([2_000, 10**6]))
    patch.setattr(assembly, "FEW_RECORDS", 0)
    patch.setattr(fold, "FEW_EVENTS", 0)
    patch.setattr(usual, "FEW_RECORDS", 0)
    patch.setattr(usual_images, "FEW_IMAGES", 0)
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
