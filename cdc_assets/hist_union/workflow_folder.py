"""The folder that `generate` writes: a script for each table, and the workflow that runs them."""

from dataclasses import dataclass
from pathlib import Path

from cdc_assets.contract.disk import write_atomically
from cdc_assets.contract.errors import RulesError, StoreError
from cdc_assets.contract.hist_union_rules import HistUnionRules
from cdc_assets.hist_union import digdag
from cdc_assets.hist_union.layout import Layout, listed
from cdc_assets.hist_union.script import ScriptDialect, log_script, union_script


@dataclass(frozen=True)
class Script:
    path: Path
    is_full_load: bool
    notes: list[str]


class WorkflowFolder:
    def __init__(self, out: Path, rules: HistUnionRules) -> None:
        if "$" in rules.log_schema:  # it reaches the scripts through a variable, where no escape is dependable
            raise RulesError("Digdag would read the '$' in 'log_schema' as a template.", "Choose a name without one.")
        self._folder = out / "hist_union"
        self._rules = rules

    def write_script(self, layout: Layout, dialect: ScriptDialect) -> Script:
        path = self._folder / "queries" / f"{digdag.stem_of(layout.names.base)}.sql"
        _write(path, union_script(layout, dialect))
        notes = []
        if layout.missing_source:
            notes.append("Found no {}, so the script creates it with the columns of {}.".format(*layout.missing_source))
        if layout.narrow_columns and not layout.is_full_load:
            narrow = listed(column.name for column in layout.narrow_columns)
            notes.append(f"The target's type for {narrow} is too narrow. Widen it before the script runs.")
        return Script(path, layout.is_full_load, notes)

    def write_workflow(self) -> None:
        """A task for every script in the folder, so that those of earlier calls and other rules files stay."""
        stems = [
            file.stem for file in (self._folder / "queries").glob("*.sql") if digdag.stem_of(file.stem) == file.stem
        ]
        _write(self._folder / digdag.CREATE_LOG_FILE, log_script())
        workflow = digdag.workflow(stems, self._rules.log_schema, database=self._rules.unions[0].schema)
        _write(self._folder / digdag.WORKFLOW_FILE, workflow)


def _write(path: Path, text: str) -> None:
    try:
        write_atomically(path, text.encode())
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}.", "Name a writable folder with --out.") from None
