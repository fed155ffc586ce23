"""The fourth step: apply events to keys, find those that the rows so far make invalid, and settle every fate."""

from itertools import groupby

import pyarrow as pa

from cdc_assets.contract.reports import Problem
from cdc_assets.engine.blocking import Blocks
from cdc_assets.engine.build import Build
from cdc_assets.engine.carry import Commit, FateGroup, Rewind, paths
from cdc_assets.engine.findings import Finding, event_finding, merged

_ALL_COMMITS = 2**31 - 1
_ROWS_PER_SLICE = 300_000
_CELLS_PER_SLICE = 4_000_000


def fold_events(build: Build) -> None:
    workspace, progress, earlier = build.workspace, build.progress, build.earlier
    progress.row_findings = list(earlier.row_findings)
    progress.blocks = build.policy.decide(build.all_findings, workspace)
    build.policy.show(progress.blocks, workspace, prefix="first_")
    workspace.put("frontiers", earlier.folded_through.items(), table_name=pa.string(), folded_through=pa.string())
    workspace.view("due_events")
    has_truncates = bool(workspace.derive("truncates"))
    if has_truncates and build.is_incremental:
        raise Rewind("a table was truncated")
    workspace.configure(has_truncates=has_truncates)
    partial_inserts = "select 1 from judged_events where is_partial and inserts(operation) limit 1"
    workspace.derive("pairs", only_if=bool(workspace.select(partial_inserts)))
    if "key_pair" not in progress.evidence and workspace.fetch("any_key_pair"):
        progress.evidence.add("key_pair")
    workspace.derive("carried_rows")
    workspace.view("steps")

    if faults := _find_row_faults(build):
        blocks = build.policy.decide([*build.all_findings, *faults], workspace)
        progress.row_findings += _before_stops(build, faults, blocks)
        progress.blocks = build.policy.decide(build.all_findings, workspace)
    empties = build.rules.rules.block == "publish_nothing" and bool(progress.blocks.stops)
    if faults or empties:
        _fold(build, progress.blocks, progress.row_findings, empty_stopped=empties)

    _settle_fates(build)
    if build.is_incremental:
        _rewind_if_rows_are_outdated(build, empties)
    _slice_contributions(build)


def _fold(build: Build, blocks: Blocks, faults: list[Finding], *, empty_stopped: bool = False) -> None:
    workspace = build.workspace
    build.policy.show(blocks, workspace, empty_stopped=empty_stopped)
    workspace.put("voided", ((record_id,) for fault in faults for record_id in fault.record_ids), record_id=pa.int64())
    workspace.derive("near_truncates", only_if=bool(workspace.row_count("truncates")))
    workspace.derive("folded_steps")
    workspace.derive("donors")


def _find_row_faults(build: Build) -> list[Finding]:
    """Fold until the events taken to be no-ops are just those found invalid.

    A verdict depends only on earlier ones, so each round settles at least the earliest that was wrong. Sound
    events take one round.
    """
    workspace, choices = build.workspace, build.rules.rules
    stops_at_first = choices.invalid_event == "block" and choices.block != "skip_transaction"
    workspace.configure(troubled_commits=len(build.rules.waivers) + 1 if stops_at_first else _ALL_COMMITS)
    blocks, assumed = build.progress.blocks, list[Finding]()
    seen: set[frozenset[Problem]] = set()
    while True:
        _fold(build, blocks, [*build.progress.row_findings, *assumed])
        found = (
            merged(map(event_finding, workspace.fetch("row_fault_details"))) if workspace.derive("row_faults") else []
        )
        problems = frozenset(finding.problem for finding in found)
        if problems == {finding.problem for finding in assumed}:
            return found
        assert problems not in seen, "the fold goes round in a circle"
        seen.add(problems)
        assumed = found
        blocks = Blocks(blocks.stops, build.policy.decide_locally([*build.all_findings, *found]).skips)


def _before_stops(build: Build, faults: list[Finding], blocks: Blocks) -> list[Finding]:
    policy = build.policy
    tables = (fault.problem.table_name or "" for fault in faults)
    return [f for f, table in zip(faults, tables, strict=True) if policy.place(f, table) <= blocks.stops_at(table)]


def _settle_fates(build: Build) -> None:
    workspace, progress = build.workspace, build.progress
    stops = {progress.blocks.stops_at(table) for table in build.rules.tables}
    progress.last_commits = {stop: _last_commit(build, below=stop) for stop in stops}
    progress.settled_through = progress.last_commits[min(stops)]
    workspace.configure(settled_through=progress.settled_through.position if progress.settled_through else "")
    workspace.view("fates")
    progress.groups = [FateGroup(*row) for row in workspace.fetch("fate_groups")]


def _last_commit(build: Build, below: str) -> Commit | None:
    settled = build.earlier.settled_through
    if settled and below <= settled.position:
        raise Rewind("a table now stops before what was settled")
    commits = [Commit(*row) for row in build.workspace.fetch("last_commit", stops_at=below)]
    return max(
        [*commits, *([settled] if settled else [])], key=lambda c: (c.position, c.committed_at or 0), default=None
    )


def _rewind_if_rows_are_outdated(build: Build, empties: bool) -> None:
    earlier, blocks = build.earlier, build.progress.blocks
    build.workspace.scan("earlier_fates", paths(earlier.pending_fates))
    stops_earlier = any(blocks.stops_at(table) <= commit for table, commit in earlier.folded_through.items())
    if empties or stops_earlier or build.workspace.derive("changed_fates"):
        raise Rewind("a late record changes rows that were already built")


def _slice_contributions(build: Build) -> None:
    """Cut the writes that each table needs into slices that one task can type in bounded memory."""
    workspace, progress = build.workspace, build.progress
    if workspace.derive("lineage"):
        while True:
            workspace.derive("lineage", "lineage_doubled")
            if not workspace.select("select 1 from lineage where has_moved limit 1"):
                break
    workspace.view("writes")
    workspace.view("needed_steps")

    owners: list[str] = []
    slices = []
    for table, row_count in sorted(workspace.select("select table_name, count(*) from writes group by table_name")):
        cell_count = row_count * len(progress.facts.column_names.get(table, ()))
        slice_count = max(row_count // _ROWS_PER_SLICE, cell_count // _CELLS_PER_SLICE) + 1
        slices.append((table, len(owners), slice_count))
        owners += [table] * slice_count
    workspace.put("slices", slices, table_name=pa.string(), first_slice=pa.int64(), slice_count=pa.int64())

    files = workspace.write("contributions", by_slice=True) if owners else []
    progress.slices = {table: [] for table in build.rules.tables}
    for folder, slice_files in groupby(files, key=lambda file: file.parent):
        progress.slices[owners[int(folder.name.removeprefix("slice="))]].append(list(slice_files))
