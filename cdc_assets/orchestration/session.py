"""The resource through which the steps of one Dagster run share a lock, a connection and a build."""

from collections.abc import Iterator
from contextlib import contextmanager
from logging import Logger

import dagster as dg
from dagster_duckdb import DuckDBResource

from cdc_assets.contract.errors import CdcError
from cdc_assets.contract.observer import Observer
from cdc_assets.orchestration.graph import Graph
from cdc_assets.project.gate import VerificationFailed
from cdc_assets.project.stepwise import StepwiseRun
from cdc_assets.release.database import DUCKDB_SETTINGS

_RUN, _DUCKDB = "cdc_run", "cdc_duckdb"

Context = dg.AssetExecutionContext | dg.AssetCheckExecutionContext


class _LogObserver(Observer):
    def __init__(self, log: Logger) -> None:
        self._log = log
        self._stage = ""

    def stage(self, name: str, total_bytes: int | None = None) -> None:
        if name != self._stage:
            self._log.info(name)
        self._stage = name

    def note(self, message: str) -> None:
        self._log.info(message)

    def warn(self, message: str) -> None:
        self._log.warning(message)


def resources(graph: Graph) -> dict[str, object]:
    @dg.resource(
        required_resource_keys={graph.name(_DUCKDB)}, description="The store's lock and the build in progress."
    )
    def stepwise_run(context: dg.InitResourceContext) -> Iterator[StepwiseRun]:
        assert context.log is not None
        duckdb: DuckDBResource = getattr(context.resources, graph.name(_DUCKDB))
        with plain_failures():
            run = StepwiseRun(graph.current_rules(), _LogObserver(context.log), duckdb.get_connection)
        try:
            yield run
        finally:
            run.pause()

    # In memory, since a DuckDB file would lock its readers out.
    in_memory = DuckDBResource(database=":memory:", connection_config=DUCKDB_SETTINGS)
    return {graph.name(_RUN): stepwise_run, graph.name(_DUCKDB): in_memory}


def resource_keys(graph: Graph) -> set[str]:
    return {graph.name(_RUN)}


@contextmanager
def step(context: Context, graph: Graph) -> Iterator[StepwiseRun]:
    """The run, for one step.

    A run of the whole graph keeps the store from step to step, and its replay works beside the engine. Any other
    selection gives the store back each time, since an asset that is not ours may come next and want it.
    """
    run: StepwiseRun = getattr(context.resources, graph.name(_RUN))
    if outdated := graph.outdated_by(run.rules):
        raise dg.Failure(outdated, allow_retries=False)
    selected = context.job_def.asset_layer.selected_asset_keys
    is_whole = all(key in selected for key in graph.whole_run)
    with plain_failures(), run.step():
        if is_whole and run.is_under_way:
            run.start_replay()
        yield run
        if not is_whole:
            run.pause()


@contextmanager
def plain_failures() -> Iterator[None]:
    """Show an expected error as its message, without a chain of causes."""
    try:
        yield
    except VerificationFailed as error:
        # The rows stay out of the message, since the rules may keep rows out of Dagster's history.
        lines = (f"{each.check} of {each.subject}: {each.summary}. {each.remedy}" for each in error.failures[:8])
        raise dg.Failure("\n".join(["The gate published nothing.", *lines])) from None
    except CdcError as error:
        raise dg.Failure(str(error)) from None
