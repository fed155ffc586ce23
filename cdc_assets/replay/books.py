"""Notes the fate of one table's events in one shard."""

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.replay.account import Account
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import where
from cdc_assets.replay.findings import AT_BOOTSTRAP, Finding
from cdc_assets.replay.fold_task import Folded, FoldTask
from cdc_assets.replay.forms import OPERATION
from cdc_assets.replay.job import add_counts
from cdc_assets.replay.points import NOWHERE
from cdc_assets.replay.records import START, Event


class Books:
    def __init__(self, task: FoldTask, table: str, folded: Folded) -> None:
        self.account = folded.accounts.setdefault(table, Account())
        self._table, self._beginning = table, task.beginning
        self._shares_truncates = table in task.truncated and task.shard != task.spread[table].start

    def own_rows(self, events: Frame) -> Frame:
        """Every shard of a table gets its truncates, and the first accounts for them."""
        return where(events, ~OPERATION.among(events["operation"], ["truncate"])) if self._shares_truncates else events

    def add(self, dispositions: dict[str, int]) -> None:
        add_counts(self.account.dispositions, dispositions)

    def count(self, disposition: str, events: list[Event]) -> None:
        own = [event for event in events if event.operation != "truncate"] if self._shares_truncates else events
        self.add({disposition: len(own)})

    def refuse(self, event: Event, problem: Problem) -> Finding:
        self.count("conflict" if problem.reason == Reason.CONFLICTING_COPY else "invalid", [event])
        if event.operation == "snapshot":
            is_passed_over = self._beginning.fate_of_snapshot_row(self._table, event.position or START)
            return Finding(problem, NOWHERE if is_passed_over else AT_BOOTSTRAP)
        if event.commit == NOWHERE:
            return Finding(problem, AT_BOOTSTRAP)
        return Finding(problem, event.commit if event.commit <= self._beginning.cutoff else NOWHERE)
