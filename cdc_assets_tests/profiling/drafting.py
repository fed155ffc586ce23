"""Draft rules for some files, in process."""

from typing import NamedTuple

from cdc_assets import Project
from cdc_assets.contract.rules_file import load_rules
from cdc_assets.profiling.draft import draft_rules
from cdc_assets.profiling.profile import profile_export
from cdc_assets_tests.support import Published, as_line


class Draft(NamedTuple):
    profile: object
    path: object

    @property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @property
    def rules(self):
        return load_rules(self.path)

    @property
    def keys(self):
        return {name: table.key for name, table in self.rules.tables.items()}

    @property
    def notes(self):
        return " ".join(f"{what} {remedy}" for what, remedy in self.profile.warnings)

    @property
    def blockers(self):
        return " ".join(f"{what} {remedy}" for what, remedy in self.profile.blockers)

    def run(self):
        return Published(Project(self.path).run().release)


def lines(records):
    return b"".join(as_line(record) + b"\n" for record in records)


def draft(folder, files, **options):
    for name, content in files.items():
        (folder / "export" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "export" / name).write_bytes(content.encode() if isinstance(content, str) else content)
    path, location = folder / "cdc.yml", str(folder / "export")
    profile = profile_export(location, path, **options)
    path.write_text(draft_rules(profile, location, path), encoding="utf-8")
    return Draft(profile, path)


def event(op, lsn, table="a", **row):
    source = {"connector": "postgresql", "schema": "public", "table": table, "lsn": lsn}
    return {"op": op, "source": source, "before" if op == "d" else "after": row}
