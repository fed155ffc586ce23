"""Impact in Dagster: for each mart, a batch and its proof downstream of the approved release."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg
from pydantic import Field

from cdc_assets.contract.errors import CdcError
from cdc_assets.contract.rules import Rules
from cdc_assets.impact.journal import slug
from cdc_assets.impact.mart import Mart
from cdc_assets.impact.outcomes import Verdict

_GROUP = "impact"
_PROOF_HOLDS = "proof_holds"
_SOURCES_NOT_BLOCKED = "sources_not_blocked"


class ProofConfig(dg.Config):
    """For one run, in place of the mart's `dagster` rules."""

    apply: bool | None = Field(None, description="Repair the mart.")
    full: bool | None = Field(None, description="Also recompute the whole mart, to test the routes.")


def impact_definitions(rules: Rules, key_prefix: Sequence[str] = ()) -> dg.Definitions:
    """The assets and checks of the `marts` section. No query or database is read until one of them runs."""
    release = dg.AssetKey([*key_prefix, "approved_release"])
    assets = []
    for name in rules.marts:
        batch, proof = (dg.AssetKey([*key_prefix, _GROUP, slug(name), step]) for step in ("batch", "proof"))
        assets += [_batch_asset(rules, name, batch, release), _proof_asset(rules, name, proof, batch)]
    return dg.Definitions(assets=assets)


def _batch_asset(rules: Rules, name: str, key: dg.AssetKey, release: dg.AssetKey) -> dg.AssetsDefinition:
    @dg.asset(
        key=key,
        deps=[release],
        group_name=_GROUP,
        kinds={"duckdb"},
        description="The changes to the mart's source tables since its last batch, durably captured.",
    )
    def batch() -> dg.MaterializeResult[None]:
        mart = Mart(rules, name)
        with _as_failure():
            # A mart that is only assessed is never written, so it can be adopted here but not built.
            verdict = mart.consume() if mart.has_baseline else mart.baseline(may_build=rules.marts[name].dagster.apply)
        return dg.MaterializeResult(metadata=_metadata(verdict))

    return batch


def _proof_asset(rules: Rules, name: str, key: dg.AssetKey, batch: dg.AssetKey) -> dg.AssetsDefinition:
    settings = rules.marts[name].dagster
    what = "They are repaired." if settings.apply else "The mart is left as it is."

    @dg.asset(
        key=key,
        deps=[batch],
        group_name=_GROUP,
        kinds={"duckdb"},
        description=f"Which of the mart's rows the pending batches could touch, and which really change. {what}",
        check_specs=[
            dg.AssetCheckSpec(_PROOF_HOLDS, asset=key, description="No proof failed or found its baseline stale."),
            dg.AssetCheckSpec(_SOURCES_NOT_BLOCKED, asset=key, description="No table that the mart reads is blocked."),
        ],
    )
    def proof(config: ProofConfig) -> Iterator[dg.MaterializeResult[None]]:
        mart = Mart(rules, name)
        apply = settings.apply if config.apply is None else config.apply
        full = settings.full if config.full is None else config.full
        with _as_failure():
            verdicts = mart.prove_pending(apply, full) if mart.has_baseline else [mart.baseline(may_build=apply)]
        last = verdicts[-1]
        holds = dg.AssetCheckResult(check_name=_PROOF_HOLDS, passed=not last.is_failure, metadata=_metadata(last))
        is_fed = dg.AssetCheckResult(
            check_name=_SOURCES_NOT_BLOCKED,
            passed=not last.blocked_tables,
            severity=dg.AssetCheckSeverity.WARN,
            metadata={"blocked_tables": last.blocked_tables},
        )
        proofs = {"proofs": [verdict.as_json() for verdict in verdicts]}
        yield dg.MaterializeResult(metadata=_metadata(last) | proofs, check_results=[holds, is_fed])

    return proof


def _metadata(verdict: Verdict) -> dict[str, Any]:
    return {name: value for name, value in verdict.as_json().items() if value is not None}


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except CdcError as error:
        raise dg.Failure(str(error)) from error
