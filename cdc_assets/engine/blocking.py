"""What the rules make of the findings: where each table stops, and which commits it skips."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import pyarrow as pa

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.rules import Rules
from cdc_assets.engine.findings import Finding
from cdc_assets.engine.workspace import Workspace

NEVER = "\x7f"
"""The stop of a table that does not stop: above every position."""

_ABOUT_TRANSACTIONS = (Reason.INCOMPLETE_TRANSACTION, Reason.OPEN_TRANSACTION)
_ALWAYS_FREEZE = (Reason.UNREADABLE_RECORD, Reason.POSITION_RESET, Reason.OPEN_SNAPSHOT)


class Cause(NamedTuple):
    """Sorts earliest first."""

    place: str
    reason: str


class Blocks(msgspec.Struct):
    stops: dict[str, Cause] = {}
    """Only the tables that stop."""
    skips: dict[str, dict[str, str]] = {}
    """Table -> commit that it skips -> why."""
    left_out: dict[str, Cause] = {}
    """Table -> the earliest problem that it goes on past."""

    def stops_at(self, table: str) -> str:
        return self.stops[table].place if table in self.stops else NEVER


class Policy:
    def __init__(self, rules: Rules, boundaries: dict[str, str | None]) -> None:
        self._choices = rules.rules
        self._waived = {waiver.problem for waiver in rules.waivers}
        self._floors = {table: boundary or "" for table, boundary in boundaries.items()}

    def place(self, finding: Finding, table: str) -> str:
        return self._bootstrap(table) if finding.stands_at is None else finding.stands_at

    def decide(self, findings: Iterable[Finding], workspace: Workspace) -> Blocks:
        blocks = self.decide_locally(findings)
        if not blocks.stops or self._choices.block_scope == "affected_tables":
            return blocks
        earliest = min(blocks.stops.values())
        if self._choices.block_scope == "all_tables":
            self._move_stops(blocks, earliest, ((t, max(earliest.place, self._bootstrap(t))) for t in self._floors))
            return blocks
        while True:
            self.show(blocks, workspace)
            if not (moved := workspace.fetch("spread_stops")):
                return blocks
            self._move_stops(blocks, earliest, ((table, place) for table, place in moved))

    def decide_locally(self, findings: Iterable[Finding]) -> Blocks:
        """Without spreading stops to other tables."""
        blocks = Blocks()
        for finding in findings:
            reason = finding.problem.reason
            is_trouble = self._is_trouble(finding)
            freezes = is_trouble and (self._choices.block != "skip_transaction" or reason in _ALWAYS_FREEZE)
            for table in self._affected(finding):
                cause = Cause(self.place(finding, table), reason)
                causes = blocks.stops if freezes else blocks.left_out
                causes[table] = min(cause, causes.get(table, cause))
                if is_trouble and not freezes and finding.stands_at is not None and reason != Reason.GAP_IN_LOG:
                    self._skip(blocks, table, cause)
        return blocks

    def show(self, blocks: Blocks, workspace: Workspace, *, prefix: str = "", empty_stopped: bool = False) -> None:
        """Give the SQL the tables `stops` and `skips`. With `empty_stopped`, a stop comes before even the snapshot."""
        stops = {
            table: "" if empty_stopped and table in blocks.stops else blocks.stops_at(table) for table in self._floors
        }
        skips = ((table, commit) for table, commits in blocks.skips.items() for commit in commits)
        workspace.put(f"{prefix}stops", stops.items(), table_name=pa.string(), stops_at=pa.string())
        workspace.put(f"{prefix}skips", skips, table_name=pa.string(), commit_position=pa.string())

    def _bootstrap(self, table: str) -> str:
        return self._floors[table] + "\x01"

    def _is_waived(self, finding: Finding) -> bool:
        return bool(self._waived) and finding.problem.problem_id in self._waived

    def _is_trouble(self, finding: Finding) -> bool:
        choices, reason = self._choices, finding.problem.reason
        if self._is_waived(finding):
            return False
        if reason in _ABOUT_TRANSACTIONS:
            return choices.completeness == "proven"
        if reason == Reason.GAP_IN_LOG:
            return choices.completeness == "proven" and choices.gap == "block"
        if reason == Reason.UNREADABLE_RECORD:
            return choices.unreadable_record == "block"
        return reason in _ALWAYS_FREEZE or choices.invalid_event == "block"

    def _affected(self, finding: Finding) -> Iterator[str]:
        reason, table = finding.problem.reason, finding.problem.table_name
        if finding.is_harmless or (reason == Reason.POSITION_RESET and self._is_waived(finding)):
            return
        if reason == Reason.UNREADABLE_RECORD and self._choices.unreadable_record == "block":
            table = None
        elif reason == Reason.UNREADABLE_RECORD and table not in self._floors:
            return
        for name in self._floors if table is None else [table]:
            if finding.stands_at is None or finding.stands_at > self._floors[name]:
                yield name

    def _skip(self, blocks: Blocks, table: str, cause: Cause) -> None:
        for name in [table] if self._choices.block_scope == "affected_tables" else self._floors:
            if cause.place > self._floors[name]:
                commits = blocks.skips.setdefault(name, {})
                commits[cause.place] = min(cause.reason, commits.get(cause.place, cause.reason))

    @staticmethod
    def _move_stops(blocks: Blocks, earliest: Cause, places: Iterable[tuple[str, str]]) -> None:
        for table, place in places:
            if place < blocks.stops_at(table):
                blocks.stops[table] = Cause(place, earliest.reason)
