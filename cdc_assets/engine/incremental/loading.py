"""Give the steps their input tables: the checkpoint, and the records that it does not sum up."""

from collections import Counter
from pathlib import Path

import pyarrow as pa

from cdc_assets.engine.build import Build
from cdc_assets.engine.incremental.checkpoint import COMMITS, ROW_STATE, TOUCHES
from cdc_assets.engine.incremental.forgetting import dirty_tables, unparked_tables
from cdc_assets.engine.results import paths
from cdc_assets.engine.staging.normal import EVENTS, MARKS, UNREADABLE
from cdc_assets.engine.staging.parts import KeptPart
from cdc_assets.engine.workspace import BOOLEAN, INTEGER, TEXT

_REREAD_TRANSACTIONS = pa.schema(
    dict.fromkeys(("transaction_id", "span_start", "span_end", "commit_position"), TEXT)
    | dict.fromkeys(("is_ended", "is_open"), BOOLEAN)
)


def load_inputs(build: Build, parts: list[KeptPart]) -> None:
    """`events` and `marks` are the pending records, the new ones that are no repeats, and the dirty events."""
    workspace, checkpoint = build.workspace, build.checkpoint
    known = set(checkpoint.file_numbers)
    new = [kept for kept in parts if known.isdisjoint(kept.file_numbers)]
    old = [kept for kept in parts if not known.isdisjoint(kept.file_numbers)]
    build.progress.exported_tables = {table for kept in parts for table in kept.tables}
    workspace.scan("staged_events", _events(parts), EVENTS)
    workspace.scan("unreadable", [file for kept in parts for file in kept.part.unreadable], UNREADABLE)
    # The newest first, so that a search for the last commit can skip the other files.
    workspace.scan("checkpoint_commits", paths(reversed(checkpoint.commits)), COMMITS)
    workspace.scan("checkpoint_touches", paths(checkpoint.touches), TOUCHES)
    judged = ((table, terms.judged_through) for table, terms in checkpoint.terms.items())
    workspace.put("checkpoint_tables", judged, table_name=TEXT, judged_through=TEXT)
    workspace.put("checkpoint_links", checkpoint.broken_links, previous_commit=TEXT, record_id=INTEGER)
    workspace.scan("reread_events", [], EVENTS)
    workspace.put("reread_records", [], record_id=INTEGER)
    workspace.scan("reread_transactions", [], _REREAD_TRANSACTIONS)
    workspace.scan("checkpoint_events", paths(checkpoint.pending_events), EVENTS)
    workspace.scan("checkpoint_marks", paths(checkpoint.pending_marks), MARKS)
    workspace.scan("fresh_events", _events(new), EVENTS)
    workspace.scan("fresh_marks", _marks(new), MARKS)
    if build.is_incremental:
        workspace.scan("old_marks", _marks(old), MARKS)
        _restage_pending(build)
        _drop_repeats(build, old, new)
        _reread(build, parts)
    workspace.union("events", "checkpoint_events", "fresh_events", "reread_events")
    workspace.union("marks", "checkpoint_marks", "fresh_marks")


def load_previous_rows(build: Build) -> None:
    """The checkpoint's rows for the keys in `due_events`. The fold starts each key from its row."""
    workspace, tables = build.workspace, build.checkpoint.tables
    keyed, bags = list[Path](), list[Path]()
    for table in build.progress.candidate_tables & tables.keys():
        (keyed if build.rules.tables[table].key else bags).extend(paths(tables[table].row_state))
    if not keyed and not bags:
        workspace.scan("previous_rows", [], ROW_STATE)
        return
    workspace.scan("row_state", keyed, ROW_STATE)
    workspace.scan("twin_state", bags, ROW_STATE)
    workspace.view("touched_row_versions")
    workspace.view("touched_twin_versions")
    workspace.union("versions", "touched_row_versions", "touched_twin_versions")
    workspace.view("latest_rows")
    workspace.derive("previous_rows")


