"""Place every transaction, find each table's boundary, and give every event its apply order."""

from datetime import UTC, datetime, timedelta

from cdc_assets.contract.caveats import Doubt
from cdc_assets.engine.build import Build
from cdc_assets.engine.ordered_events.dumps import find_dumps, is_ahead, put_dumps
from cdc_assets.engine.ordered_events.filtered_snapshots import judge_snapshots
from cdc_assets.engine.ordered_events.overlaps import find_passes, overlap_end
from cdc_assets.engine.ordered_events.shapes import put_shape_rules
from cdc_assets.engine.ordered_events.snapshots import (
    Snapshot,
    SnapshotPart,
    SnapshotRules,
    gather_snapshots,
    snapshot_periods,
)
from cdc_assets.engine.results import NEVER
from cdc_assets.engine.staging.positions import JUST_AFTER
from cdc_assets.engine.staging.producers import parse_position
from cdc_assets.engine.staging.source_facts import SnapshotFacts
from cdc_assets.engine.workspace import INTEGER, TEXT

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def order_events(build: Build) -> None:
    workspace, progress = build.workspace, build.progress
    _find_snapshots(build)
    workspace.derive("end_markers")
    workspace.derive("observed_transactions")
    workspace.view("unplaced_transactions")
    workspace.derive("transactions")
    workspace.view("placed_events")
    workspace.derive("commits")
    workspace.union("all_commits", "commits", "checkpoint_commits")
    if build.is_incremental:
        [(progress.changed_since,)] = workspace.fetch("changed_since")

    _set_cutoff(build)
    put_dumps(build)
    ended = "select commit_position from all_commits where is_ended"
    [(progress.last_ended_commit,)] = workspace.select(f"{ended} order by commit_position desc limit 1") or [("",)]
    _find_boundaries(build)

    may_tie = "select 1 from duplicates where may_tie limit 1"
    if build.is_load or (not workspace.is_empty("duplicates") and workspace.select(may_tie)):
        workspace.derive("tied_events")
    else:
        workspace.put("tied_events", [], record_id=INTEGER, tie=TEXT)
    workspace.derive("ordered_events")
    put_shape_rules(build)
    workspace.view("validated_events")


def _find_snapshots(build: Build) -> None:
    workspace, progress, checkpoint = build.workspace, build.progress, build.checkpoint
    kept = [part for part in checkpoint.snapshot_parts if part.mark or not build.has_every_event(part.table_name)]
    progress.snapshot_parts = kept + [SnapshotPart(*row) for row in workspace.fetch("snapshot_tables")]
    progress.snapshots = snapshots = gather_snapshots(progress.snapshot_parts)
    for snapshot in snapshots:
        snapshot.facts = progress.facts.sources.snapshots.get(snapshot.position, SnapshotFacts())
        late = set[str]()
        if snapshot.facts.starts_a_topic:
            first_offsets = progress.facts.sources.first_offsets
            late = {name for name, offsets in first_offsets.items() if any(offsets.values())}
            snapshot.late_tables = {build.rules.route(name).table for name in late}
        snapshot.short_tables = _short_tables(build, snapshot, late)
    _find_partitions(build)
    progress.dumps = find_dumps(build)
    beginning = snapshots or (progress.dumps if build.rules.source.begins == "snapshot" else [])
    progress.first_snapshot = min((snapshot.position for snapshot in beginning), default="")
    workspace.configure(first_snapshot=progress.first_snapshot)
    periods = snapshot_periods(snapshots)
    workspace.put("snapshot_periods", periods, taken_at=INTEGER, lasts_until=INTEGER, snapshot_position=TEXT)


def _short_tables(build: Build, snapshot: Snapshot, late: set[str]) -> set[str]:
    """Those that would lose the rows of a source if this snapshot stood for all of them."""
    is_first = snapshot is build.progress.snapshots[0] and build.rules.source.begins == "snapshot"
    return {
        table
        for table, mention in snapshot.tables.items()
        for name, span in build.progress.facts.sources.names.get(table, {}).items()
        if name not in mention.sources
        and (
            name in late
            if is_first
            else build.rules.is_merged(table) and span.first is not None and span.first < snapshot.position
        )
    }


def _find_partitions(build: Build) -> None:
    """It takes a digest of every row of a snapshot, so one that has not changed keeps what the checkpoint says."""
    progress, checkpoint = build.progress, build.checkpoint
    changed = {part.position for part in set(checkpoint.snapshot_parts) ^ set(progress.snapshot_parts)}
    changed |= {part.position for part in progress.snapshot_parts if part.table_name in progress.restaged.tables}
    by_position = {snapshot.position: snapshot for snapshot in progress.snapshots}
    for earlier in checkpoint.snapshots:
        for table, mention in earlier.tables.items() if earlier.position not in changed else ():
            by_position[earlier.position].tables[table].roots = mention.roots
    searched = [each.position for each in progress.snapshots if each.position in changed and len(each.tables) > 1]
    if searched and not build.is_load:
        for position, table, root in build.workspace.fetch("partitions_of_tables", positions=searched):
            by_position[position].tables[table].roots.add(root)


def _set_cutoff(build: Build) -> None:
    """A transaction that stands just after the cut-off is within it, unless it is open and must be proven."""
    if build.as_of is None:
        build.workspace.configure(cutoff=NEVER, open_cutoff=NEVER)
        return
    if isinstance(build.as_of, str):
        point = parse_position(build.as_of, build.rules)
    else:
        moment = (build.as_of - _EPOCH) // timedelta(microseconds=1)
        [(commit,)] = build.workspace.select(
            "select max(commit_position) from commits where committed_at <= $at", at=moment
        )
        taken = (s.position for s in build.progress.snapshots if s.taken_at is not None and s.taken_at <= moment)
        point = max([commit or "", *taken])
    base = point.partition(JUST_AFTER)[0]
    build.progress.cutoff = cutoff = point + JUST_AFTER + NEVER if point == base else point
    build.workspace.configure(cutoff=cutoff, open_cutoff=base if build.rules.rules.completeness == "proven" else cutoff)


def _find_boundaries(build: Build) -> None:
    progress = build.progress
    snapshot_rules = SnapshotRules(progress.snapshots, build.rules, progress.cutoff, progress.dumps)
    judge_snapshots(build, snapshot_rules)
    bootstraps = {table: snapshot_rules.bootstrap(table) for table in build.rules.tables}
    for table, bootstrap in bootstraps.items():
        progress.boundaries[table] = bootstrap.boundary
        progress.caveats[table] = bootstrap.doubts
        progress.export_findings += bootstrap.findings
        if (dump := snapshot_rules.newest_dump(table)) and dump == bootstrap.boundary and is_ahead(build, dump):
            bootstrap.doubts.add(Doubt.DUMP_AHEAD)
    build.workspace.put("bounds", progress.boundaries.items(), table_name=TEXT, boundary=TEXT)
    build.workspace.configure(first_ignored=next((each.position for each in snapshot_rules.ignored), NEVER))

    progress.passes = find_passes(build)
    ends = {table: overlap_end(build, snapshot_rules, table) for table in bootstraps}
    progress.overlap_ends = {table: end for table, end in ends.items() if end is not None}
    build.workspace.put("overlap_ends", progress.overlap_ends.items(), table_name=TEXT, ends_at=INTEGER)
