"""What a batch makes dirty. Each public function is asked after the step that can first show it."""

from collections import defaultdict
from collections.abc import Iterator

from cdc_assets.contract.checksums import fingerprint
from cdc_assets.contract.reasons import Disposition
from cdc_assets.engine.applied_events.blocking import BlockRules
from cdc_assets.engine.applied_events.folding import put_skips
from cdc_assets.engine.build import Build
from cdc_assets.engine.current_state.tables import checkpoint_files, table_layout
from cdc_assets.engine.incremental.checkpoint import LEDGER, Dirty, Terms
from cdc_assets.engine.incremental.forgetting import dirty_tables
from cdc_assets.engine.ordered_events.messages import Messages
from cdc_assets.engine.ordered_events.snapshots import CLOCK_SLACK, SnapshotRules
from cdc_assets.engine.results import Standing, paths
from cdc_assets.engine.staging.normal import MarkKind
from cdc_assets.engine.workspace import INTEGER

_LATE_RECORD = "a late record changes a settled transaction"


def by_records(build: Build) -> Iterator[Dirty]:
    """A new record belongs among the settled ones."""
    workspace, checkpoint = build.workspace, build.checkpoint
    findings = [*checkpoint.findings, *checkpoint.parked_findings]
    workspace.put("cited_records", {(n,) for finding in findings for n in finding.record_ids}, record_id=INTEGER)
    reasons = {"snapshot": "it has new snapshot rows", "cited": "a record with a problem came again"}
    for table, kind in workspace.fetch("late_records"):
        yield Dirty(table, reasons.get(kind, _LATE_RECORD))
    if MarkKind.END in build.progress.evidence - checkpoint.evidence and build.rules.rules.completeness == "waived":
        yield Dirty(None, "the first end marker came")


def by_order(build: Build) -> Iterator[Dirty]:
    """Snapshots decide something else now, or a settled transaction would be placed elsewhere."""
    progress, earlier = build.progress, build.checkpoint.terms
    if _moves_settled_commits(build):
        yield Dirty(None, _LATE_RECORD)
    rules = SnapshotRules(progress.snapshots, build.rules, progress.cutoff, progress.dumps)
    messages = Messages(build)
    yield from _by_filters(build, rules)
    for table, terms in earlier.items():
        if terms.snapshots != _snapshot_terms(build, rules, messages, table):
            yield Dirty(table, "its snapshot changed")
        rules_now = progress.shape_rules.get(table, {})
        if any(rules_now.get(shape_id, before) != before for shape_id, before in terms.shape_rules.items()):
            yield Dirty(table, "its columns changed")


def by_problems(build: Build) -> Iterator[Dirty]:
    """A stop has moved, or an event is due that needs rows which the checkpoint cannot give.

    `by_rows` would notice a stop too, but only after a fold that is then thrown away.
    """
    workspace, progress, earlier = build.workspace, build.progress, build.checkpoint.terms
    emptied = {table for table, terms in earlier.items() if terms.is_emptied}
    stopped = emptied | {group.table_name for group in build.checkpoint.groups if group.is_parked}
    if not stopped:
        return
    block_rules = BlockRules(build.rules, progress.boundaries, progress.wait, workspace)
    blocks = block_rules.decide([*build.all_findings, *build.checkpoint.row_findings])
    yield from (_unparked(build, table) for table in sorted(stopped) if blocks.stops_at(table) != earlier[table].stop)
    if emptied & progress.candidate_tables:
        block_rules.put_stops(blocks)
        put_skips(workspace, "known_skips", blocks.skipped())
        workspace.view("due_events")
        due = {table for (table,) in workspace.select("select distinct table_name from due_events")}
        yield from (Dirty(table, "it is emptied, and has an event before its block") for table in sorted(due & emptied))


def by_rows(build: Build) -> Iterator[Dirty]:
    """A table's rows are wrong now, beyond the keys that this run's events touch."""
    workspace, checkpoint, now = build.workspace, build.checkpoint, current_terms(build)
    if workspace.files("truncates"):
        for (table,) in workspace.select("select distinct table_name from truncates"):
            yield Dirty(table, "it was truncated")
    workspace.scan("checkpoint_ledger", paths(checkpoint.pending_ledger), LEDGER)
    for (table,) in workspace.fetch("changed_dispositions"):
        yield Dirty(table, "a late record comes before rows that were built")
    for table, before in checkpoint.terms.items():
        through, terms = before.judged_through, now[table]
        if terms.is_emptied != before.is_emptied:
            yield Dirty(table, "it is emptied" if terms.is_emptied else "it was emptied")
        if terms.is_emptied and terms.stop != before.stop:
            yield _unparked(build, table)
        if through is not None and min([terms.stop, *(terms.skips ^ before.skips)]) <= through:
            yield Dirty(table, "it now stops or skips elsewhere among the rows that were built")
        if checkpoint.tables[table].columns != table_layout(build, table).columns and checkpoint_files(build, table):
            yield Dirty(table, "its columns changed")
    yield from _by_stops(build, now)
    yield from _by_shared_blocks(build)


