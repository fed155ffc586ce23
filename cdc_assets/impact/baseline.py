"""Set a mart's baseline: build the mart, or adopt it at the release whose rows it has."""

from cdc_assets.impact.changes import blocked_tables
from cdc_assets.impact.journal import Journal, State
from cdc_assets.impact.mart_table import REBUILD, MartTable, build_mart, mart_exists
from cdc_assets.impact.outcomes import Outcome, Verdict
from cdc_assets.impact.routes.router import Router
from cdc_assets.impact.session import ProofFailed, Session
from cdc_assets.release.reader import Release, open_release


def set_baseline(session: Session, journal: Journal, rebuild: bool, may_build: bool) -> Verdict:
    definition = session.definition
    state = journal.read()
    release = journal.hold_current(state)
    session.attach_mart(writable=False)
    router = Router.checked(session, release)
    router.refuse_missing()
    if may_build and (not mart_exists(session) or rebuild):
        session.attach_mart(writable=True)
        outcome, rows = Outcome.BUILT, build_mart(session)
    else:
        mart = MartTable(session)
        release = _release_in_mart(session, mart, [release, *_earlier_releases(session, journal, state, release)])
        outcome, rows = Outcome.ADOPTED, session.count(mart.name)

    state = state or State(definition=definition.digest, baseline_release=release.id, captured_release=release.id)
    closed = _close_batches(state, release, is_current=release is router.release)
    state.definition, state.baseline_release = definition.digest, release.id
    journal.save(state)
    verb = "Built" if outcome is Outcome.BUILT else "Checked and adopted"
    return Verdict(
        outcome,
        definition.name,
        f"{verb} {definition.rules.table}: {rows:,} rows at release {release.id}.",
        {"release": release.id, "rows": rows, "closed_batches": closed},
        blocked_tables(session, release, definition.sources),
    )


def _earlier_releases(session: Session, journal: Journal, state: State | None, current: Release) -> list[Release]:
    """Where else a rebuild by other means may have left the mart, newest first."""
    if state is None or state.definition != session.definition.digest:
        return []
    ends = dict.fromkeys(batch.to_release for batch in reversed(state.live_batches))
    return [open_release(journal.store, release) for release in ends if release != current.id]


def _release_in_mart(session: Session, mart: MartTable, releases: list[Release]) -> Release:
    held = mart.held("held", None)
    differences = []
    for release in releases:
        session.show(release)
        differences.append(session.count(mart.differing(held, mart.compute("whole", None))))
        if not differences[-1]:
            return release
    raise ProofFailed(
        f"The mart differs from its query over release {releases[0].id} in {differences[0]:,} keys, so is not adopted.",
        f"If it only lacks recent batches, `consume` and `prove --apply` bring it up to date. {REBUILD}",
    )


def _close_batches(state: State, release: Release, is_current: bool) -> list[str]:
    """Close the batches that a mart at `release` covers. Later ones stay to be proven."""
    covered = state.batches
    if is_current:
        state.captured_release = release.id
    else:
        covered = covered[: max(n for n, batch in enumerate(covered, 1) if batch.to_release == release.id)]
    closed = [batch.batch_id for batch in covered if batch.status != "closed"]
    for batch in covered:
        batch.status = "closed"
    return closed
