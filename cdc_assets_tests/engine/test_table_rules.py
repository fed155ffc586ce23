"""What a change of one table's rules costs: the run's notes, the tables that it rebuilds, the bytes that it reads."""

from collections import defaultdict

import pytest

from cdc_assets_tests.engine.costs import run_reading
from cdc_assets_tests.support import Workspace, rules_for
from cdc_assets_tests.support.scenario import records_of, rules_of

pytestmark = pytest.mark.long

LOG = """
    100 snapshot: a 1 v=x; a 2 v=y; b 7 v=p; b 8 v=q; other 5 v=m; other 6 v=n
    200: insert a 3 v=z; insert b 9 v=r; insert other 4 v=o
    300: update a 1 v=w; insert a_next 4 v=u
    400: insert b 6 v=s
"""
LOSS = "500: insert a 5 v=l +lost; insert a 6 v=k; insert b 5 v=t\n600: insert a 7 v=j; insert b 4 v=u\n"


class Export(Workspace):
    """A file for each topic, and a first run."""

    def __init__(self, folder, log, tables=None, **choices):
        scenario = {"rows": {"a": None, "b": None}, "tables": tables or {}, "rules": choices, "log": log}
        super().__init__(folder, rules_of(scenario) | {"dumps": []})
        self.tables, topics = self.rules["tables"], defaultdict(list)
        for _, record in records_of(scenario):
            topics[record.get("source", {}).get("table", "transaction")].append(record)
        for topic, records in topics.items():
            self.deliver(f"{topic}.jsonl", records)
        self.first = self.run()

    def dump(self, table, at, *rows):
        (self.folder / f"{table}.csv").write_text("\n".join(["id,v", *rows]))
        entry = {"table": f"public.{table}", "file": f"{table}.csv", "at": at, "by": "a test", "why": "to see it"}
        self.rules["dumps"].append(entry)

    def run_reading(self, *files, notes):
        paths = [self.folder / name if "." in name else self.export_folder / f"{name}.jsonl" for name in files]
        return run_reading(self, paths, notes)


def own(table, reason):
    return f"public.{table} from its own events, since {reason}"


@pytest.mark.parametrize(
    "change", [{"key": ["id", "v"]}, {"columns": {"id": "VARCHAR"}}, {"renamed_columns": {"v": "value"}}], ids=str
)
def test_a_rule_of_one_table_costs_that_table(tmp_path, change):
    export = Export(tmp_path, LOG + LOSS)
    export.tables["public.a"] |= change
    release = export.run_reading("a", notes=[own("a", "its rules changed")])
    assert release.rebuilt_tables == {"public.a"}
    assert release.release.files("tables", "public.b") == export.first.release.files("tables", "public.b")


def test_a_first_dump_costs_the_table_that_it_repairs_and_so_does_taking_it_out(tmp_path):
    export = Export(tmp_path, LOG + LOSS.replace("; insert b 5 v=t", ""))
    export.dump("a", 500, "1,w", "5,l")
    release = export.run_reading("a", "a.csv", notes=[own("a", "a dump of it was read")])
    assert release.values("public.a", "id") == [(1,), (5,), (7,)]
    export.dump("b", 200, "7,p")
    export.run_reading("b", "b.csv", notes=[own("b", "a dump of it was read")])
    export.rules["dumps"].pop()
    export.run_reading("b", notes=[own("b", "a dump of it was taken out")])


def test_a_dump_that_made_good_a_loss_costs_everything_to_take_out(tmp_path):
    export = Export(tmp_path, LOG + LOSS)
    export.dump("a", 600, "1,w")
    assert export.run().with_status("complete") == {"public.a", "public.b"}
    export.rules["dumps"] = []
    overturned = "from the ledger, since under the new rules, a transaction that was taken to be whole is not"
    release = export.run_reading("a", notes=[own("a", "a dump of it was taken out"), overturned])
    assert release.with_status("blocked") == {"public.a", "public.b"}