def _restage_pending(build: Build) -> None:
    """The checkpoint has its own copy of the pending records, as the last run's rules staged them."""
    workspace, checkpoint, restaged = build.workspace, build.checkpoint, build.progress.restaged
    if not restaged.tables:
        return
    workspace.configure(restaged_tables=sorted(restaged.tables))
    if checkpoint.pending_events:
        workspace.scan("saved_events", paths(checkpoint.pending_events), EVENTS)
        workspace.derive("checkpoint_events", "restaged_events")
    if checkpoint.pending_marks and restaged.labels:
        workspace.scan("saved_marks", paths(checkpoint.pending_marks), MARKS)
        workspace.derive("checkpoint_marks", "restaged_marks")


def _drop_repeats(build: Build, old: list[KeptPart], new: list[KeptPart]) -> None:
    workspace, checkpoint, progress = build.workspace, build.checkpoint, build.progress
    progress.markers, progress.late_repeats = checkpoint.markers, checkpoint.late_repeats
    workspace.scan("new_events", _events(new), EVENTS)
    workspace.scan("new_marks", _marks(new), MARKS)
    [(position,)] = workspace.fetch("least_new_record")
    workspace.configure(least_new_position=position)
    workspace.view("reached_commits")

    workspace.scan("old_events", _events([kept for kept in old if _overlaps(kept, new)]), EVENTS)
    workspace.view("settled_events")
    workspace.put("repeated_events", [], record_id=INTEGER, earlier_record_id=INTEGER, table_name=TEXT)
    if workspace.files("old_events") and workspace.derive("repeated_events"):
        workspace.view("fresh_events")
        dirty = dirty_tables(progress.dirty)  # every copy of theirs is read again
        repeats = workspace.select(
            "select table_name, count(distinct record_id) from repeated_events group by table_name"
        )
        counted = Counter({table: count for table, count in repeats if table not in dirty})
        progress.late_repeats = dict(Counter(checkpoint.late_repeats) + counted)

    workspace.put("repeated_marks", [], record_id=INTEGER, earlier_record_id=INTEGER)
    if workspace.derive("late_marks"):
        workspace.derive("repeated_marks")
        workspace.view("fresh_marks")
        [(count,)] = workspace.select("select count(distinct record_id) from repeated_marks where is_record")
        progress.markers = checkpoint.markers._replace(delivered=checkpoint.markers.delivered + count)


def _reread(build: Build, parts: list[KeptPart]) -> None:
    """These keep the commits that they were given. Their transactions are not counted again."""
    workspace, dirty = build.workspace, dirty_tables(build.progress.dirty)
    unparked = unparked_tables(build.progress.dirty) - dirty
    if not dirty and not unparked:
        return
    workspace.scan("dirty_parts", _events([kept for kept in parts if not dirty.isdisjoint(kept.tables)]), EVENTS)
    parked = [shared.file for shared in build.checkpoint.parked_events if not unparked.isdisjoint(shared.row_counts)]
    workspace.scan("parked_events", paths(parked), EVENTS)
    workspace.configure(dirty_tables=sorted(dirty), unparked_tables=sorted(unparked))
    if workspace.derive("reread_events"):
        workspace.union("reread_records", "reread_events")
        [(least,)] = workspace.select("select min(position) from reread_events where transaction_id is not null")
        if least is not None:
            workspace.configure(least_position=least)
            workspace.derive("reread_transactions")


def _events(parts: list[KeptPart]) -> list[Path]:
    return [file for kept in parts for file in kept.part.events]


def _marks(parts: list[KeptPart]) -> list[Path]:
    return [file for kept in parts for file in kept.part.marks]


def _overlaps(kept: KeptPart, others: list[KeptPart]) -> bool:
    ranges = [other.position_range for other in others if other.position_range]
    own = kept.position_range
    return own is not None and any(low <= own[1] and own[0] <= high for low, high in ranges)
