"""Which part of the state a change of the rules concerns."""

from collections.abc import Sequence
from typing import NamedTuple

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.records import table_of_path
from cdc_assets.records.resplitting import OtherRecords, SplitRules
from cdc_assets.replay.readers.debezium.flattened import completed
from cdc_assets.replay.rules.log import Course
from cdc_assets.replay.rules.problems import Policy
from cdc_assets.replay.rules.sums import summed
from cdc_assets.replay.rules.survey import Survey
from cdc_assets.replay.shards.checkpoints import FullRefresh, RulesUsed, State, TableRulesUsed

_OF_ALL_TABLES = {"export", "rules", "audit_columns", "limits"}
_CHOOSING_FILES = {"location", "include", "exclude"}
_MOVING_STOPS = {"gap", "max_lag_minutes"}
"""Every run plans the stops afresh."""
_MAPPING = {"sources", "renamed_columns", "exclude_columns", "mask"}
_ABSENT = TableRulesUsed("", [], "", [])


class Concerned(NamedTuple):
    tables: set[str]
    """Those to read again, in scope or not."""
    is_resplit: bool
    """Some of their files are split differently, so a load may have other rows."""


def that_matter(rules: Rules) -> RulesUsed:
    readings = Policy(rules).readings
    tables = {
        name: TableRulesUsed(
            readings[name],
            each.sources,
            each.model_dump_json(include=_MAPPING) if each.private_columns else "",
            [dump.model_dump_json(exclude={"by", "why"}) for dump in rules.dumps if dump.table == name],
        )
        for name, each in rules.tables.items()
    }
    of_export = _CHOOSING_FILES if rules.source.format == "delta" else {"files", *_CHOOSING_FILES}
    common = rules.model_dump_json(include=_OF_ALL_TABLES, exclude={"export": of_export, "rules": _MOVING_STOPS})
    waivers = {waiver.problem for waiver in rules.waivers}
    return RulesUsed(common, tables, waivers, rules.has_masks, SplitRules.of(rules))


def adopt(state: State, old: RulesUsed, rules: Rules, files: Sequence[KeptFile]) -> Concerned:
    """Note which source names, and which of the files that were read, now go to another table.

    Raises FullRefresh if a change may reach further than the tables that it returns.
    """
    new, survey = that_matter(rules), state.survey
    if old.common != new.common:
        raise FullRefresh("the rules have changed")
    changed = {table for table in old.tables | new.tables if old.tables.get(table) != new.tables.get(table)}
    for table in sorted(changed):
        if not _concerns_it_alone(table, old, new, state, rules):
            raise FullRefresh(f"the rules of {table} have changed, and may bear on other tables")
    if old.has_masks != new.has_masks:
        raise FullRefresh("the masks have changed, and may bear on other tables")
    for name, was in list(survey.routes.items()) if changed else ():
        if (table := rules.route(name).table) != was:
            survey.routes[name] = table
            state.index.note_move(was, table)
            changed |= {was, table}
    resplit = _adopt_splitting(state, old.splitting, rules, files)
    return Concerned(changed | resplit, bool(resplit))


def _adopt_splitting(state: State, old: SplitRules, rules: Rules, files: Sequence[KeptFile]) -> set[str]:
    """Returns the tables, before and now, of the files that are split differently."""
    survey = state.survey
    try:
        resplit = old.resplit(files, survey.routes, rules)
    except OtherRecords as cause:
        raise FullRefresh(str(cause)) from None
    for name in resplit.source_names:
        survey.routes[name] = rules.route(name).table
        state.resplits[name] = state.resplits.get(name, 0) + 1
    tables = {survey.routes[name] for name in resplit.source_names}
    for table in sorted(tables):
        what = f"the rules split a file of {table} differently"
        if rules.private_like(table).private_columns:  # a clear value may be in the state under another name
            raise FullRefresh(f"{what}, and it may hold private columns")
        if any(owner == table for owner, _ in survey.unreadable):
            raise FullRefresh(f"{what}, and that table has unreadable records")
        if not state.checkpoints:
            raise FullRefresh(f"{what}, and there were no events before")
    for file in files:
        if file.number in resplit.file_numbers:  # it may have had no row so far, or another table
            state.index.note_file(survey.routes[table_of_path(file.path, rules) or ""], file.number)
    return tables


def _concerns_it_alone(table: str, old: RulesUsed, new: RulesUsed, state: State, rules: Rules) -> bool:
    """Or else only it and the tables that it takes source names from, or leaves them to."""
    before, after = old.tables.get(table, _ABSENT), new.tables.get(table, _ABSENT)
    course = summed(Course, (each.course for each in state.checkpoints))
    survey, layout = state.survey, rules.source.layout
    if before.private != after.private:
        return False  # no clear value may stay in the state
    if before.dumps != after.dumps and course.has_unplaced and not survey.snapshots:
        return False  # a transaction without a position then stands at the first dump
    if table in old.tables and table in new.tables and before.sources == after.sources:
        return True
    if survey.unreadable or rules.has_private_columns:
        return False  # it also settles what is readable, and how names out of scope are masked
    joining = (name for name in course.uneven if survey.routes.get(name) not in old.tables)
    if table in new.tables and any(rules.route(name).table == table for name in joining):
        return False  # a transaction was not kept as flawed for a name out of scope
    return bool(layout) or _debezium_names_hold(survey, old, rules)


def _debezium_names_hold(survey: Survey, old: RulesUsed, rules: Rules) -> bool:
    """The scope completes a name without a schema, and a marker's count loses its database unless that is claimed."""
    long_names = [(name, table) for name, table in survey.routes.items() if name.count(".") >= 2]
    return all((table in old.tables) == bool(rules.table_for(name)) for name, table in long_names) and all(
        completed(bare, rules.plain_source_names) == name for bare, name in survey.completed_names.items()
    )


def note_waivers(state: State, old: RulesUsed, rules: Rules) -> None:
    """Have the slices folded again in which a waiver that came or went may act."""
    changed = old.waivers ^ {waiver.problem for waiver in rules.waivers}
    if not changed:
        return
    for table, each in (item for checkpoint in state.checkpoints for item in checkpoint.slices.items()):
        problems = [finding.problem for finding in each.folded.account.all_findings]
        # Of conflicting copies, the one that is not waived is not listed either. And it is sound for a trial.
        if has_conflict := any(problem.reason == Reason.CONFLICTING_COPY for problem in problems):
            state.trials.pop(table, None)
        if has_conflict or any(problem.problem_id in changed for problem in problems):
            each.folded.basis = ""
