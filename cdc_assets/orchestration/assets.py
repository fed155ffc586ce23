"""The assets from the raw export to the approved release. Each does one step of the library's run."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

import dagster as dg
from pydantic import Field

from cdc_assets.engine import steps
from cdc_assets.engine.build import Build
from cdc_assets.orchestration.graph import Graph
from cdc_assets.orchestration.metadata import of_summary
from cdc_assets.orchestration.session import resource_keys, step
from cdc_assets.project import health, summaries

Result = dg.MaterializeResult[None]


class LandingConfig(dg.Config):
    full: bool = Field(False, description="Rebuild and verify from the kept files, reusing nothing.")


def build_assets(graph: Graph) -> list[dg.AssetsDefinition]:
    engine_step = partial(_engine_step, graph)
    states = list(graph.table_keys.values())
    return [
        _raw_export(graph),
        engine_step(
            _spec(graph, "ledger", "events", ["raw_export"], "Every distinct event once, however often it came."),
            steps.LEDGER,
            summaries.of_ledger,
        ),
        engine_step(
            _spec(graph, "ordered_events", "events", ["ledger"], "The events in the order of the source's commits."),
            steps.ORDER,
            summaries.of_order,
        ),
        engine_step(
            _spec(
                graph,
                "transaction_completeness",
                "events",
                ["ordered_events"],
                "Each transaction's declared and observed counts.",
            ),
            steps.COMPLETENESS,
            summaries.of_completeness,
        ),
        engine_step(
            _spec(
                graph,
                "applied_events",
                "events",
                ["transaction_completeness"],
                "The events that apply, up to each table's block.",
            ),
            steps.FOLD,
            summaries.of_fold,
        ),
        _current_states(graph),
        engine_step(
            _spec(graph, "table_state", "reports", states, "How far each table can be trusted, and why."),
            steps.REPORTS,
            partial(summaries.of_report, name="table_state"),
        ),
        engine_step(
            _spec(graph, "problem_list", "reports", states, "All that could not be applied, with reasons."),
            steps.REPORTS,
            partial(summaries.of_report, name="problems"),
        ),
        _expected_tables(graph),
        _approved_release(graph),
    ]


def _spec(
    graph: Graph, name: str, group: str, deps: list[str] | list[dg.AssetKey], description: str, kind: str | None = None
) -> dg.AssetSpec:
    return dg.AssetSpec(
        graph.key(name),
        deps=[graph.key(dep) if isinstance(dep, str) else dep for dep in deps],
        description=description,
        group_name=graph.name(group),
        kinds={kind or graph.rules.engine},
    )


def _define(
    graph: Graph, spec: dg.AssetSpec, priority: int = 0
) -> Callable[[Callable[..., Result]], dg.AssetsDefinition]:
    return dg.multi_asset(
        name=graph.name(spec.key.path[-1]),
        specs=[spec],
        required_resource_keys=resource_keys(graph),
        op_tags={"dagster/priority": str(priority)},
    )


def _raw_export(graph: Graph) -> dg.AssetsDefinition:
    @_define(graph, _spec(graph, "raw_export", "export", [], "Every delivered file, kept byte for byte.", "file"))
    def raw_export(context: dg.AssetExecutionContext, config: LandingConfig) -> Result:
        with step(context, graph) as run:
            return dg.MaterializeResult(metadata=of_summary(summaries.of_export(run.land(full=config.full))))

    return raw_export


def _engine_step(
    graph: Graph, spec: dg.AssetSpec, name: str, summarise: Callable[[Build], summaries.Summary]
) -> dg.AssetsDefinition:
    @_define(graph, spec)
    def engine_step(context: dg.AssetExecutionContext) -> Result:
        with step(context, graph) as run:
            return dg.MaterializeResult(metadata=of_summary(summarise(run.build(name))))

    return engine_step


def _current_states(graph: Graph) -> dg.AssetsDefinition:
    """One op for all tables, since Dagster's bookkeeping for an op costs more than a small table does."""
    specs = [
        dg.AssetSpec(
            key,
            deps=[graph.key("applied_events")],
            description="The source's rows, as of the last commit that can be trusted.",
            group_name=graph.name("tables"),
            kinds={graph.rules.engine, "parquet"},
            metadata={"dagster/table_name": table, "key": ", ".join(graph.rules.tables[table].key)},
            skippable=True,
        )
        for table, key in graph.table_keys.items()
    ]

    @dg.multi_asset(
        name=graph.name("current_state"), specs=specs, can_subset=True, required_resource_keys=resource_keys(graph)
    )
    def current_state(context: dg.AssetExecutionContext) -> Iterator[Result]:
        selected = context.selected_asset_keys
        with step(context, graph) as run:
            tables = [table for table, key in graph.table_keys.items() if key in selected]
            for table, summary in summaries.of_tables(run.build(*map(steps.table_step, tables)), tables):
                yield dg.MaterializeResult(asset_key=graph.table_keys[table], metadata=of_summary(summary))

    return current_state


def _expected_tables(graph: Graph) -> dg.AssetsDefinition:
    description = "The same tables, from a replay that shares no code with the engine."

    # Last among the steps that are ready, so that the engine goes on while the replay works.
    @_define(graph, _spec(graph, "expected_tables", "replay", ["raw_export"], description, "python"), priority=-1)
    def expected_tables(context: dg.AssetExecutionContext) -> Result:
        with step(context, graph) as run:
            summary = summaries.of_expectation(run.expect(), run.rules.monitoring.preview_rows)
            return dg.MaterializeResult(metadata=of_summary(summary))

    return expected_tables


def _approved_release(graph: Graph) -> dg.AssetsDefinition:
    description = "What readers see. Published only if it equals the replay."
    deps = ["table_state", "problem_list", "expected_tables"]

    @_define(graph, _spec(graph, "approved_release", "release", deps, description, "parquet"))
    def approved_release(context: dg.AssetExecutionContext) -> Result:
        with step(context, graph) as run:
            result = run.publish()
            release, rules = result.release, run.rules
            metadata = of_summary(summaries.of_release(release, rules.monitoring.preview_rows))
            metadata |= {"release": release.id, "is_new": result.is_new, "is_incremental": result.is_incremental}
            tables = health.table_health(rules, release, datetime.now(UTC)).values()
            if lags := [table.lag for table in tables if table.lag is not None]:
                metadata["lag_seconds"] = int(max(lags).total_seconds())
            return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(release.id))

    return approved_release
