"""The rules of tables also split CSV files. A change of them reads again only the tables whose files it bears on."""

import pytest

from cdc_assets.replay.readers.reader import Reader
from cdc_assets.replay.rules import fold
from cdc_assets.replay.rules.duplicates import deduplicate
from cdc_assets.replay.shards import compaction, reading
from cdc_assets_tests.replay.replayer import Replayer, facts

CHANGES = "Op,AR_H_CHANGE_SEQ,at,id,v"


def at(minute):
    return f"2025-01-01 10:{minute:02}:00"


class Export:
    """It starts with the table s.big, whose files no other table's rules should make the replay read."""

    def __init__(self, folder, patch):
        export = {"location": "export", "format": "dms", "begins": "overlapping_snapshot", "layout": {"time": "at"}}
        self.tables, self.files, self.rules = {"s.big": {"key": ["k"]}}, {}, {"rules": {"completeness": "waived"}}
        self.rules |= {"export": export | {"files": self.files}, "tables": self.tables}
        self.replayer, self.read, self.folded = Replayer(folder, self.rules), set(), set()
        self.add("s/big/LOAD1.csv", "at,k", f"{at(1)},1", f"{at(1)},2")
        self.add("s/big/1.csv", "Op,AR_H_CHANGE_SEQ,at,k", f"I,10,{at(30)},3")
        read_file = Reader.read_file

        def noted_read(reader, file):
            self.read.add(file.path)
            return read_file(reader, file)

        def noted_fold(copies, *others):
            self.folded.update(event.table for event in copies)
            return deduplicate(copies, *others)

        patch.setattr(compaction, "KEPT_EVENTS", 0)
        patch.setattr(reading, "TOGETHER_BYTES", 1)
        patch.setattr(Reader, "read_file", noted_read)
        patch.setattr(fold, "deduplicate", noted_fold)

    def add(self, path, *lines):
        self.replayer.keep(path, "".join(f"{line}\n" for line in lines).encode())
        return self

    def run(self):
        """Afterwards `read` and `folded` tell what this run cost."""
        expected = self.replayer.afresh()
        self.read, self.folded = set(), set()
        self.outcome = self.replayer.run()
        assert facts(self.outcome) == expected
        return self

    def assert_reads(self, *paths):
        assert self.run().replayer.notes == []
        assert self.read == set(paths)
        assert "s.big" not in self.folded

    def assert_starts_over(self, reason):
        [said] = self.run().replayer.notes
        assert reason in said

    def state(self, table):
        return next(state for state in self.outcome.table_state if state.table_name == table)


@pytest.fixture
def export(tmp_path, monkeypatch):
    return Export(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    "change",
    [
        {"key": ["id", "v"]},
        {"columns": {"v": "INTEGER"}},
        {"columns": {"V": "INTEGER"}},
        {"renamed_columns": {"v": "w"}},
        {"from": ["s.t", "s.old"]},
    ],
    ids=str,
)
def test_a_rule_of_one_table_costs_that_table(export, change):
    export.tables["s.t"] = {"key": ["id"]}
    export.add("s/t/LOAD1.csv", "at,id,v", f"{at(2)},1,0").add("s/t/1.csv", CHANGES, f"I,11,{at(31)},2,0").run()
    export.tables["s.t"] |= change
    export.assert_reads("s/t/LOAD1.csv", "s/t/1.csv")


@pytest.mark.parametrize("begins", ["overlapping_snapshot", "snapshot"])
def test_the_header_of_a_load_is_a_row_while_its_table_is_out_of_scope(export, begins):
    export.rules["export"]["begins"] = begins
    export.add("s/t/LOAD1.csv", "at,id,v", f"{at(2)},1,0").add("s/t/1.csv", CHANGES, f"I,11,{at(31)},2,0")
    count = export.run().outcome.record_count
    export.tables["s.t"] = {"key": ["id"]}
    export.assert_reads("s/t/LOAD1.csv", "s/t/1.csv")
    assert export.outcome.record_count == count - 1
    del export.tables["s.t"]
    export.assert_reads("s/t/LOAD1.csv", "s/t/1.csv")
    assert export.outcome.record_count == count


