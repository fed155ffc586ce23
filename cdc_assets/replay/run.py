"""The replay's entry point: go on from the saved state where that gives the same result, and otherwise start over."""

import shutil
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cdc_assets.contract.errors import UsageError
from cdc_assets.contract.observer import Observer
from cdc_assets.contract.reports import Outcome
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile, Workers
from cdc_assets.replay.advance import Advance
from cdc_assets.replay.compaction import compact
from cdc_assets.replay.job import Job, Redo
from cdc_assets.replay.points import NEVER
from cdc_assets.replay.records import Position
from cdc_assets.replay.reporting import empty_stopped_tables, report
from cdc_assets.replay.snapshots import find_beginning
from cdc_assets.replay.state import State, forget_state, load_state, name_of, save_state, sweep


def replay(
    files: Sequence[KeptFile],
    rules: Rules,
    folder: Path,
    workers: Workers,
    *,
    full: bool = False,
    as_of: str | datetime | None = None,
    observer: Observer | None = None,
) -> Outcome:
    """All that follows from the files and the rules. The outcome's files stay in `folder` until the next call."""
    has_delta_log = rules.source.format == "delta" and any("_delta_log" in file.path.split("/") for file in files)
    job = Job(rules, folder.absolute(), files if has_delta_log else ())
    folder.mkdir(parents=True, exist_ok=True)
    observer = observer or Observer()
    saved = None if full or as_of is not None else _usable_state(job, files, observer)
    if saved is None:
        forget_state(job)
    sweep(job, saved.kept_files() if saved else ())
    job.scratch.mkdir(exist_ok=True)
    try:
        if as_of is None:
            settled, shown = _settle_and_show(job, files, saved, workers, observer)
            beginning = find_beginning(job, shown.survey, NEVER)
        else:
            settled, shown = State(), State()
            beginning = Advance(job, shown, workers).run(files, may_hold=False, as_of=_cutoff(job, as_of))
    finally:
        shutil.rmtree(job.scratch, ignore_errors=True)
    if rules.rules.block == "publish_nothing":
        empty_stopped_tables(job, shown := shown.copy(), workers)
    sweep(job, [*settled.kept_files(), *shown.kept_files()])
    return report(job, shown, beginning)


def _usable_state(job: Job, files: Sequence[KeptFile], observer: Observer) -> State | None:
    try:
        state = load_state(job, observer)
        if state and job.read_together:
            raise Redo("a Delta table's files are always read together with its log")
        if state and not state.files <= set(map(name_of, files)):
            raise Redo("a file that it had read is no longer among the inputs")
    except Redo as redo:
        _explain(redo, observer)
        return None
    return state


def _settle_and_show(
    job: Job, files: Sequence[KeptFile], saved: State | None, workers: Workers, observer: Observer
) -> tuple[State, State]:
    """The state that is saved, and the one that the held records would take it to if no more came."""
    continued = saved and _go_on(job, files, saved, workers, observer)
    settled = continued or _start(job, files, workers, may_hold=True)
    if not settled.held:
        return settled, settled
    try:
        Advance(job, shown := settled.copy(), workers).run([], may_hold=False)
        return settled, shown
    except Redo as redo:
        if continued:
            _explain(redo, observer)
    settled = _start(job, files, workers, may_hold=False)
    return settled, settled


def _go_on(job: Job, files: Sequence[KeptFile], state: State, workers: Workers, observer: Observer) -> State | None:
    try:
        if new := [file for file in files if name_of(file) not in state.files]:
            Advance(job, state, workers).run(new, may_hold=True)
            compact(job, state, workers)
            save_state(job, state)
    except Redo as redo:
        _explain(redo, observer)
        return None
    return state


def _explain(redo: Redo, observer: Observer) -> None:
    observer.note(f"The replay starts from the first record, since {redo}.")


def _start(job: Job, files: Sequence[KeptFile], workers: Workers, may_hold: bool) -> State:
    Advance(job, state := State(), workers).run(files, may_hold)
    save_state(job, state)
    return state


def _cutoff(job: Job, as_of: str | datetime) -> Position | int:
    if isinstance(as_of, datetime):
        since = as_of.replace(tzinfo=as_of.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
        return since // timedelta(microseconds=1)
    try:
        return job.reader.position(as_of)
    except ValueError:
        remedy = "Spell it as `complete_through` is spelled in the table state, or give a time."
        raise UsageError(f"{as_of!r} is not a position of this export.", remedy) from None
