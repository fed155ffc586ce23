"""A checkpoint without what is dirty. Shared files keep those rows until `saving.py` writes them anew."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from cdc_assets.engine.findings import Finding
from cdc_assets.engine.incremental.checkpoint import Checkpoint, Dirty
from cdc_assets.engine.ordered_events.snapshots import SnapshotPart
from cdc_assets.engine.staging.read_under import Restaged

Value = TypeVar("Value")


def dirty_tables(dirty: Iterable[Dirty]) -> set[str]:
    return {each.table for each in dirty if each.table is not None and not each.only_parked}


def unparked_tables(dirty: Iterable[Dirty]) -> set[str]:
    """Those whose parked events are forgotten, with or without the rest."""
    return {each.table for each in dirty if each.table is not None}


def relabelled(checkpoint: Checkpoint, restaged: Restaged) -> Checkpoint:
    """With what the snapshots hold of each source name under the table that it now belongs to."""

    def moved(part: SnapshotPart) -> SnapshotPart:
        table, source_name = restaged.labels.get(old := (part.table_name, part.source_name), old)
        return part._replace(table_name=table, source_name=source_name)

    return replace(checkpoint, snapshot_parts=list(map(moved, checkpoint.snapshot_parts)))


def forget(checkpoint: Checkpoint, dirty: list[Dirty]) -> Checkpoint:
    if any(each.table is None for each in dirty):
        return Checkpoint()
    tables, unparked = dirty_tables(dirty), unparked_tables(dirty)

    def others(by_table: dict[str, Value]) -> dict[str, Value]:
        return {table: value for table, value in by_table.items() if table not in tables}

    def not_about(names: set[str], findings: list[Finding]) -> list[Finding]:
        return [finding for finding in findings if finding.problem.table_name not in names]

    return replace(
        checkpoint,
        groups=[
            group for group in checkpoint.groups if group.table_name not in (unparked if group.is_parked else tables)
        ],
        findings=not_about(tables, checkpoint.findings),
        late_repeats=others(checkpoint.late_repeats),
        passes=others(checkpoint.passes),
        last_key_changes=others(checkpoint.last_key_changes),
        parked_findings=not_about(unparked, checkpoint.parked_findings),
        terms=others(checkpoint.terms),
        tables=others(checkpoint.tables),
        loaded_incrementally=checkpoint.loaded_incrementally - tables,
        whole_passes=others(checkpoint.whole_passes),
        row_findings=not_about(tables, checkpoint.row_findings),
        upsert_doubts={(table, doubt) for table, doubt in checkpoint.upsert_doubts if table not in tables},
        hidden_defaults=others(checkpoint.hidden_defaults),
    )