def test_the_load_of_an_empty_table_has_a_row_only_out_of_scope(export):
    export.tables["s.t"] = {"key": ["id"]}
    export.add("s/t/LOAD1.csv", "id,v").add("s/other/LOAD1.csv", "1,0").run()
    del export.tables["s.t"]
    export.assert_reads("s/t/LOAD1.csv")
    export.tables["s.t"] = {"key": ["id"]}
    export.assert_reads("s/t/LOAD1.csv")


def test_a_snapshot_whose_only_row_was_a_header_is_gone(export):
    export.rules["export"] |= {"begins": "snapshot", "boundary": "5"}
    export.replayer.files.pop(0)
    export.add("s/t/LOAD1.csv", "id,v").run()
    export.tables["s.t"] = {"key": ["id"]}
    assert export.run().replayer.notes == []


def test_a_snapshot_that_gains_a_table_by_the_rules_is_still_searched_for_partitions(export):
    export.rules["export"]["begins"] = "snapshot"
    export.tables |= {"s.t": {"key": ["id"]}, "s.big_1": {"key": ["k"]}}
    export.add("s/t/LOAD1.csv", "id,v").run()
    del export.tables["s.t"]
    export.run().add("s/big_1/LOAD1.csv", "at,k", f"{at(1)},1")
    export.add("s/big_1/1.csv", "Op,AR_H_CHANGE_SEQ,at,k", f"I,11,{at(31)},4").run()
    assert "partitioned_table" in export.state("s.big").unproven and export.replayer.notes == []


def test_the_folders_of_a_parallel_load_go_to_the_table_that_joins(export):
    loads = ["s/t/p1/LOAD1.csv", "s/t/p2/LOAD1.csv"]
    export.add(loads[0], "id,v", "1,0").add(loads[1], "id,v", "2,0").run()
    export.tables["s.t"] = {"key": ["id"]}
    export.assert_reads(*loads)
    export.tables["s.t"]["key"] = ["id", "v"]
    export.assert_reads(*loads)
    assert export.state("s.t").row_count == 2
    del export.tables["s.t"]
    export.assert_reads(*loads)


def test_a_row_that_went_to_another_table_is_no_repeat_when_it_comes_again(export):
    export.tables |= {"s.t": {"key": ["id"]}, "s.u": {"key": ["id"]}}
    export.add("s/t/LOAD1.csv", "id,v", "1,0").run()
    export.files["s.u"] = {"match": ["s/t/LOAD1.csv"]}
    export.assert_reads("s/t/LOAD1.csv")
    export.add("s/t/LOAD2.csv", "id,v", "1,0").assert_reads("s/t/LOAD2.csv")
    assert export.state("s.t").row_count == export.state("s.u").row_count == 1


def test_letter_case_costs_a_table_only_if_it_respells_a_header(export):
    export.tables["s.t"] = {"key": ["id"]}
    export.add("s/t/1.csv", CHANGES, f"I,11,{at(31)},1,0").run()
    export.files["s.t"] = {"letter_case": ["v"]}
    export.add("s/t/2.csv", CHANGES.upper(), f"I,12,{at(32)},2,0").assert_reads("s/t/2.csv")
    export.files["s.t"] = {"letter_case": ["V"]}
    export.assert_reads("s/t/1.csv", "s/t/2.csv")


def test_a_declared_column_also_respells_the_headers_of_tables_out_of_scope(export):
    export.tables["s.t"] = {"key": ["id"]}
    export.add("s/other/1.csv", CHANGES, f"I,11,{at(31)},1,0").run()
    export.tables["s.t"]["columns"] = {"V": "INTEGER"}
    export.assert_reads("s/other/1.csv")


def test_a_column_list_for_a_load_costs_its_table(export):
    export.add("s/t/LOAD1.csv", "1,0", "2,0").run()
    export.tables["s.t"], export.files["s.t"] = {"key": ["id"]}, {"columns": ["Op", "id", "v"]}
    export.assert_reads("s/t/LOAD1.csv")
    assert export.state("s.t").row_count == 2


