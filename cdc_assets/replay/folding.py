"""Runs the round that folds, again for as long as what one shard finds changes the plan for another."""

from collections import defaultdict
from dataclasses import dataclass, replace

from cdc_assets.contract.work import Workers
from cdc_assets.replay import candidates
from cdc_assets.replay.account import Account
from cdc_assets.replay.blocking import Blocking, Halts
from cdc_assets.replay.candidates import Precedent
from cdc_assets.replay.findings import AT_BOOTSTRAP, Finding
from cdc_assets.replay.fold import fold_shard
from cdc_assets.replay.fold_task import Folded, FoldTask
from cdc_assets.replay.job import Job, Redo
from cdc_assets.replay.ordering import Ordering
from cdc_assets.replay.plan import Plan
from cdc_assets.replay.points import NEVER, Point
from cdc_assets.replay.snapshots import Beginning
from cdc_assets.replay.state import State


@dataclass(frozen=True)
class Folding:
    """It reads the state of earlier runs, and does not change it."""

    job: Job
    state: State
    workers: Workers
    beginning: Beginning
    ordering: Ordering

    def run(self, spread: dict[str, range]) -> tuple[list[Folded], dict[str, Plan]]:
        """Each shard's fold, and the final plan for each table. A healthy export takes one pass."""
        state = self.state
        earlier_rows = {table: stack.row_files for table, stack in state.stacks.items()}
        tables: defaultdict[int, list[str]] = defaultdict(list)
        for table, shards in spread.items():
            for shard in shards:
                tables[shard].append(table)
        truncated = {table for assembly in self.ordering.assemblies for table in assembly.truncated}
        events, survey = self.ordering.events, state.survey
        template = FoldTask(self.job, 0, events, self.beginning, survey.shapes, survey.needs, spread, truncated)
        done: dict[int, tuple[dict[str, Plan], Folded]] = {}
        while True:
            folds = [folded for _, folded in done.values()]
            plans, due = self._plan(folds), []
            for shard, names in tables.items():
                wanted = {table: plans[table] for table in names if table in plans}
                if shard not in done or done[shard][0] != wanted:
                    rows = {table: earlier_rows.get(table, []) for table in wanted}
                    uses = {table: state.accounts.get(table, Account()).applied for table in wanted}
                    due.append(replace(template, shard=shard, plans=wanted, earlier_rows=rows, earlier_uses=uses))
            if not due:
                return folds, plans
            for task, folded in zip(due, self.workers.map(fold_shard, due), strict=True):
                done[task.shard] = task.plans, folded

    def _plan(self, folds: list[Folded]) -> dict[str, Plan]:
        row_findings = [finding for fold in folds for finding in fold.row_findings]
        findings = [
            *self.beginning.findings,
            *self.ordering.findings,
            *(finding for fold in folds for finding in fold.findings),
            *(finding for finding in row_findings if finding.point is AT_BOOTSTRAP),
        ]
        unjudged = self._halts(findings, self.state.unjudged_from)
        judged = [
            finding
            for finding in row_findings
            if finding.point is not AT_BOOTSTRAP and not unjudged[finding.problem.table_name or ""].holds(finding.point)
        ]
        stops = {table: min(halts.stop, self.state.stops.get(table, NEVER)) for table, halts in unjudged.items()}
        is_same = not judged and all(stops[table] == halts.stop for table, halts in unjudged.items())
        unapplied = unjudged if is_same else self._halts(judged, stops)
        return {table: Plan(unjudged[table], unapplied[table], self._precedent(table, folds)) for table in unjudged}

    def _halts(self, findings: list[Finding], stops: dict[str, Point]) -> dict[str, Halts]:
        return Blocking(self.job, self.beginning.boundaries).halts(
            findings, stops, self.ordering.timeline, self.workers
        )

    def _precedent(self, table: str, folds: list[Folded]) -> Precedent:
        job, shapes = self.job, self.state.survey.shapes
        if not (folds or table in self.state.accounts):
            return Precedent()
        earlier, account = self.state.accounts.get(table, Account()), Account()
        for each in (earlier, *(fold.accounts[table] for fold in folds if table in fold.accounts)):
            account.add(each)
        precedent = candidates.find_precedent(job, table, account.candidates, account.inserted, shapes)
        precedent.shortages = account.supply.shortages()
        was_allowed = candidates.allowed_columns(job, table, earlier.inserted, shapes)
        if earlier.candidates and precedent.allowed not in (None, was_allowed):
            raise Redo(f"a new insert decides which columns the earlier changes of {table} may have")
        return precedent
