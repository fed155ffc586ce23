"""The rules of tables find headers and say whose a file is. A change of them costs the tables whose records differ."""

import pytest

from cdc_assets import CdcError
from cdc_assets_tests.engine.costs import run_reading
from cdc_assets_tests.properties.cases import everything
from cdc_assets_tests.support import Workspace

SQL_SERVER = b"__$start_lsn,__$command_id,__$seqval,__$operation,id,V\n"
KEY = {"key": ["id"]}


def rules_of(format, table, **export):
    export = {"location": "export", "format": format, "begins": "empty"} | export
    return {"export": export, "tables": {table: dict(KEY)}, "rules": {"completeness": "waived"}}


def runs_as_a_new_store_does(space):
    release = space.run()
    assert [warning for warning in space.warnings if "kept state" in warning] == []
    assert everything(release) == everything(Workspace(space.folder, space.rules | {"store": "new"}).run())
    return release


def test_a_table_joins_whose_file_named_no_table_even_after_a_refused_first_run(workspace):
    space = workspace(rules_of("sqlserver", "dbo.a") | {"rules": {}})
    space.write("dbo_a_CT.csv", SQL_SERVER + b"0x01,1,0x01,2,1,x\n")
    space.write("dbo_b_CT.csv", SQL_SERVER + b"0x02,1,0x02,2,7,y\n")
    with pytest.raises(CdcError, match="completeness"):
        space.run()
    space.rules |= {"rules": {"completeness": "waived"}, "tables": {"dbo.a": KEY, "dbo.b": KEY}}
    assert runs_as_a_new_store_does(space).values("dbo.b", "id", "V") == [("7", "y")]


def test_a_repeat_out_of_scope_is_known_after_another_table_respells_its_column(workspace):
    space = workspace(rules_of("sqlserver", "dbo.a", files={"dbo.b": {"match": ["other*"]}}))
    space.write("dbo_a_CT.csv", SQL_SERVER + b"0x01,1,0x01,2,1,x\n")
    space.write("other1.csv", SQL_SERVER + b"0x02,1,0x02,2,7,y\n")
    space.run()
    space.rules["tables"]["dbo.a"]["columns"] = {"v": "VARCHAR"}
    space.run()
    space.write("other2.csv", SQL_SERVER + b"0x02,1,0x02,2,7,y\n0x03,1,0x03,2,8,y\n")
    release = runs_as_a_new_store_does(space).release
    assert release.sql("select sum(record_count) from cdc.accounting where disposition = 'repeat'").fetchall() == [(1,)]


class Dms(Workspace):
    """The tables `s.a` and `s.b` in scope, and `s.c` beside them, after a first run."""

    def __init__(self, folder, begins="overlapping_snapshot", **files):
        export = {"begins": begins} | ({"boundary": "0"} if begins == "snapshot" else {})
        super().__init__(folder, rules_of("dms", "s.a", files={}, **export))
        self.tables, self.files = self.rules["tables"], self.rules["export"]["files"]
        self.tables["s.b"] = dict(KEY)
        for number, table in enumerate("abc", 1):
            self.write(f"s/{table}/LOAD1.csv", f"id,v\n1,{table}\n2,{table}\n".encode())
            self.write(f"s/{table}/1.csv", f"Op,AR_H_CHANGE_SEQ,id,V\nU,{number},1,new\n".encode())
        for path, data in files.items():
            self.write(path, data)
        self.run()

    def run_reading(self, pattern, *notes):
        return run_reading(self, list(self.export_folder.glob(pattern)), notes)


def own(table, reason="its rules changed"):
    return f"{table} from its own events, since {reason}"


@pytest.mark.long
@pytest.mark.parametrize("change", [{"key": ["id", "v"]}, {"columns": {"id": "INTEGER"}}], ids=str)
def test_a_rule_of_one_table_costs_that_table(tmp_path, change):
    export = Dms(tmp_path)
    export.tables["s.c"] = dict(KEY)
    export.run()
    export.tables["s.a"] |= change
    assert export.run_reading("s/a/*", own("s.a")).rebuilt_tables == {"s.a"}


@pytest.mark.parametrize("begins", ["overlapping_snapshot", pytest.param("snapshot", marks=pytest.mark.long)])
def test_a_table_whose_header_only_its_key_shows_joins_and_leaves_at_its_own_cost(tmp_path, begins):
    export = Dms(tmp_path, begins)
    export.tables["s.c"] = KEY
    release = export.run_reading("s/c/*", own("s.c", "it is new in the rules"))
    assert release.values("s.c", "id", "v") == [("1", "new"), ("2", "c")]
    del export.tables["s.c"]
    assert export.run_reading("s/c/*").is_incremental


@pytest.mark.long
def test_the_folders_of_a_parallel_load_go_to_the_table_that_joins(tmp_path):
    export = Dms(tmp_path, **{"s/c/p1/LOAD1.csv": b"id,v\n3,part\n"})
    export.tables["s.c"] = KEY
    release = export.run_reading("s/c/**/*.csv", own("s.c", "it is new in the rules"))
    assert release.values("s.c", "id") == [("1",), ("2",), ("3",)]


@pytest.mark.long
def test_a_load_and_a_column_list_for_a_new_table_cost_that_table(tmp_path):
    export = Dms(tmp_path)
    export.tables["s.d"], export.files["s.d"] = KEY, {"columns": ["Op", "id", "AR_H_CHANGE_SEQ"]}
    export.run_reading("none", own("s.d", "it is new in the rules"))
    export.write("s/d/LOAD1.csv", b"I,5,\n")
    release = export.run_reading("s/d/*", own("s.d", "it has new snapshot rows"))
    assert (release.rebuilt_tables, release.values("s.d", "id")) == ({"s.d"}, [("5",)])


@pytest.mark.long
def test_a_header_in_another_letter_case_costs_its_table(tmp_path):
    export = Dms(tmp_path)
    export.write("s/a/2.csv", b"op,AR_H_CHANGE_SEQ,id,v\nU,9,2,late\n")
    assert export.run().rebuilt_tables == {"s.a"}


@pytest.mark.long
def test_changes_that_could_not_be_read_before_cost_everything(tmp_path):
    export = Dms(tmp_path, **{"s/d/1.csv": b"I,7,2\n"})
    export.tables["s.d"], export.files["s.d"] = KEY, {"columns": ["Op", "id", "AR_H_CHANGE_SEQ"]}
    release = export.run_reading("**/*.csv", "from the ledger, since the rules now split s/d/1.csv differently")
    assert release.values("s.d", "id") == [("7",)]