def test_a_table_with_a_column_list_joins_beside_shared_files(export):
    export.files["s.t"] = {"columns": CHANGES.split(",")}
    export.add("CDC_TXN-1.csv", f"I,t,s,11,{at(31)},1,0", "I,other,s,1").run()
    export.tables["s.t"] = {"key": ["id"]}
    export.assert_reads("CDC_TXN-1.csv")
    assert export.state("s.t").row_count == 1


def test_a_column_list_for_rows_of_a_shared_file_that_were_unreadable_starts_over(export):
    export.tables["s.t"] = {"key": ["id"]}
    export.add("CDC_TXN-1.csv", f"I,t,s,11,{at(31)},1,0").run()
    export.files["s.t"] = {"columns": CHANGES.split(",")}
    export.assert_starts_over("split CDC_TXN-1.csv differently")


def test_a_column_list_for_changes_starts_over(export):
    export.add("s/t/1.csv", f"I,11,{at(31)},1,0").run()
    export.files["s.t"] = {"columns": CHANGES.split(",")}
    export.assert_starts_over("split s/t/1.csv differently")


@pytest.mark.parametrize("lines", [("1,0",), ("id,v", "1,0", "2")], ids=["no header", "a short row"])
def test_a_load_that_becomes_unreadable_starts_over(export, lines):
    export.add("s/t/LOAD1.csv", *lines).run()
    export.tables["s.t"] = {"key": ["id"]}
    export.assert_starts_over("which records are events of s.t")


def test_a_load_that_becomes_readable_starts_over(export):
    export.tables["s.t"] = {"key": ["typo"]}
    export.add("s/t/LOAD1.csv", "id,v", "1,0").run()
    export.tables["s.t"] = {"key": ["id"]}
    export.assert_starts_over("has unreadable records")


def test_a_column_that_is_respelled_as_a_private_one_starts_over(export):
    export.tables["s.t"] = {"key": ["id"], "exclude_columns": ["secret"]}
    export.add("s/t/LOAD1.csv", "id,SECRET", "1,x").run()
    export.files["s.t"] = {"letter_case": ["secret"]}
    export.assert_starts_over("private columns")


def test_the_first_event_of_an_export_may_come_from_a_change_of_the_rules(export):
    export.replayer.files.clear()
    export.tables["s.t"] = {"key": ["id"]}
    export.add("s/t/LOAD1.csv", "id,v").run()
    del export.tables["s.t"]
    export.assert_starts_over("no events before")
    export.tables["s.t"] = {"key": ["id"]}
    assert export.run().outcome.record_count == 0
    assert export.add("s/t/1.csv", CHANGES, f"I,11,{at(31)},2,0").run().state("s.t").row_count == 1


@pytest.mark.parametrize("settings", [{}, {"begins": "snapshot"}, {"boundary": "5"}], ids=str)
@pytest.mark.parametrize("minute", [0, 40])
def test_a_later_load_folds_only_its_table(export, settings, minute):
    export.rules["export"] |= settings
    export.tables["s.t"] = {"key": ["id"]}
    export.add("s/t/LOAD1.csv", "at,id,v", f"{at(1)},1,0").add("s/t/1.csv", CHANGES, f"I,11,{at(31)},2,0").run()
    export.add("s/t/LOAD2.csv", "at,id,v", f"{at(minute)},3,0")
    export.assert_reads("s/t/LOAD1.csv", "s/t/1.csv", "s/t/LOAD2.csv")


def test_so_does_one_beside_changes_that_have_no_position(export):
    export.tables["s.t"] = {"key": ["id"]}
    export.add("s/t/LOAD1.csv", "at,id,v", f"{at(1)},1,0").add("s/other/1.csv", "I,11,1").run()
    export.add("s/t/LOAD2.csv", "at,id,v", f"{at(40)},3,0").assert_reads("s/t/LOAD1.csv", "s/t/LOAD2.csv")


def test_a_later_load_shows_that_it_was_taken_after_the_changes_that_it_covers(export):
    export.rules["export"]["boundary"] = "10"
    export.tables["s.t"] = {"key": ["id"]}
    assert [problem.reason for problem in export.run().outcome.problems] == ["position_reset"]
    assert export.add("s/t/LOAD1.csv", "at,id,v", f"{at(40)},1,0").run().outcome.problems == []
