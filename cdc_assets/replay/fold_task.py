"""What a task of the third round is handed, and what it hands back."""

from dataclasses import dataclass, field
from pathlib import Path

from cdc_assets.replay.account import Account
from cdc_assets.replay.findings import Finding
from cdc_assets.replay.job import Job
from cdc_assets.replay.kept import Kept
from cdc_assets.replay.plan import Plan
from cdc_assets.replay.records import Position, Shape
from cdc_assets.replay.snapshots import Beginning


@dataclass(frozen=True)
class FoldTask:
    job: Job
    shard: int
    events: list[Path]
    beginning: Beginning
    shapes: dict[int, Shape]
    spread: dict[str, range]
    truncated: set[str]
    """The tables whose truncates went to several shards."""
    plans: dict[str, Plan]
    """For the shard's tables that are in scope."""
    earlier_rows: dict[str, list[Kept]]
    """Oldest first."""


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
    ended: dict[str, list[Path]] = field(default_factory=dict)
    """Spilled pieces of versions for the history."""
