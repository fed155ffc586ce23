"""Find the columns of a CSV file of change events, and give each row as a JSON object."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.contract.layouts import FILE_FIELD, Case, Layout, TableFiles
from cdc_assets.contract.rules import Rules
from cdc_assets.records.arrays import mask
from cdc_assets.records.batch import Batch, DamagedFile
from cdc_assets.records.closure import Closure
from cdc_assets.records.csv_dialect import Dialect
from cdc_assets.records.csv_fields import MOST_COLUMNS, field_counts, names_in, read_table
from cdc_assets.records.csv_rows import Rows, split_rows
from cdc_assets.records.json_rows import json_objects
from cdc_assets.records.streams import skip
from cdc_assets.records.table_paths import table_of_path
from cdc_assets.records.text import with_last_line_feed

TITLE_LINES = 20


class Header(NamedTuple):
    dialect: Dialect
    names: list[str]
    line: int
    end: int
    """The offset of the first row in the text."""


def possible_headers(head: bytes, dialects: Sequence[Dialect]) -> Iterator[Header]:
    end = 0
    for number, line in enumerate(head.split(b"\n", TITLE_LINES)[:TITLE_LINES], 1):
        end += len(line) + 1
        for dialect in dialects:
            yield Header(spaced := dialect.under(line), names_in(line, spaced), number, end)


def in_known_case(names: list[str], known: Iterable[str]) -> list[str]:
    """Give each name the letter case of the known one that it can only mean."""
    cases: dict[str, set[str]] = {}
    for name in known:
        cases.setdefault(name.lower(), set()).add(name)
    folded = Counter(name.lower() for name in names)
    return [
        min(cases[lower]) if len(cases.get(lower := name.lower(), ())) == 1 and folded[lower] == 1 else name
        for name in names
    ]


class CsvTerms(NamedTuple):
    """All that the rules of tables say of one CSV file. `resplitting.py` relies on `CsvFile` using no others."""

    listed: list[str]
    letter_case: list[str]
    key: set[str]
    """In lower case."""
    declared: set[str]
    is_out_of_scope: bool

    @classmethod
    def of(cls, table: str | None, rules: Rules) -> Self:
        own, settings = rules.table_for(table), rules.source.files.get(table or "") or TableFiles()
        key = {column.lower() for column in own.key if column not in own.added_columns} if own else set()
        declared = {name for each in ([own] if own else rules.tables.values()) for name in (*each.key, *each.columns)}
        return cls(settings.columns, settings.letter_case, key, declared, table is not None and not own)

    def columns(self, header: list[str]) -> list[str]:
        return in_known_case(in_known_case(header, self.letter_case), self.declared)


class CsvFile:
    def __init__(self, path: str, layout: Layout, rules: Rules) -> None:
        self.table = None if layout.table else table_of_path(path, rules)
        self.terms = CsvTerms.of(self.table, rules)
        self._limits, self._hides_names = rules.limits, rules.has_private_columns
        self._operation = {name.lower() for name in layout.operation.split("|")}
        self._is_load = any(names_a_load(case, path) for case in layout.cases)
        self._dialects = Dialect.candidates(rules.source.csv)

    def header(self, head: bytes) -> Header | None:
        """None if there is none, or if the rules list the columns."""
        headers = () if self.terms.listed else possible_headers(head, self._dialects)
        return next((header for header in headers if self._is_header(header.names)), None)

    def batches(self, head: bytes, chunks: Iterable[bytes], closure: Closure) -> Iterator[Batch]:
        text, limits = closure.counting(with_last_line_feed(chunks), b"\n"), self._limits
        if self.terms.listed:
            dialect = next((dialect for dialect in self._dialects if self._fits(dialect, head)), self._dialects[0])
            batches = self._under_list(split_rows(text, dialect, limits, closure), dialect, closure)
        elif header := self.header(head):
            closure.accounted_for += header.line
            rows = split_rows(skip(text, header.end), header.dialect, limits, closure, header.line + 1)
            batches = self._under_header(rows, header.names, header.dialect, closure)
        else:
            batches = self._without_header(split_rows(text, self._dialects[0], limits, closure), self._dialects[0])
        for batch in batches:
            closure.accounted_for += len(batch)
            yield batch

    def _is_header(self, names: list[str]) -> bool:
        folded = {name.lower() for name in names}
        has_key = bool(self.terms.key) and folded >= self.terms.key
        return len(names) > 1 and (has_key or bool(folded & self._operation))

    def _under_header(
        self, body: Iterable[Rows], header: list[str], dialect: Dialect, closure: Closure
    ) -> Iterator[Batch]:
        columns = self.terms.columns(header)
        if doubled := [name for name, count in Counter(columns).items() if name and count > 1]:
            # A row may have been taken for the header.
            shown = "a column" if self._hides_names else f"the column {doubled[0]!r}"
            raise DamagedFile(f"its header names {shown} twice")
        for rows in body:
            is_row = np.ones(len(rows), np.bool_)
            is_row[[index for index, names in rows_of_names(rows, header, dialect) if names == header]] = False
            closure.accounted_for += int((~is_row).sum())
            yield as_batch(replace(rows.only(is_row), unreadable=rows.unreadable), columns, dialect)

    def _under_list(self, body: Iterator[Rows], dialect: Dialect, closure: Closure) -> Iterator[Batch]:
        full = self.terms.listed
        short = [name for name in full if name.lower() not in self._operation]
        headers = [sorted(name.lower() for name in names) for names in (full, short)]
        for rows in body:
            found = (row for row in rows_of_names(rows, full, dialect) if sorted(map(str.lower, row[1])) in headers)
            header_index, header = next(found, (len(rows), None))
            is_above = np.arange(len(rows)) < header_index
            lacks_operation = is_above & (self._is_load and field_counts(rows, dialect) == len(short))
            yield as_batch(replace(rows.only(is_above & ~lacks_operation), unreadable=rows.unreadable), full, dialect)
            if lacks_operation.any():
                yield as_batch(rows.only(lacks_operation), short, dialect)
            if header:
                yield from self._under_header(chain([rows.only(~is_above)], body), header, dialect, closure)

    def _without_header(self, body: Iterable[Rows], dialect: Dialect) -> Iterator[Batch]:
        for rows in body:
            if (len(rows) or rows.unreadable) and not self.terms.is_out_of_scope:
                raise DamagedFile(
                    f"none of its first {TITLE_LINES} lines is a header that names the operation column or the key; "
                    "if it has no header, list its columns under export.files"
                )
            yield Batch.of_unreadable(rows.unreadable)
            widths = np.minimum(field_counts(rows, dialect), MOST_COLUMNS)
            for width in np.unique(widths).tolist():
                yield as_batch(rows.only(widths == width), [str(n + 1) for n in range(width)], dialect)

    def _fits(self, dialect: Dialect, head: bytes) -> bool:
        """Whether the first row has as many fields as the list, or one fewer."""
        rows = next(split_rows([head + b"\n"], dialect, self._limits, Closure()), None)
        if not rows or (rows.unreadable and rows.unreadable[0].line < rows.lines[0]):
            return False
        [width] = field_counts(rows.only(rows.lines == rows.lines[0]), dialect)
        return len(self.terms.listed) - width in (0, 1)


def rows_of_names(rows: Rows, names: list[str], dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds nothing but such names, in any order and letter case, read as a header."""
    words = "|".join(re.escape(word.replace('"', '""')) for word in {*names, *dialect.null_text} if word)
    filler = rf'[\s"\x{ord(dialect.separator):02x}]'
    pattern = f"(?is)^{filler}*(?:(?:{words}){filler}+)+$"
    for index in np.flatnonzero(mask(pc.match_substring_regex(rows.texts.view(pa.string()), pattern))).tolist():
        yield index, names_in(rows.delivered[index].as_py(), dialect)


def as_batch(rows: Rows, names: Sequence[str | None], dialect: Dialect) -> Batch:
    lines, columns, unreadable = read_table(rows, names, dialect)
    texts = pc.ascii_rtrim(json_objects(columns, len(lines)).view(pa.string()), "\n")
    return Batch(pa.array(lines, pa.int64()), texts, unreadable, is_csv=True)


def names_a_load(case: Case, path: str) -> bool:
    """Whether this case makes a file's rows a snapshot by the file's name alone."""
    name = path.rpartition("/")[2].lower()
    is_by_name = case.then == "snapshot" and list(case.when) == [FILE_FIELD]
    return is_by_name and any(fnmatchcase(name, pattern.lower()) for pattern in case.when[FILE_FIELD])
