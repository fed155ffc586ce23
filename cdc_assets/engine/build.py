"""One build: what its steps are given, and what each leaves for the next."""

import uuid
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from cdc_assets.contract.checksums import FileChecksum
from cdc_assets.contract.reports import Outcome
from cdc_assets.contract.rules import Rules
from cdc_assets.engine.applied_events.blocking import Blocks
from cdc_assets.engine.findings import Finding
from cdc_assets.engine.incremental.checkpoint import Checkpoint, Dirty
from cdc_assets.engine.ordered_events.snapshots import Snapshot, SnapshotPart
from cdc_assets.engine.results import NEVER, Cause, ClockStep, Commit, EventGroup, MarkerCounts, TableFiles, Unbounded
from cdc_assets.engine.staging.normal import PartFacts
from cdc_assets.engine.staging.read_under import Restaged
from cdc_assets.engine.staging.source_facts import Run
from cdc_assets.engine.workspace import Catalog, Workspace


class Progress(msgspec.Struct):
    """All that the steps have worked out so far, under the step that first sets it. Another process can resume it."""

    inputs: str
    """A fingerprint of the files and the rules."""
    checkpoint: Checkpoint
    """What this build starts from."""
    file_numbers: list[int]
    facts: PartFacts
    dirty: list[Dirty] = []
    """What the checkpoint has been made to forget."""
    restaged: Restaged = msgspec.field(default_factory=Restaged)
    """What the rules stage differently than the checkpoint's did."""
    done: list[str] = []
    catalog: Catalog = msgspec.field(default_factory=Catalog)

    # ledger
    exported_tables: set[str] = set()
    """Those with events, in scope or not."""
    evidence: set[str] = set()
    markers: MarkerCounts = MarkerCounts()
    late_repeats: dict[str, int] = {}
    """Table -> copies of its events that came after those were settled."""
    export_findings: list[Finding] = []
    """About files and snapshots. Every run works these out afresh."""

    # ordered_events
    snapshot_parts: list[SnapshotPart] = []
    snapshots: list[Snapshot] = []
    dumps: list[Snapshot] = []
    first_snapshot: str = ""
    changed_since: str = ""
    """Below this position, the commits are as the last run found them."""
    cutoff: str = NEVER
    last_ended_commit: str = ""
    boundaries: dict[str, str | None] = {}
    passes: dict[str, list[Run]] = {}
    """Table -> when each of its incremental snapshots began and ended."""
    overlap_ends: dict[str, int] = {}
    caveats: dict[str, set[str]] = {}
    candidate_operations: set[str] = set()
    candidate_tables: set[str] = set()
    shape_rules: dict[str, dict[int, list[str | None]]] = {}
    """Table -> shape id -> the rest of its row in the table `shape_rules`."""
    has_partial_inserts: bool = False
    moves_rows: bool = False
    """Whether a candidate may change its key, as an update or as a pair."""

    # transaction_completeness
    findings: list[Finding] = []
    broken_links: list[tuple[str, int]] = []
    clock_steps: list[ClockStep] = []
    unbounded: list[Unbounded] = []
    wait: Cause | None = None

    # applied_events
    row_findings: list[Finding] = []
    """About events that the rows before them make invalid, or whose old images differ from those rows."""
    upsert_doubts: set[tuple[str, str]] = set()
    """(table, doubt)"""
    hidden_defaults: dict[str, dict[str, str]] = {}
    """Table -> column -> the apply order of the last event that shows one."""
    blocks: Blocks = msgspec.field(default_factory=Blocks)
    last_commits: dict[str, Commit | None] = {}
    """A stop -> the last commit below it."""
    pending_from: str = NEVER
    """Transactions that commit here or later stay pending, even if they are whole."""
    groups: list[EventGroup] = []
    last_key_changes: dict[str, str] = {}
    """Table -> the last commit that changed a key, where a cascade would not be logged."""
    settled_key_changes: dict[str, str] = {}

    # current_state
    partitions: dict[str, list[list[Path]]] = {}
    """Table -> the files of each of its partitions of `row_images`."""
    tables: dict[str, TableFiles] = {}
    loaded_incrementally: set[str] = set()
    whole_passes: dict[str, int] = {}
    """Table -> when its newest incremental snapshot began, if that omits no row."""

    # reports
    next_checkpoint: Checkpoint | None = None
    outcome: Outcome | None = None


@dataclass(frozen=True)
class Folders:
    root: Path
    """Holds the others."""
    parts: Path
    state: Path
    """The engine's own, kept between runs."""
    data: Path
    """For files that a release will name."""
    scratch: Path

    @property
    def state_data(self) -> Path:
        """For files that only a checkpoint names."""
        return self.state / "data"


@dataclass
class Build:
    rules: Rules
    folders: Folders
    workspace: Workspace
    progress: Progress
    as_of: str | datetime | None = None

    @property
    def checkpoint(self) -> Checkpoint:
        """What the last run left. It is empty in a full build."""
        return self.progress.checkpoint

    @property
    def is_incremental(self) -> bool:
        return self.checkpoint.generation > 0

    @property
    def is_load(self) -> bool:
        """Whether the snapshot was read while changes went on."""
        return self.rules.source.begins == "overlapping_snapshot"

    @property
    def empties_tables(self) -> bool:
        """Whether there are stopped tables, and these publish no rows."""
        return self.rules.rules.block == "publish_nothing" and bool(self.progress.blocks.stops)

    @property
    def all_findings(self) -> list[Finding]:
        progress, kept = self.progress, [*self.checkpoint.findings, *self.checkpoint.parked_findings]
        return [*progress.export_findings, *kept, *progress.findings, *progress.row_findings]

    @property
    def all_groups(self) -> list[EventGroup]:
        return [*self.checkpoint.groups, *self.progress.groups]

    def has_every_event(self, table: str) -> bool:
        """Whether this run works on all of a table's events, as it does in a full build or if the table is dirty."""
        return not self.is_incremental or any(
            each.table == table and not each.only_parked for each in self.progress.dirty
        )

    def keep(self, files: list[Path], folder: Path, label: str) -> list[FileChecksum]:
        """Move finished scratch files into a lasting folder, under names that are never reused."""
        folder.mkdir(parents=True, exist_ok=True)
        moved = [file.rename(folder / f"{label}-{uuid.uuid4().hex[:16]}.parquet") for file in files]
        return list(self.workspace.backend.workers.map(FileChecksum.of, moved))
