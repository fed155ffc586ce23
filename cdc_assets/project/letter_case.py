"""Settle one letter case for each CSV column across all of a table's files, before either side reads them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from cdc_assets.contract.checksums import DamagedRecord, fingerprint, load_record, save_record
from cdc_assets.contract.layouts import TableFiles
from cdc_assets.contract.observer import Observer, rebuilding_damaged
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.project.store import Store

Header = tuple[str, tuple[str, ...]]
"""A table, and the names in one of its files."""


class _Headers(msgspec.Struct):
    """Remembered, so that a run opens only its new files."""

    read_under: str
    files_by_header: list[tuple[Header | None, list[int]]] = []


def with_letter_case_settled(rules: Rules, files: Sequence[KeptFile], observer: Observer) -> Rules:
    """The rules with `letter_case` filled in wherever headers differ. Both sides then read that table anew."""
    export = rules.source
    if not export.layout or not export.layout.reads_csv:
        return rules
    headers = defaultdict(list)
    for table, names in _headers_of(files, rules, observer):
        headers[table].append(names)
    settings = dict(export.files)
    for table in sorted(filter(rules.table_for, headers)):
        given = settings.get(table) or TableFiles()
        if settled := _settled_names(headers[table], given.letter_case):
            settings[table] = given.model_copy(update={"letter_case": [*given.letter_case, *settled]})
    return rules.model_copy(update={"export": export.model_copy(update={"files": settings})})


def _settled_names(headers: Iterable[Sequence[str]], given: Sequence[str]) -> list[str]:
    cases, left_alone = defaultdict(set), {name.lower() for name in given}
    for names in headers:
        seen = set()
        for name in names:
            cases[name.lower()].add(name)
            if name.lower() in seen:  # two columns of one file are not one column
                left_alone.add(name.lower())
            seen.add(name.lower())
    return sorted(max(names) for lower, names in cases.items() if len(names) > 1 and lower not in left_alone)


def _headers_of(files: Sequence[KeptFile], rules: Rules, observer: Observer) -> set[Header]:
    store = Store.of(rules)
    path, keys = (
        store.derived / "csv_headers",
        {name: (table.key, table.sources) for name, table in rules.tables.items()},
    )
    read_under = fingerprint(rules.source.model_dump(exclude={"location"}), keys, rules.limits.model_dump())
    known: dict[int, Header | None] = {}
    try:
        if (saved := load_record(path, _Headers, store.root)) and saved.read_under == read_under:
            known = {number: header for header, numbers in saved.files_by_header for number in numbers}
    except DamagedRecord as damage:
        observer.warn(rebuilding_damaged(damage))
    if new := [file for file in files if file.number not in known]:
        from cdc_assets.records.files import csv_header  # Arrow is slow to load, and an idle run needs none

        known |= {file.number: csv_header(file, rules) for file in new}
        by_header = defaultdict(list)
        for number, header in known.items():
            by_header[header].append(number)
        save_record(path, _Headers(read_under, list(by_header.items())), store.root)
    return {header for file in files if (header := known[file.number])}
