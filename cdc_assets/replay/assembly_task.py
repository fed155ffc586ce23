"""What a task of the second round is handed, and what it hands back."""

from dataclasses import dataclass, field
from pathlib import Path

from cdc_assets.replay.findings import Finding
from cdc_assets.replay.intake import Held
from cdc_assets.replay.job import Job, Tallies
from cdc_assets.replay.points import NEVER, NOWHERE, Point
from cdc_assets.replay.snapshots import Beginning
from cdc_assets.replay.timeline import NO_REACH, Course, Reach


@dataclass(frozen=True)
class AssemblyTask:
    job: Job
    shards: range
    """Of the intake. They are assembled as one."""
    shard_count: int
    events: list[Path]
    markers: list[Path]
    beginning: Beginning
    spread: dict[str, range]
    neighbours: list[Path] = field(default_factory=list)
    """For end markers that nothing else places, the position that each stands just after."""
    routes: list[Path] = field(default_factory=list)
    hold_from: Point = NEVER


@dataclass
class Assembly:
    course: Course = field(default_factory=Course)
    findings: list[Finding] = field(default_factory=list)
    tallies: Tallies = field(default_factory=dict)
    """Of the markers."""
    reach: Reach = NO_REACH
    """Of a table that does not stop."""
    first_commit: Point = NEVER
    last_unended: Point = NOWHERE
    held: Held = field(default_factory=Held)
    events: list[Path] = field(default_factory=list)
    timeline: list[Path] = field(default_factory=list)
    links: list[Path] = field(default_factory=list)
    ends: list[Path] = field(default_factory=list)
    numbered: list[Path] = field(default_factory=list)
    truncated: set[str] = field(default_factory=set)
    has_unplaced: bool = False
    knots: list[Path] = field(default_factory=list)
