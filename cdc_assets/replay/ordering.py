"""Runs the round that assembles transactions, again where one shard needs what the others found."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.contract.work import Workers
from cdc_assets.replay.assembly import assemble
from cdc_assets.replay.assembly_task import Assembly, AssemblyTask
from cdc_assets.replay.findings import Finding
from cdc_assets.replay.job import Redo
from cdc_assets.replay.points import NEVER, Point, at
from cdc_assets.replay.sharding import KnotTask, route_knots
from cdc_assets.replay.spill import discard
from cdc_assets.replay.state import State
from cdc_assets.replay.timeline import Series, SeriesTask, count_records_from, find_gaps, place_in_series

HELD_RECORDS = 30_000
"""The most records that are left unsettled. Every run folds them again."""
ASSEMBLED_BYTES = 40 * 2**20
"""About the size of the records that one task assembles."""

_ASSEMBLIES_A_GAP_SEARCH = 8
_HEALED_BY_RECORDS = (Reason.OPEN_TRANSACTION, Reason.INCOMPLETE_TRANSACTION, Reason.GAP_IN_LOG)


@dataclass
class Ordering:
    """Finds the commit of every new event. It reads the state of earlier runs, and does not change it."""

    template: AssemblyTask
    size: int
    """About the memory that all the records take as frames."""
    state: State
    workers: Workers
    assemblies: list[Assembly] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    series: dict[str, Series] = field(default_factory=dict)

    @property
    def timeline(self) -> list[Path]:
        return [path for assembly in self.assemblies for path in assembly.timeline]

    @property
    def events(self) -> list[Path]:
        return [path for assembly in self.assemblies for path in assembly.events]

    def run(self, may_hold: bool) -> None:
        self.assemblies = list(self.workers.map(assemble, self._tasks(range(len(self._groups)))))
        if neighbours := self._place_in_series():
            self.template = replace(self.template, neighbours=neighbours)
            self._repeat([shard for shard, assembly in enumerate(self.assemblies) if assembly.has_unplaced])
        self._gather_findings()
        shards: set[int] = set()
        if knots := [path for assembly in self.assemblies for path in assembly.knots]:
            [routes] = self.workers.map(route_knots, [KnotTask(self.template.job, knots)])
            self.template = replace(self.template, routes=routes)
            shards.update(range(len(self.assemblies)))
        if may_hold and (start := self._hold_from()) != NEVER:
            self.template = replace(self.template, hold_from=start)
            shards.update(shard for shard, each in enumerate(self.assemblies) if each.course.frontier >= start)
        if shards:
            self._repeat(sorted(shards))
            self._place_in_series()
            self._gather_findings()

    @cached_property
    def _groups(self) -> list[range]:
        """The intake had to guess how many shards it takes. Now their size is known, and neighbours are joined."""
        count = self.template.shard_count
        return _ranges(count, max(1, count // (self.size // ASSEMBLED_BYTES + 1)))

    def _tasks(self, shards: list[int] | range) -> list[AssemblyTask]:
        return [replace(self.template, shards=self._groups[shard]) for shard in shards]

    def _repeat(self, shards: list[int]) -> None:
        discard(path for shard in shards for path in self.assemblies[shard].events)
        for shard, assembly in zip(shards, self.workers.map(assemble, self._tasks(shards)), strict=True):
            self.assemblies[shard] = assembly

    def _place_in_series(self) -> list[Path]:
        self.series = self.state.series
        if not (numbered := [path for assembly in self.assemblies for path in assembly.numbered]):
            return []
        [result] = self.workers.map(place_in_series, [SeriesTask(self.template.job, numbered, self.state.series)])
        if result.reaches_back:
            raise Redo("a new transaction's GTID is not above those of earlier batches")
        self.series = result.series
        return result.neighbours

    def _gather_findings(self) -> None:
        job, beginning = self.template.job, self.template.beginning
        self.findings = [finding for assembly in self.assemblies for finding in assembly.findings]
        links = [path for assembly in self.assemblies for path in assembly.links]
        ends = [path for assembly in self.assemblies for path in assembly.ends]
        searched = _ranges(self.template.shard_count, _ASSEMBLIES_A_GAP_SEARCH * len(self._groups[0]))
        tasks = [(links, ends, shards) for shards in searched if links]
        for link in set[bytes]().union(*self.workers.map(find_gaps, tasks)) - {self.state.course.last_end}:
            if link < self.state.course.last_end:
                raise Redo("a new event names an older commit than the last as the one before it")
            self.findings.append(Finding(Problem(Reason.GAP_IN_LOG.value, position=job.spell(link)), at(link)))
        lists_gaps = job.proves_completeness or self.state.survey.has_end_marker
        lowest = min(beginning.boundaries.values())
        self.findings = [
            finding
            for finding in self.findings
            if finding.problem.reason != Reason.GAP_IN_LOG
            or (lists_gaps and lowest < (finding.point or NEVER) <= beginning.cutoff)
        ]

    def _hold_from(self) -> Point:
        """The earliest recent commit that the next batch is likely to change."""
        unfinished = [each for each in self.findings if each.problem.reason in _HEALED_BY_RECORDS]
        starts = {each.point or NEVER for each in unfinished if not self.template.job.has_waiver(each.problem)}
        starts.update(commit for assembly in self.assemblies for commit in assembly.course.open_commits)
        newest = max(assembly.course.frontier for assembly in self.assemblies)
        if newest and any(assembly.last_unended == newest for assembly in self.assemblies):
            starts.add(newest)
        recent = sorted(starts)[-HELD_RECORDS:]
        counts = self.workers.map(count_records_from, [(path, recent) for path in self.timeline] if recent else [])
        totals = map(sum, zip(*counts, strict=True))
        return next((start for start, total in zip(recent, totals, strict=False) if total <= HELD_RECORDS), NEVER)


def _ranges(count: int, width: int) -> list[range]:
    return [range(start, start + width) for start in range(0, count, width)]
