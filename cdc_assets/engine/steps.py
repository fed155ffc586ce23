"""The engine's steps, declared once. The command line runs them all; Dagster maps each to an asset."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from cdc_assets.contract.checksums import DamagedRecord, fingerprint, load_record, save_record
from cdc_assets.contract.disk import sync
from cdc_assets.contract.observer import Observer, rebuilding_damaged
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile, Workers
from cdc_assets.engine.applied_events.applying import apply_events
from cdc_assets.engine.backends.base import Backend
from cdc_assets.engine.build import Build, Folders, Progress
from cdc_assets.engine.current_state.tables import build_tables
from cdc_assets.engine.incremental import dirty, dirty_rules
from cdc_assets.engine.incremental.checkpoint import Checkpoint, Dirty
from cdc_assets.engine.incremental.forgetting import dirty_tables, forget, relabelled, unparked_tables
from cdc_assets.engine.incremental.loading import load_inputs
from cdc_assets.engine.incremental.saving import next_checkpoint
from cdc_assets.engine.ledger.blockers import unused_declarations
from cdc_assets.engine.ledger.deduplicating import build_ledger
from cdc_assets.engine.ordered_events.ordering import order_events
from cdc_assets.engine.reports.outcome import build_outcome
from cdc_assets.engine.results import paths
from cdc_assets.engine.settings import configure, rules_fingerprint
from cdc_assets.engine.staging import parts as part_store
from cdc_assets.engine.staging.dumps.parts import read_dumps, refuse_unfit_dumps
from cdc_assets.engine.staging.file_groups import reads_files_alone
from cdc_assets.engine.staging.normal import merge_facts
from cdc_assets.engine.staging.parts import KeptPart, PartIndex
from cdc_assets.engine.staging.read_under import ReadUnder, Restaged
from cdc_assets.engine.staging.restaging import Restaging, plan_restaging, restage
from cdc_assets.engine.transaction_completeness.completeness import check_transactions
from cdc_assets.engine.workspace import Workspace

Saved = TypeVar("Saved")

LEDGER = "ledger"
ORDER = "ordered_events"
COMPLETENESS = "transaction_completeness"
FOLD = "applied_events"
REPORTS = "reports"
_TABLE = "table "

_CHECKED_AFTER: dict[str, list[Callable[[Build], Iterable[Dirty]]]] = {
    LEDGER: [dirty_rules.by_events, dirty.by_records],
    ORDER: [dirty_rules.by_counts, dirty.by_order],
    COMPLETENESS: [dirty.by_problems],
    FOLD: [dirty.by_rows],
}
"""Step -> what it may show to be dirty."""


def table_step(table: str) -> str:
    return _TABLE + table


def _not_among(known: list[Dirty], found: Iterable[Dirty]) -> list[Dirty]:
    """Each table once, with its first reason. Nothing else counts once everything is dirty."""
    new: list[Dirty] = []
    tables, unparked = dirty_tables(known), unparked_tables(known)
    for each in found:
        if each.table is None:
            return [each]
        if each.table not in (unparked if each.only_parked else tables):
            new.append(each)
            unparked.add(each.table)
            tables.update([] if each.only_parked else [each.table])
    return new


@dataclass
class Engine:
    rules: Rules
    files: Sequence[KeptFile]
    folders: Folders
    backend: Backend
    workers: Workers
    observer: Observer
    full: bool = False
    """Read every kept file again, and build on nothing."""
    as_of: str | datetime | None = None

    def __post_init__(self) -> None:
        self._build: Build | None = None
        self._parts: list[KeptPart] | None = None
        files = [(file.number, file.is_copy) for file in self.files]
        self._inputs = fingerprint(rules_fingerprint(self.rules), files, self.rules.differences)
        self._steps = [LEDGER, ORDER, COMPLETENESS, FOLD, *map(table_step, self.rules.tables), REPORTS]

    def run(self, *steps: str) -> Build:
        """Do `steps`, or else all, and whichever of those that they need are not done yet for these inputs."""
        wanted = set(steps or [REPORTS])
        needed = self._steps[: max(map(self._steps.index, wanted)) + 1]
        if REPORTS not in wanted:
            needed = [name for name in needed if name in wanted or not name.startswith(_TABLE)]
        build = self._build or self.resume() or self._start_from_last_run()
        while found := self._run_steps(build, needed):
            build = self._start(build.checkpoint, build.progress.restaged, build.progress.dirty, found)
        return build

    def save(self) -> None:
        """Let another process go on with the build, through `resume`."""
        if self._build:
            save_record(self.folders.scratch / "progress", self._build.progress, self.folders.root)

    def resume(self) -> Build | None:
        """The saved build, if it is of these files and these rules."""
        if self._build is None and not self.full:
            progress = self._load(self.folders.scratch / "progress", Progress)
            if progress and progress.inputs == self._inputs:
                self._open(progress)
        return self._build

    def commit(self, checkpoint: Checkpoint) -> None:
        """Let the next run build on this one. Call it only once the result is verified."""
        sync(self.folders.state_data)
        save_record(self._checkpoint_file, checkpoint, self.folders.root)
        self.remove_state_except(paths(checkpoint.files()))
        parts = self._parts if self._parts is not None else self._index().parts
        if (fewer := part_store.merge_small_parts(parts, self.folders.parts)) is not parts:
            self._keep_parts(fewer)

    def committed_files(self) -> list[Path]:
        """What the next run would build on."""
        with suppress(DamagedRecord):
            return paths((load_record(self._checkpoint_file, Checkpoint, self.folders.root) or Checkpoint()).files())
        return []

    def remove_state_except(self, needed: Iterable[Path]) -> None:
        for leftover in set(self.folders.state_data.glob("*")) - set(needed):
            leftover.unlink()

    def _run_steps(self, build: Build, steps: list[str]) -> list[Dirty]:
        """Stops early if more turns out to be dirty, and returns that."""
        left = [step for step in steps if step not in build.progress.done]
        tables = [step for step in left if step.startswith(_TABLE)]
        for step in left:
            if step not in tables:
                self._run_step(build, step)
                checks = _CHECKED_AFTER.get(step, []) if build.is_incremental else []
                if found := _not_among(build.progress.dirty, (each for check in checks for each in check(build))):
                    return found
                build.progress.done.append(step)
            elif step == tables[0]:
                self.observer.stage("Writing tables")
                build_tables(build, [name.removeprefix(_TABLE) for name in tables])
                build.progress.done += tables
        return []

    def _run_step(self, build: Build, step: str) -> None:
        if step == LEDGER:
            parts = self._read_parts()
            self.observer.stage("Finding repeats and conflicts")
            configure(build)
            load_inputs(build, parts)
            build_ledger(build)
        elif step == ORDER:
            self.observer.stage("Ordering events")
            order_events(build)
        elif step == COMPLETENESS:
            self.observer.stage("Checking transactions")
            check_transactions(build)
        elif step == FOLD:
            self.observer.stage("Applying events")
            apply_events(build)
        else:
            build.progress.next_checkpoint = checkpoint = next_checkpoint(build)
            build.progress.outcome = build_outcome(build, paths(checkpoint.ledger_files()))

    def _start(self, checkpoint: Checkpoint, restaged: Restaged, known: list[Dirty], found: list[Dirty]) -> Build:
        for each in found:
            if each.table is None:
                self.observer.note(f"Rebuilding from the ledger, since {each.reason}.")
            elif each.table in self.rules.tables and not each.only_parked:
                self.observer.note(f"Rebuilding {each.table} from its own events, since {each.reason}.")
        shutil.rmtree(self.folders.scratch, ignore_errors=True)
        facts = merge_facts(kept.part.facts for kept in self._read_parts())
        numbers = [file.number for file in self.files]
        checkpoint = forget(checkpoint, found)
        restaged = restaged if checkpoint.generation else Restaged()
        return self._open(Progress(self._inputs, checkpoint, numbers, facts, [*known, *found], restaged))

    def _open(self, progress: Progress) -> Build:
        workspace = Workspace(self.backend, self.folders.scratch, progress.catalog)
        self._build = Build(self.rules, self.folders, workspace, progress, self.as_of)
        return self._build

    @property
    def _checkpoint_file(self) -> Path:
        return self.folders.state / "checkpoint"

    def _start_from_last_run(self) -> Build:
        parts = self._read_parts()
        checkpoint = None if self.full or self.as_of else self._load(self._checkpoint_file, Checkpoint)
        restaged = self._restaged(checkpoint.read_under, checkpoint.file_numbers) if checkpoint else Restaged()
        found = _not_among([], dirty_rules.by_inputs(checkpoint, self.rules, restaged, parts)) if checkpoint else []
        damaged = forget(checkpoint or Checkpoint(), found).damaged_files()
        for file in damaged:
            self.observer.warn(rebuilding_damaged(file))
        if checkpoint and not damaged:
            build = self._start(relabelled(checkpoint, restaged), restaged, [], found)
        else:
            build = self._start(Checkpoint(), Restaged(), [], [])
        for warning in unused_declarations(self.rules, build.progress.facts.column_names):
            self.observer.warn(warning)
        return build

    def _read_parts(self) -> list[KeptPart]:
        if self._parts is None:
            usable, plans = self._usable_parts()
            read = {number for kept in usable for number in kept.file_numbers}
            unread = [file for file in self.files if file.number not in read]
            self.observer.stage("Reading records", sum(each.size for each in unread) + sum(each.size for each in plans))
            folder, advance = self.folders.parts, self.observer.advance
            exported = [file for file in unread if file.dump is None]
            parts = restage(usable, plans, self.rules, folder, self.workers, advance)
            parts += part_store.read_parts(exported, self.rules, folder, self.workers, advance)
            self._keep_parts(parts)
            if self.rules.dumps:
                self._read_dumps(parts)
        return self._parts or []

    def _usable_parts(self) -> tuple[list[KeptPart], list[Restaging]]:
        """Those of earlier runs, and what must be read again for them to fit the rules."""
        index = PartIndex() if self.full else self._index()
        restaged = self._restaged(index.read_under, (number for kept in index.parts for number in kept.file_numbers))
        if restaged.everything or not reads_files_alone(self.rules):
            return [], []
        usable = part_store.usable_parts(index, self.files, self.observer.warn)
        return usable, plan_restaging(index, usable, restaged, self.files)

    def _restaged(self, read_under: ReadUnder, file_numbers: Iterable[int]) -> Restaged:
        staged = set(file_numbers)
        return read_under.restaged_by(self.rules, (file for file in self.files if file.number in staged))

    def _read_dumps(self, parts: list[KeptPart]) -> None:
        with_dumps = read_dumps(self.files, self.rules, parts, self.folders.parts, self.workers, self.observer.advance)
        if any(kept not in parts for kept in with_dumps if kept.is_dump):
            self._keep_parts(with_dumps)
        refuse_unfit_dumps(self.rules, with_dumps)

    def _keep_parts(self, parts: list[KeptPart]) -> None:
        self._parts = parts
        index = PartIndex(ReadUnder.of(self.rules, (kept.part.facts for kept in parts)), parts)
        save_record(self.folders.parts.with_suffix(".index"), index, self.folders.root)
        part_store.remove_other_parts(self.folders.parts, parts)

    def _index(self) -> PartIndex:
        return self._load(self.folders.parts.with_suffix(".index"), PartIndex) or PartIndex()

    def _load(self, path: Path, kind: type[Saved]) -> Saved | None:
        try:
            return load_record(path, kind, self.folders.root)
        except DamagedRecord:
            self.observer.warn(rebuilding_damaged(path))
            return None
