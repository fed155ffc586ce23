"""`Project`: a rules file, and all that can be done with it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import get_args

from cdc_assets.contract.errors import UsageError
from cdc_assets.contract.observer import Observer
from cdc_assets.contract.rules import EngineName, Rules
from cdc_assets.contract.rules_file import DEFAULT_RULES, load_rules
from cdc_assets.project.inputs import Inputs, approved_release, gather_inputs
from cdc_assets.project.result import RunResult
from cdc_assets.project.store import Store
from cdc_assets.release.reader import Release, open_release
from cdc_assets.verify.pins import Pins

logger = logging.getLogger("cdc_assets")


class _LoggingObserver(Observer):
    def note(self, message: str) -> None:
        logger.info(message)

    def warn(self, message: str) -> None:
        logger.warning(message)


class Project:
    def __init__(self, rules: Path | str | Rules = DEFAULT_RULES, *, observer: Observer | None = None) -> None:
        self.rules = rules if isinstance(rules, Rules) else load_rules(rules)
        self.observer = observer or _LoggingObserver()
        self.store = Store(self.rules.store)

    def run(self, *, expected: Path | str | None = None, full: bool = False, engine: str | None = None) -> RunResult:
        """Land new files, rebuild, verify and publish. If it raises, the earlier release stands.

        `expected` is a folder of pinned tables. `full` rebuilds and verifies from the kept files, reusing nothing.
        """
        rules = with_engine(self.rules, engine)
        rules.source  # noqa: B018 (refuses rules without an export before a store is made)
        with self.store.locked(self.observer):
            inputs = gather_inputs(rules, self.observer, Path(expected) if expected else None, land=True, full=full)
            if not full and (release := approved_release(self.store, inputs, self.observer)):
                return RunResult(release, is_new=False)
            return self._publish(inputs, full)

    def release(self) -> Release:
        """The current release."""
        return open_release(self.store.root)

    @contextmanager
    def release_as_of(self, cutoff: str | datetime) -> Iterator[Release]:
        """The tables as of a past position or time, rebuilt and verified. They last for the block."""
        from cdc_assets.project.gate import verified_past
        from cdc_assets.project.run import open_run

        self.release()
        with self.store.locked(self.observer), self._scratch():
            inputs = replace(gather_inputs(with_engine(self.rules), self.observer, land=False), pins=Pins([], []))
            with open_run(inputs, self.observer, as_of=cutoff) as run:
                run.build_and_expect()
                release = verified_past(run)
            yield release

    def _publish(self, inputs: Inputs, full: bool) -> RunResult:
        # Imported here, since a run that finds nothing new has no use for the engine or the replay.
        import duckdb

        from cdc_assets.project.gate import VerificationFailed, publish
        from cdc_assets.project.run import open_run

        has_state = not full and (self.store.derived / "approval").exists()
        try:
            with self._scratch(), open_run(inputs, self.observer, full=full) as run:
                run.build_and_expect()
                return publish(run)
        except (VerificationFailed, duckdb.InvalidInputException) as failure:
            if not has_state or (isinstance(failure, VerificationFailed) and failure.is_about_pins_only):
                raise
            self.observer.warn(
                f"Building on kept state failed, so everything is rebuilt from the kept files.\n{failure}"
            )
            return self._publish(inputs, full=True)

    @contextmanager
    def _scratch(self) -> Iterator[None]:
        self.store.clear_scratch()
        try:
            yield
        finally:
            self.store.clear_scratch()


def with_engine(rules: Rules, engine: str | None = None) -> Rules:
    """The argument goes before CDC_ENGINE, and that before the rules."""
    chosen = engine or os.environ.get("CDC_ENGINE") or rules.engine
    if chosen not in get_args(EngineName):
        raise UsageError(f"There is no engine '{chosen}'.", f"Choose {' or '.join(get_args(EngineName))}.")
    return rules.model_copy(update={"engine": chosen})
