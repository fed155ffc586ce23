"""What other rules or files than the checkpoint's make dirty. `dirty.py` does the same for new records.

A table's own rules make just that table dirty, unless its events show that they overturn a settled transaction.
"""

from collections.abc import Iterable, Iterator

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.rules import Rules
from cdc_assets.engine.build import Build
from cdc_assets.engine.incremental.checkpoint import LEDGER, Checkpoint, Dirty, DumpReading
from cdc_assets.engine.results import paths
from cdc_assets.engine.settings import shared_rules_fingerprint
from cdc_assets.engine.staging.dumps.refusals import dump_positions
from cdc_assets.engine.staging.normal import PartFacts
from cdc_assets.engine.staging.parts import KeptPart
from cdc_assets.engine.staging.read_under import Restaged
from cdc_assets.engine.workspace import INTEGER


def by_inputs(checkpoint: Checkpoint, rules: Rules, restaged: Restaged, parts: list[KeptPart]) -> Iterator[Dirty]:
    """Before any step."""
    if restaged.everything or checkpoint.built_under != shared_rules_fingerprint(rules):
        yield Dirty(None, restaged.everything or "the rules changed")
        return
    known = set(checkpoint.file_numbers) - {reading.file_number for reading in checkpoint.dump_readings}
    if known != {number for kept in parts if not known.isdisjoint(kept.file_numbers) for number in kept.file_numbers}:
        yield Dirty(None, "a file was replaced or quarantined, or had to be read again")
    yield from _by_dumps(checkpoint, rules, parts)
    yield from _by_table_rules(checkpoint, rules, restaged)
    if checkpoint.pending_marks and (restaged.tables or checkpoint.dumps != placed_dumps(rules)):
        # A transaction that is whole now, or no longer, may have been what explained the keys that a snapshot lacks.
        lacking = {table for snapshot in checkpoint.snapshots for table in snapshot.lacking_tables}
        yield from (Dirty(table, "other rules bear on its snapshot") for table in sorted(lacking))
    # Any other waiver shows in a table's stop, skips or boundary.
    waivers = {waiver.problem for waiver in rules.waivers}
    for problem in (finding.problem for finding in checkpoint.findings if waivers != checkpoint.waivers):
        if problem.reason == Reason.CONFLICTING_COPY and problem.problem_id in waivers | checkpoint.waivers:
            yield Dirty(problem.table_name, "a waiver changed")


def by_events(build: Build) -> Iterator[Dirty]:
    """After the ledger: the restaged records are other distinct events than they were."""
    workspace, checkpoint, restaged = build.workspace, build.checkpoint, build.progress.restaged
    if not restaged.tables:
        return
    workspace.scan("whole_checkpoint_ledger", paths(checkpoint.ledger_files()), LEDGER)
    workspace.put("uncounted_records", ((n,) for _, n in checkpoint.uncounted_records), record_id=INTEGER)
    if workspace.fetch("regrouped_events"):
        yield Dirty(None, "the new rules change how many events a transaction has")


def by_counts(build: Build) -> Iterator[Dirty]:
    """After ordering: a table lacks events of a settled transaction, which did not matter until now."""
    undumped = {table for table, _ in build.checkpoint.dumps - placed_dumps(build.rules)}
    tables = build.progress.restaged.joined | (undumped & build.rules.tables.keys())
    if tables and build.workspace.fetch("miscounted_commits", tables=sorted(tables)):
        yield Dirty(None, "under the new rules, a transaction that was taken to be whole is not")


def placed_dumps(rules: Rules) -> set[tuple[str, str]]:
    return {(dump.table, position) for dump, position in zip(rules.dumps, dump_positions(rules), strict=True)}


def dump_readings(facts: Iterable[PartFacts]) -> set[DumpReading]:
    return {DumpReading(n, file.table, file.read_as) for each in facts for n, file in each.dumps.files.items()}


def _by_dumps(checkpoint: Checkpoint, rules: Rules, parts: list[KeptPart]) -> Iterator[Dirty]:
    before, now = checkpoint.dump_readings, dump_readings(kept.part.facts for kept in parts)
    yield from (Dirty(reading.table, "a dump of it was read") for reading in sorted(now - before))
    yield from (Dirty(reading.table, "a dump of it was taken out") for reading in sorted(before - now))


def _by_table_rules(checkpoint: Checkpoint, rules: Rules, restaged: Restaged) -> Iterator[Dirty]:
    if rules.rules.block_scope == "connected_tables" and (restaged.joined or restaged.labels):
        yield Dirty(None, "transactions connect other tables now")
    has_left = bool(restaged.labels or restaged.tables - rules.tables.keys())
    if has_left and "unplaced_change" in checkpoint.evidence:  # no change with a position may be left in scope
        yield Dirty(None, "the tables in scope changed, and some changes have no position")
    for table in sorted(restaged.tables):
        yield Dirty(table, "its rules changed" if table in checkpoint.terms else "it is new in the rules")
    for table, terms in checkpoint.terms.items():
        if table in rules.tables and terms.has_history != rules.tables[table].history:
            yield Dirty(table, "its rules changed")
