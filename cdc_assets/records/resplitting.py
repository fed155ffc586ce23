"""Which files other rules for tables split differently, since those rules find headers and say whose a file is."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Any, NamedTuple, Self

import msgspec

from cdc_assets.contract.layouts import Layout, TableFiles
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.table_rules import TableRules
from cdc_assets.contract.work import KeptFile
from cdc_assets.records.csv_file import CsvFile, CsvTerms, names_a_load
from cdc_assets.records.files import csv_head
from cdc_assets.records.table_paths import is_shared_file, table_of_path


class OtherRecords(Exception):
    """The rules change a file's records in a way that `Resplit` does not allow. Its text can follow "since"."""

    def __init__(self, file: KeptFile) -> None:
        super().__init__(f"the rules now split {file.path} differently")


class Resplit(NamedTuple):
    """Files whose records have their columns in another letter case, and loads that have other rows or another table.

    Every change, marker and control record is still on its line, and of the same source name, position and transaction.
    """

    file_numbers: set[int]
    source_names: set[str]
    """Of those files, before and now."""


class SplitRules(msgspec.Struct):
    """The rules of single tables that splitting looks at. Keep them beside what was read, to ask `resplit` later."""

    tables: dict[str, dict[str, Any]] = {}
    files: list[tuple[str, dict[str, Any]]] = []
    """In order, since the first that matches a path has it."""

    @classmethod
    def of(cls, rules: Rules) -> Self:
        layout = rules.source.layout
        if layout is None or (layout.table and not layout.reads_csv):
            return cls()
        tables = {name: table.model_dump(include={"key", "columns", "sources"}) for name, table in rules.tables.items()}
        return cls(tables, [(name, files.model_dump()) for name, files in rules.source.files.items()])

    def resplit(self, files: Iterable[KeptFile], source_names: Collection[str], rules: Rules) -> Resplit:
        """For files that were split under these rules, and the source names that their records had.

        It reads only the starts of files, and may raise OtherRecords.
        """
        found = Resplit(set(), set())
        if self == self.of(rules):
            return found
        assert rules.source.layout is not None
        before, after = (_Splitter(each, rules.source.layout) for each in (self._put_into(rules), rules))
        is_shared_alike = all(before.of_shared_rows(name) == after.of_shared_rows(name) for name in source_names)
        for file in (file for file in files if file.size and file.dump is None):
            if is_shared_file(file.path, rules):
                if not is_shared_alike:
                    raise OtherRecords(file)
                continue
            old, new = _splittings(file, before, after)
            if old == new:
                continue
            has_same_rows = (old.table, old.rows) == (new.table, new.rows)
            if not (old.table and new.table and (has_same_rows or after.holds_only_a_load(file.path))):
                raise OtherRecords(file)
            found.file_numbers.add(file.number)
            found.source_names.update((old.table, new.table))
        return found

    def _put_into(self, rules: Rules) -> Rules:
        tables = {name: TableRules.model_validate(table) for name, table in self.tables.items()}
        files = {name: TableFiles.model_validate(own) for name, own in self.files}
        return rules.model_copy(update={"tables": tables, "export": rules.source.model_copy(update={"files": files})})


class _Splitting(NamedTuple):
    table: str | None
    rows: object = None
    """What decides which lines are records, and which fields they have."""
    letter_case: object = None


class _Splitter:
    def __init__(self, rules: Rules, layout: Layout) -> None:
        self.rules, self._layout = rules, layout
        self.terms = cache(lambda table: CsvTerms.of(table, rules))

    def table(self, path: str) -> str | None:
        return None if self._layout.table else table_of_path(path, self.rules)

    def of_csv(self, path: str, head: bytes) -> _Splitting:
        file = CsvFile(path, self._layout, self.rules)
        table, terms = file.table, file.terms
        if terms.listed:  # a header may still come on any line, with the list's names in any letter case
            listed = {name.lower() for name in terms.listed}
            declared = {name for name in terms.declared if name.lower() in listed}
            return _Splitting(table, terms.listed, (terms.letter_case, declared))
        if header := file.header(head):
            return _Splitting(table, header, terms.columns(header.names))
        return _Splitting(table, terms.is_out_of_scope)

    def of_shared_rows(self, source_name: str) -> object:
        terms = self.terms(source_name)
        return terms.listed, len(terms.listed) <= 1 and terms.is_out_of_scope

    def holds_only_a_load(self, path: str) -> bool:
        """Snapshot rows that have no position of their own, whatever their fields are."""
        layout = self._layout
        return bool(layout.cases) and names_a_load(layout.cases[0], path) and not layout.snapshot_position


def _splittings(file: KeptFile, *splitters: _Splitter) -> list[_Splitting]:
    """As far as they may differ. The file is opened only if its terms do."""
    before, after = splitters
    old, new = tables = [each.table(file.path) for each in splitters]
    head = None if (old, before.terms(old)) == (new, after.terms(new)) else csv_head(file, after.rules)
    return list(map(_Splitting, tables)) if head is None else [each.of_csv(file.path, head) for each in splitters]