def current_terms(build: Build) -> dict[str, Terms]:
    progress, judged = build.progress, defaultdict(list)
    for group in build.all_groups:
        # A pending event that changed no row is simply judged again.
        if group.disposition == Disposition.APPLIED or (group.is_candidate and group.standing == Standing.SETTLED):
            judged[group.table_name].append(group.last_commit)
    for table, stop in progress.blocks.stops.items() if build.empties_tables else ():
        judged[table] = [last.position] if (last := progress.last_commits[stop.position]) else []
    rules = SnapshotRules(progress.snapshots, build.rules, progress.cutoff, progress.dumps)
    messages = Messages(build)
    return {
        table: Terms(
            stop=progress.blocks.stops_at(table),
            skips=set(progress.blocks.skips.get(table, ())),
            judged_through=max(judged[table], default=None),
            snapshots=_snapshot_terms(build, rules, messages, table),
            shape_rules=progress.shape_rules.get(table, {}),
            has_history=own.history,
            is_emptied=build.empties_tables and table in progress.blocks.stops,
        )
        for table, own in build.rules.tables.items()
    }


def _snapshot_terms(build: Build, rules: SnapshotRules, messages: Messages, table: str) -> str:
    progress, later = build.progress, {snapshot.position for snapshot in rules.later}
    verdicts = [
        (
            snapshot.position,
            rules.is_closed(snapshot, table),
            rules.is_set_aside(snapshot, table),
            rules.is_doubted(snapshot, table),
            snapshot.position in later and (rules.first_boundary, snapshot.ends_at),
            snapshot.position in later and messages.last_removal(table, snapshot.position),
            table in snapshot.lacking_tables and messages.statements_around(snapshot.position),
        )
        for snapshot in rules.counted
        if table in snapshot.tables
    ]
    dumps = sorted(dump.position for dump in progress.dumps if table in dump.tables)
    return fingerprint(progress.boundaries[table], progress.overlap_ends.get(table), verdicts, dumps)


def _moves_settled_commits(build: Build) -> bool:
    """A commit that no record gives is placed by the snapshots and by its GTID series, and new records add to both."""
    before, now = build.checkpoint.snapshots, build.progress.snapshots
    times = {(s.position, s.taken_at) for s in before} ^ {(s.position, s.taken_at) for s in now}
    old_first, first = build.checkpoint.first_snapshot, build.progress.first_snapshot
    moved = build.workspace.fetch(
        "moved_commits",
        below=max((position for position, _ in times), default=""),
        after=min((taken_at for _, taken_at in times if taken_at is not None), default=2**63 - 1),
        old_first_snapshot=old_first,
        has_new_first=first != old_first,
        changed_since=build.progress.changed_since,
    )
    return bool(moved)


def _by_filters(build: Build, rules: SnapshotRules) -> Iterator[Dirty]:
    """New records bear on whether a snapshot is filtered. Only a table's own events can settle that."""
    workspace, since, reason = build.workspace, build.progress.changed_since, "new records bear on its snapshot"
    for snapshot in rules.later:
        if since <= snapshot.position:
            touched = {table for (table,) in workspace.select("select distinct table_name from ledger")}
            for table in (touched | snapshot.lacking_tables) & snapshot.tables.keys() & build.rules.tables.keys():
                yield Dirty(table, reason)
        if not snapshot.lacking_tables:
            continue
        until = (snapshot.ends_at or 0) + CLOCK_SLACK
        if workspace.fetch("near_snapshot", at=snapshot.position, until=until):
            yield from (Dirty(table, reason) for table in snapshot.lacking_tables)
        # The verdict asks for open transactions, which are settled unless completeness is proven.
        if build.rules.rules.completeness == "waived" and snapshot.lacking_tables & dirty_tables(build.progress.dirty):
            yield Dirty(None, "a snapshot may be filtered")


def _by_stops(build: Build, now: dict[str, Terms]) -> Iterator[Dirty]:
    """Parked events are read again if their stop has moved, or if a new event may mend the one that caused it."""
    checkpoint, progress = build.checkpoint, build.progress
    parked = {group.table_name for group in checkpoint.groups if group.is_parked}
    last_stop = max((checkpoint.terms[table].stop for table in parked), default="")  # no later commit bears on them
    moved = {
        table
        for table, before in checkpoint.terms.items()
        if before.stop != now[table].stop and min(before.stop, now[table].stop) <= last_stop
    }
    troubled = {finding.problem.table_name for finding in checkpoint.parked_findings}
    is_shared = build.rules.rules.block_scope != "affected_tables"
    for group in progress.groups:
        before = checkpoint.terms.get(group.table_name)
        if before and group.is_candidate and (group.table_name in troubled or (troubled and is_shared)):
            is_new = before.judged_through is None or group.last_commit > before.judged_through
            moved.update([group.table_name] if is_new and group.first_commit <= min(before.stop, last_stop) else [])
    for table in parked if is_shared and (moved or progress.dirty) else parked & moved:
        yield _unparked(build, table)

    # The copy of the parked events lacks their late repeats, and a problem lists every copy.
    unparked = {each.table for each in progress.dirty if each.only_parked} & checkpoint.late_repeats.keys()
    for finding in (*progress.findings, *progress.row_findings):
        if finding.problem.operation and finding.problem.table_name in unparked:
            yield Dirty(finding.problem.table_name, "a record with a problem came again")


def _unparked(build: Build, table: str) -> Dirty:
    """An emptied table has no rows for its parked events to meet."""
    if build.checkpoint.terms[table].is_emptied:
        return Dirty(table, "it was emptied, and its block may have moved")
    return Dirty(table, only_parked=True)


def _by_shared_blocks(build: Build) -> Iterator[Dirty]:
    """Under a wider `block_scope`, one table's trouble decides how the others are judged."""
    checkpoint, scope = build.checkpoint, build.rules.rules.block_scope
    about_events = [f for f in (*checkpoint.findings, *checkpoint.row_findings) if f.problem.operation]
    if scope != "affected_tables" and about_events and dirty_tables(build.progress.dirty):
        yield Dirty(None, "a block is shared between tables")
