"""The rules change between the batches of a faulty log. Every run is compared with the replay."""

import copy
from itertools import pairwise
from random import Random

import pytest

from cdc_assets.contract.errors import Blocker, DumpRefused, RulesError
from cdc_assets_tests.properties.cases import everything, make_case, producer_for, seeds, shown_on_failure, unpublished
from cdc_assets_tests.properties.faults import damage, nonsense, random_choices
from cdc_assets_tests.properties.source import TABLES, Source
from cdc_assets_tests.support import Workspace
from cdc_assets_tests.support.scenario import records_of, rules_of

pytestmark = pytest.mark.long

_REFUSALS = (Blocker, DumpRefused, RulesError)
_POSITIONS = {"postgres": "{}", "wal2json": "0/{}"}
_EDITS = {
    "key": [["id"], ["id", "v"], ["v"], []],
    "columns": [{}, {"id": "VARCHAR"}, {"v": "INTEGER"}, {"unseen": "DATE"}],
    "renamed_columns": [{}, {"big": "large"}, {"w": "wide"}],
}


class Editor:
    """Each method changes the rules of one table."""

    def __init__(self, random, space, source):
        self.random, self.space, self.source = random, space, source

    def change_something(self):
        edits = [self.set_rule] * 3 + [self.join_or_leave, self.add_dump] * 2 + [self.set_sources, self.remove_dump]
        self.random.choice(edits)(self.random.choice([*TABLES, "other"]), self.space.rules)

    def set_rule(self, table, rules):
        rule = self.random.choice(list(_EDITS))
        self.random.choice(list(rules["tables"].values()))[rule] = self.random.choice(_EDITS[rule])

    def join_or_leave(self, table, rules):
        if rules["tables"].pop(f"public.{table}", None) is None:
            rules["tables"][f"public.{table}"] = {"key": ["id"]}
        rules["dumps"] = [dump for dump in rules["dumps"] if dump["table"] in rules["tables"]]

    def set_sources(self, table, rules):
        name = self.random.choice(list(rules["tables"]))
        choices = [[], [name], [name, "public.other"], ["public.oth*"], ["public.o{rest}"]]
        rules["tables"][name]["from"] = self.random.choice(choices)

    def add_dump(self, table, rules):
        position = self.random.choice([at for at in self.source.states if at])
        rows = self.source.states[position][table]
        columns = list(next(iter(rows.values()), ["v", "big"]))
        lines = [["id", *columns], *([str(key), *(row[c] or "" for c in columns)] for key, row in rows.items())]
        file = f"{table}-{position}.csv"
        (self.space.folder / file).write_text("".join(",".join(line) + "\n" for line in lines))
        at = _POSITIONS.get(self.source.producer, "binlog.000001:{}").format(position)
        rules["tables"].setdefault(f"public.{table}", {"key": ["id"]})
        rules["dumps"].append({"table": f"public.{table}", "file": file, "at": at, "by": "a test", "why": "to see it"})

    def remove_dump(self, table, rules):
        if rules["dumps"]:
            rules["dumps"].pop(self.random.randrange(len(rules["dumps"])))
        else:
            self.add_dump(table, rules)


def outcome(space, **options):
    try:
        return everything(space.run(**options))
    except _REFUSALS:
        return None


def deliver_by_topic(space, name, records):
    topics = {}
    for record in records:
        event = record.get("payload", record) if isinstance(record, dict) else {}
        topics.setdefault(event.get("source", event).get("table"), []).append(record)
    for topic, own in topics.items():
        space.deliver(f"{topic}/{name}.jsonl", own)


def faulty_case(random, producer, **choices):
    source = Source(random, producer, reuses_ids=random.random() < 0.1)
    if random.random() < 0.9:
        damage(random, source)
    log, begins = source.log, source.begins
    if random.random() < 0.25:
        log = nonsense(random, producer)
        begins = "snapshot" if "snapshot" in log else "empty"
    return source, make_case(producer, begins, log, random_choices(random) | choices, random.sample(TABLES, 2))


def assert_runs_equal_a_full_one(random, case, space, between_runs):
    """A change of the rules that a run refuses is taken back."""
    records = [record for _, record in records_of(case)]
    cuts = sorted(random.choices(range(len(records) // 3, len(records) + 1), k=4))
    case["steps"] = []
    with shown_on_failure(case):
        for start, end in pairwise([0, *cuts, len(records)]):
            repeats = random.sample(records[:start], min(start, 2))
            deliver_by_topic(space, len(case["steps"]), records[start:end] + repeats)
            earlier = copy.deepcopy(space.rules)
            if start:
                between_runs()
            case["steps"].append({"through": end, "rules": copy.deepcopy(space.rules)})
            if (result := outcome(space)) is None:
                space.rules = earlier
        assert (result or outcome(space)) == outcome(unpublished(space), full=True)


@pytest.mark.parametrize("seed", seeds(3))
def test_any_changes_of_table_rules_between_runs_equal_one_full_run(tmp_path, seed):
    random = Random(seed)
    source, case = faulty_case(random, producer_for(seed))
    space = Workspace(tmp_path, rules_of(case) | {"dumps": []})
    assert_runs_equal_a_full_one(random, case, space, Editor(random, space, source).change_something)


@pytest.mark.parametrize("seed", seeds(3))
def test_so_do_runs_while_a_block_empties_tables_or_spreads_between_them(tmp_path, seed):
    random = Random(seed)
    empties, spreads = {"block": "publish_nothing"}, {"block_scope": "connected_tables"}
    source, case = faulty_case(random, producer_for(seed), **random.choice([empties, spreads, empties | spreads]))
    space = Workspace(tmp_path, rules_of(case) | {"dumps": []})

    def repair_now_and_then():
        problems, draw = space.current().problems() if space.current() else [], random.random()
        if draw < 0.25 and problems:
            space.waive(random.choice(sorted(problems, key=lambda problem: problem["problem_id"])))
        elif draw < 0.35:
            Editor(random, space, source).add_dump(random.choice(TABLES), space.rules)

    assert_runs_equal_a_full_one(random, case, space, repair_now_and_then)
