"""The rules as the SQL sees them: its `$names`, and the tables `scope` and `source_weights`."""

from cdc_assets.contract.checksums import fingerprint
from cdc_assets.contract.rules import Rules
from cdc_assets.engine.build import Build
from cdc_assets.engine.staging.read_under import shared_fingerprint, table_readings
from cdc_assets.engine.workspace import BOOLEAN, INTEGER, TEXT
from cdc_assets.records.resplitting import SplitRules


def configure(build: Build) -> None:
    choices = build.rules.rules
    build.workspace.configure(
        is_load=build.is_load,
        merges_tables=any(map(build.rules.is_merged, build.rules.tables)),
        upserts=build.is_load or choices.not_live == "upsert",
        needs_proof=choices.completeness == "proven",
        keeps_deleted=choices.deleted_rows == "keep",
        skips_transactions=choices.block == "skip_transaction",
        spreads_stops=choices.block_scope == "connected_tables",
        forbids_truncate=choices.truncate == "invalid",
        forbids_partial=choices.partial_image == "invalid",
    )
    scope = (
        (name, number, _weight(name), table.history, bool(table.sources), build.rules.is_merged(name), not table.key)
        for number, (name, table) in enumerate(build.rules.tables.items())
    )
    flags = dict.fromkeys(("has_history", "has_sources", "is_merged", "is_bag"), BOOLEAN)
    build.workspace.put("scope", scope, table_name=TEXT, table_number=INTEGER, weight=INTEGER, **flags)
    # A source that only markers name keeps its table's weight, which no event has.
    names = (name for names in build.progress.facts.sources.names.values() for name in names)
    weights = ((name, _weight(f"source {name}")) for name in names)
    build.workspace.put("source_weights", weights, source_name=TEXT, weight=INTEGER)


def rules_fingerprint(rules: Rules) -> str:
    """Changes whenever a change of the rules could change a table or a report."""
    tables = {name: table.history for name, table in rules.tables.items()}
    waived = sorted(waiver.problem for waiver in rules.waivers)
    dumps = [dump.model_dump(exclude={"by", "why"}) for dump in rules.dumps]
    of_tables = table_readings(rules), SplitRules.of(rules), tables
    return fingerprint(shared_rules_fingerprint(rules), of_tables, waived, dumps)


def shared_rules_fingerprint(rules: Rules) -> str:
    """The same, of the rules that concern every table."""
    return fingerprint(shared_fingerprint(rules), rules.rules.model_dump(), rules.audit_columns)


def _weight(table: str) -> int:
    """For the macro `count_checksum`: as good as random, above zero and below its prime."""
    return int(fingerprint(table), 16) % (2**31 - 2) + 1
