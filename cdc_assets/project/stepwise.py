"""A run that an orchestrator drives one step at a time, in one process or in several."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager

import duckdb

from cdc_assets.contract.errors import CdcError
from cdc_assets.contract.observer import Observer
from cdc_assets.contract.reports import Outcome
from cdc_assets.contract.rules import Rules
from cdc_assets.engine.build import Build
from cdc_assets.engine.steps import REPORTS, table_step
from cdc_assets.project import gate
from cdc_assets.project.failures import clear_failure, last_failure, record_failure
from cdc_assets.project.inputs import Inputs, approved_release, gather_inputs
from cdc_assets.project.machine import Budget, ProcessWorkers
from cdc_assets.project.result import RunResult
from cdc_assets.project.run import NotBuilt, Run, duckdb_settings, open_run
from cdc_assets.project.store import Store, store_errors
from cdc_assets.verify.pinned_diff import PINNED
from cdc_assets.verify.verdict import Verdict

Connect = Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]]


class StepwiseRun:
    """Takes the store's lock at its first step, and keeps it, with the build, until `pause`.

    Wrap each step in `step()`. A step first does whatever it needs, except that `publish` builds nothing.
    """

    def __init__(self, rules: Rules, observer: Observer, connect: Connect) -> None:
        self.rules = rules
        self.store = Store(rules.store)
        self._observer = observer
        self._connect = connect
        self._held = ExitStack()
        self._inputs: Inputs | None = None
        self._run: Run | None = None
        self._expecting: Future[Outcome] | None = None

    @property
    def is_under_way(self) -> bool:
        return self._inputs is not None

    @contextmanager
    def step(self) -> Iterator[None]:
        try:
            with store_errors(self.store.root):
                yield
        except gate.VerificationFailed as failure:
            self._note_failed_checks(failure.failures)
            self.pause()
            raise
        except NotBuilt:
            self.pause()
            raise
        except BaseException as error:
            is_unreadable_state = isinstance(error, duckdb.InvalidInputException) and self._has_kept_state
            summary = error.what if isinstance(error, CdcError) else f"A step ended with {type(error).__name__}."
            if isinstance(error, Exception):
                record_failure(self.store, summary, needs_full_run=is_unreadable_state)
            self._release(is_half_built=True)
            raise

    def pause(self) -> None:
        """Save the build for a later step, and let other runs have the store."""
        try:
            if self._run:
                with store_errors(self.store.root):
                    self._run.engine.save()
        finally:
            self._release()

    def land(self, *, full: bool = False) -> Inputs:
        """Start over, with whatever is new in the export. If `full`, later steps find no kept state to build on."""
        self.pause()
        self._held.enter_context(self.store.locked(self._observer))
        failure = last_failure(self.store)
        if failure and failure.needs_full_run:
            self._observer.warn("Building on kept state failed, so everything is rebuilt from the kept files.")
            full = True
        self._inputs = gather_inputs(self.rules, self._observer, land=True, full=full)
        self.store.clear_scratch()
        if full:
            self.store.forget_derived()
            if failure:
                clear_failure(self.store)
                record_failure(self.store, failure.summary)
        return self._inputs

    def build(self, *steps: str) -> Build:
        return self._opened().engine.run(*steps)

    def start_replay(self) -> None:
        """Let the replay work beside the engine's steps."""
        if self._expecting is None:
            run = self._opened()
            self._expecting = self._held.enter_context(ThreadPoolExecutor(1)).submit(run.expect)
            if isinstance(run.engine.workers, ProcessWorkers):
                self._held.callback(run.engine.workers.close)  # first, so that nobody waits for an unwanted replay

    def expect(self) -> Outcome:
        self.start_replay()
        assert self._expecting is not None
        return self._expecting.result()

    def check_closure(self) -> list[Verdict]:
        return self._noted(self._ready_to_check(REPORTS).check_closure())

    def check_table(self, table: str) -> list[Verdict]:
        return self._noted(self._ready_to_check(table_step(table)).check_table(table))

    def check_report(self, name: str) -> list[Verdict]:
        return self._noted(self._ready_to_check(REPORTS).check_report(name))

    def publish(self) -> RunResult:
        """Through the gate, which verifies everything again, whichever checks have run."""
        run = self._opened()
        if self._expecting:
            self._expecting.result()
        try:
            result = gate.publish(run)
        except NotBuilt:
            if (release := approved_release(self.store, run.inputs, self._observer)) is None:
                raise
            result = RunResult(release, is_new=False)
        clear_failure(self.store)
        self._release()
        return result

    def _opened(self) -> Run:
        if self._run is None:
            if self._inputs is None:
                self._held.enter_context(self.store.locked(self._observer))
                # Without this, steps selected before any landing would publish empty tables.
                self._inputs = gather_inputs(self.rules, self._observer, land=not self.store.archive.exists())
            connection = self._held.enter_context(self._connect())
            self._held.callback(connection.close)
            settings = duckdb_settings(self.store, Budget.of(self.rules))
            for name, value in (settings | {"timezone": "UTC", "enable_progress_bar": False}).items():
                connection.execute(f"set {name} = ?", [value])
            self._run = self._held.enter_context(open_run(self._inputs, self._observer, connection=connection))
            gate.recall_digests(self._run)
            if not self._run.engine.folders.scratch.exists():  # or else a saved build may need its files
                gate.sweep(self._run)
        return self._run

    def _ready_to_check(self, step: str) -> Run:
        run = self._opened()
        run.engine.run(step)
        if self._expecting:
            self._expecting.result()
        try:
            run.expected()
        except NotBuilt:
            self.expect()
        return run

    def _noted(self, verdicts: list[Verdict]) -> list[Verdict]:
        if failures := [verdict for verdict in verdicts if verdict.has_failed]:
            self._note_failed_checks(failures)
        return verdicts

    def _note_failed_checks(self, failures: list[Verdict]) -> None:
        summary = " ".join(f"{each.check} of {each.subject} failed: {each.summary}." for each in failures[:3])
        suspects_state = self._has_kept_state and any(each.check != PINNED for each in failures)
        record_failure(self.store, summary, needs_full_run=suspects_state)

    @property
    def _has_kept_state(self) -> bool:
        return (self.store.derived / "approval").exists()

    def _release(self, is_half_built: bool = False) -> None:
        if is_half_built and self._run:
            (self._run.engine.folders.scratch / "progress").unlink(missing_ok=True)
        self._inputs = self._run = self._expecting = None
        self._held.close()