def test_a_table_joins_and_leaves_at_its_own_cost(tmp_path):
    export = Export(tmp_path, LOG + LOSS)
    export.tables["public.other"] = {"key": ["id"]}
    release = export.run_reading("other", notes=[own("other", "it is new in the rules")])
    assert release.values("public.other", "id") == [(4,), (5,), (6,)]
    del export.tables["public.a"]
    release = export.run_reading("a", notes=[])
    assert release.is_incremental and release.values("public.b", "id") == [(n,) for n in range(4, 10)]


def test_a_table_that_joins_with_a_loss_blocks_those_that_share_the_transaction(tmp_path):
    export = Export(tmp_path, LOG + "500: insert other 1 +lost; insert b 1\n9000: insert b 2\n")
    export.tables["public.other"] = {"key": ["id"]}
    release = export.run()
    assert not release.is_incremental and release.with_status("blocked") == {"public.b", "public.other"}


def test_further_sources_cost_their_table_and_the_markers_that_name_them(tmp_path):
    export = Export(tmp_path, LOG + LOSS)
    export.tables["public.a"]["from"] = ["public.a", "public.a_next"]
    release = export.run_reading("a", "a_next", "transaction", notes=[own("a", "its rules changed")])
    assert release.values("public.a", "id") == [(1,), (2,), (3,), (4,)]
    export.tables["public.merged"] = {"key": ["id"], "from": ["public.oth*"]}
    release = export.run_reading("other", "transaction", notes=[own("merged", "it is new in the rules")])
    assert release.values("public.merged", "id") == [(4,), (5,), (6,)]


def test_a_key_that_makes_two_events_one_overturns_their_transaction(tmp_path):
    export = Export(tmp_path, "100: insert a 1 v=x; insert a 2 v=x +same; insert b 1\n", tables={"a": {"key": ["v"]}})
    export.tables["public.a"]["key"] = ["id"]
    assert export.run_reading("a", notes=[own("a", "its rules changed")]).problems() == []
    export.tables["public.a"]["key"] = ["v"]
    overturned = "from the ledger, since the new rules change how many events a transaction has"
    release = export.run_reading("a", notes=[own("a", "its rules changed"), overturned])
    assert release.state["public.b"]["reason"] == "incomplete_transaction"


def test_a_renamed_column_can_show_a_table_to_be_a_partition(tmp_path):
    log = "100 snapshot: a 1 v=x; a 2 v=y; a_1 1 w=x; b 1; b 2\n200: insert a_1 3 w=z\n"
    export = Export(tmp_path, log)
    export.tables["public.a_1"] = {"key": ["id"], "renamed_columns": {"w": "v"}}
    release = export.run_reading("a_1", notes=[own("a_1", "it is new in the rules")])
    assert "partitioned_table" in release.state["public.a"]["unproven"]


def test_late_snapshot_rows_cost_their_table_and_can_show_it_to_be_a_partition(tmp_path):
    log = "100 snapshot: a 1 v=x; a 2 v=y; b 1; b 2; a_1 1 v=x\n200: insert a_1 3 v=z\n"
    records = [record for _, record in records_of({"log": log})]
    late = [record for record in records if record.get("op") == "r" and record["source"]["table"] == "a_1"]
    space = Workspace(tmp_path, rules_for("a", "a_1", "b", begins="snapshot"))
    space.deliver("1.jsonl", [record for record in records if record not in late]).run()
    release = space.deliver("2.jsonl", late).run()
    assert release.rebuilt_tables == {"public.a_1"}
    assert "partitioned_table" in release.state["public.a"]["unproven"]


def test_a_table_that_joins_can_give_flattened_records_their_table(workspace):
    space = workspace(rules_for("a", completeness="waived"))
    rows = ({"id": n, "__op": "c", "__table": table, "__lsn": n} for n, table in enumerate("ab", 1))
    assert space.deliver("1.jsonl", list(rows)).run().reasons == ["unreadable_record"]
    space.rules["tables"]["public.b"] = {"key": ["id"]}
    release = space.run()
    assert (release.reasons, release.values("public.b", "id")) == ([], [(2,)])
