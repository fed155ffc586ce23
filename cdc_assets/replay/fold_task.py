"""What a task of the third round is handed, and what it hands back."""

from dataclasses import dataclass, field
from pathlib import Path

from cdc_assets.replay.account import Account
from cdc_assets.replay.columns import Layout, Uses
from cdc_assets.replay.findings import Finding
from cdc_assets.replay.job import Job
from cdc_assets.replay.kept import Kept
from cdc_assets.replay.plan import Plan
from cdc_assets.replay.publishing import Part
from cdc_assets.replay.records import Position, Shape
from cdc_assets.replay.snapshots import Beginning


@dataclass(frozen=True)
class FoldTask:
    job: Job
    shard: int
    events: list[Path]
    beginning: Beginning
    shapes: dict[int, Shape]
    needs: set[tuple[str, str, str]]
    """Those of the survey."""
    spread: dict[str, range]
    truncated: set[str]
    """The tables whose truncates went to several shards."""
    plans: dict[str, Plan] = field(default_factory=dict)
    """For the shard's tables that are in scope."""
    earlier_rows: dict[str, list[Kept]] = field(default_factory=dict)
    """Oldest first."""
    earlier_uses: dict[str, Uses] = field(default_factory=dict)
    """Of the events that earlier runs applied."""


@dataclass
class Folded:
    accounts: dict[str, Account] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    row_findings: list[Finding] = field(default_factory=list)
    """Of the faults that depend on rows."""
    snapshot_times: dict[Position, int | None] = field(default_factory=dict)
    ledger: list[Kept] = field(default_factory=list)
    rows: dict[str, Kept] = field(default_factory=dict)
    """The rows that changed."""
    parts: dict[str, tuple[Layout, Part]] = field(default_factory=dict)
    """Those rows as published with a layout that may not be their table's."""
    ended: dict[str, list[Path]] = field(default_factory=dict)
    """Spilled pieces of versions for the history."""

    def part_with(self, table: str, layout: Layout) -> Part | None:
        """The table's rows, if they were published with this layout."""
        own, part = self.parts.get(table, (layout, None))
        return part if own.is_same(layout) else None
