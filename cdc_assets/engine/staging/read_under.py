"""The rules that records were staged under, and which tables other rules would stage differently."""

from collections.abc import Iterable
from typing import Self

import msgspec

from cdc_assets.contract.checksums import fingerprint
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.engine.staging.file_groups import reads_files_alone
from cdc_assets.engine.staging.mapping import completed_name
from cdc_assets.engine.staging.normal import PartFacts
from cdc_assets.records.resplitting import OtherRecords, SplitRules

Label = tuple[str, str | None]
"""The `table_name` and `source_name` of an event or a mark."""


class TableReading(msgspec.Struct):
    """All of one table's rules that staging looks at, but its private columns."""

    key: list[str]
    columns: dict[str, str]
    sources: list[str]
    renamed_columns: dict[str, str]
    has_dump: bool

    @classmethod
    def of(cls, rules: Rules, name: str) -> Self:
        table = rules.tables[name]
        return cls(table.key, table.columns, table.sources, table.renamed_columns, rules.has_dump(name))


class Restaged(msgspec.Struct):
    tables: set[str] = set()
    """Those whose events are staged differently, in scope or not."""
    joined: set[str] = set()
    """Of these, the ones that are new in the rules, or have a new source."""
    labels: dict[Label, Label] = {}
    """Old -> new, for each source name that gets another, on marks as on events."""
    resplit_files: set[int] = set()
    everything: str = ""
    """If any record may be staged differently: why, in words that follow "since"."""


_EVERYTHING = Restaged(everything="the rules changed")


class ReadUnder(msgspec.Struct):
    shared: str = ""
    tables: dict[str, TableReading] = {}
    split_rules: SplitRules = msgspec.field(default_factory=SplitRules)
    bare_names: dict[str, str | None] = {}
    """Each with the source name that the rules completed it to."""
    labels: dict[str, Label] = {}
    """By source name."""

    @classmethod
    def of(cls, rules: Rules, facts: Iterable[PartFacts]) -> Self:
        many = list(facts)
        bare_names = {name for each in many for name in each.bare_names}
        source_names = {name for each in many for name in each.source_names}
        return cls(
            shared=shared_fingerprint(rules),
            tables=table_readings(rules),
            split_rules=SplitRules.of(rules),
            bare_names={name: completed_name(name, rules) for name in bare_names},
            labels={name: _label(name, rules) for name in source_names},
        )

    def restaged_by(self, rules: Rules, files: Iterable[KeptFile]) -> Restaged:
        """Of the `files` that were staged."""
        before, now = self.tables, table_readings(rules)
        if self.shared != shared_fingerprint(rules):
            return _EVERYTHING
        changed = {table for table in before.keys() | now.keys() if before.get(table) != now.get(table)}
        if not changed and self.split_rules == SplitRules.of(rules):
            return Restaged()
        labels = {name: _label(name, rules) for name in self.labels}
        if not reads_files_alone(rules) or self._names_other_tables(rules, labels):
            return _EVERYTHING
        try:
            resplit = self.split_rules.resplit(files, self.labels, rules)
        except OtherRecords as cause:
            return Restaged(everything=str(cause))
        if resplit.file_numbers and rules.has_private_columns:  # one may have been staged clear, under another name
            return _EVERYTHING
        moves = {old: labels[name] for name, old in self.labels.items() if old != labels[name]}
        moved = {table for table, _ in (*moves, *moves.values())}
        return Restaged(
            tables=changed | moved | {rules.route(name).table for name in resplit.source_names},
            joined=(now.keys() - before.keys()) | {table for table, _ in moves.values() if table in now},
            labels=moves,
            resplit_files=resplit.file_numbers,
        )

    def _names_other_tables(self, rules: Rules, labels: dict[str, Label]) -> bool:
        """Whether a record's source name would change, as two kinds depend on which tables are in scope.

        A name without a schema is completed, and a marker's `database.schema.table` stays whole only if it is claimed.
        """
        return any(completed_name(name, rules) != old for name, old in self.bare_names.items()) or any(
            (table in self.tables) != (labels[name][0] in rules.tables)
            for name, (table, _) in self.labels.items()
            if name.count(".") > 1
        )


def table_readings(rules: Rules) -> dict[str, TableReading]:
    return {name: TableReading.of(rules, name) for name in rules.tables}


def shared_fingerprint(rules: Rules) -> str:
    """Of the rules that bear on every record. Private columns do: a table out of scope takes those of the others."""
    export = rules.source.model_dump(mode="json", exclude={"location", "include", "exclude", "files"})
    privacy = {
        name: (table.mask, table.exclude_columns, table.sources, table.renamed_columns)
        for name, table in rules.tables.items()
        if rules.has_private_columns
    }
    return fingerprint(export, privacy, rules.limits.model_dump(mode="json"))


def _label(source_name: str, rules: Rules) -> Label:
    table = rules.route(source_name).table
    return table, source_name if table in rules.tables and rules.tables[table].sources else None
