"""Gives the rows of a CSV file their columns, from a column list or a header (docs/csv.md)."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from cdc_assets.contract.rules import Rules
from cdc_assets.replay.reading.files.csv_rows import Dialect, Row
from cdc_assets.replay.reading.files.spool import Text, release_pages
from cdc_assets.replay.reading.files.stretch import BLOCK_SIZE, Damaged, Stretch, digest_of
from cdc_assets.replay.reading.jsontext import compact

Fields = list[str | None]
Names = tuple[str, ...]

_HEADER_LINES = 20


@dataclass(frozen=True)
class CsvFile:
    rules: Rules
    table: str | None
    operation_columns: Sequence[str]
    is_load: bool
    """The file's name alone makes its rows a snapshot."""

    def split(self, text: Text) -> Iterator[Stretch]:
        export = self.rules.source
        separators = [export.csv.separator] if export.csv.separator else ",;\t|"
        dialects = [Dialect(export.csv, separator, self.rules.limits.record_size) for separator in separators]
        listed = export.files[self.table].columns if self.table in export.files else []
        rows = self._by_list(text, dialects, tuple(listed)) if listed else self._by_header(text, dialects)
        for stretch in _stretches(rows):
            yield stretch
            release_pages(text)

    def _by_list(self, text: Text, dialects: list[Dialect], listed: Names) -> Iterator[tuple[Row, Names]]:
        def fits(dialect: Dialect) -> bool:
            first = next(dialect.rows(text), None)
            return first is not None and first.fields is not None and len(listed) - len(first.fields) in (0, 1)

        operation = set(_folded(self.operation_columns))
        shorter = tuple(name for name in listed if name.casefold() not in operation)
        headers = [sorted(_folded(names)) for names in (listed, shorter)]
        may_start_header = set(headers[0])
        header: Names | None = None
        dialect = next(filter(fits, dialects), dialects[0])
        for row in dialect.rows(text):
            fields = dialect.as_header(row)
            if set(_folded(fields[:1])) <= may_start_header and fields and sorted(_folded(fields)) in headers:
                header = self._header_names(fields)
            elif header is None and self.is_load and len(fields) == len(listed) - 1:
                yield row, shorter
            else:
                yield row, header or listed

    def _by_header(self, text: Text, dialects: list[Dialect]) -> Iterator[tuple[Row, Names]]:
        for line, end in islice(_lines(text, self.rules.limits.record_size), _HEADER_LINES):
            for dialect in [each.as_in(line) for each in dialects]:
                header = next(dialect.rows(line), None)
                if header and header.fields and self._is_header(header.fields):
                    given, names = _trimmed(header.fields), self._header_names(header.fields)
                    rows = dialect.rows(text, end)
                    return ((row, names) for row in rows if not _repeats(given, dialect.as_header(row)))
        if self.table is not None and self.table not in self.rules.tables:
            return ((row, tuple(str(n + 1) for n in range(len(row.fields or ())))) for row in dialects[0].rows(text))
        if all(next(dialect.rows(text), None) for dialect in dialects):
            raise Damaged
        return iter(())

    def _is_header(self, fields: Fields) -> bool:
        names = set(_folded(fields))
        key = self.rules.tables[self.table].key if self.table in self.rules.tables else []
        names_key = bool(key) and names.issuperset(_folded(key))
        return len(fields) >= 2 and (names_key or not names.isdisjoint(_folded(self.operation_columns)))

    def _header_names(self, fields: Fields) -> Names:
        given = _trimmed(fields)
        tables = [self.rules.tables[self.table]] if self.table in self.rules.tables else self.rules.tables.values()
        known = {name for table in tables for name in (*table.key, *table.columns)}
        times_given, times_known = Counter(_folded(given)), Counter(_folded(known))
        spellings = {name.casefold(): name for name in known}
        names = tuple(
            spellings[folded] if times_given[folded] == times_known[folded] == 1 else name
            for name, folded in zip(given, _folded(given), strict=True)
        )
        if any(name and times > 1 for name, times in Counter(names).items()):
            raise Damaged
        return names


def _repeats(header: list[str], fields: Fields) -> bool:
    return _trimmed(fields[:1]) == header[:1] and _trimmed(fields) == header


def _trimmed(fields: Iterable[str | None]) -> list[str]:
    return [(field or "").strip(" \t\r\n") for field in fields]


def _folded(fields: Iterable[str | None]) -> list[str]:
    return [name.casefold() for name in _trimmed(fields)]


def _lines(text: Text, longest: int) -> Iterator[tuple[bytes, int]]:
    """Each line, and where the next one starts."""
    at = 0
    while at < len(text):
        end = text.find(b"\n", at) + 1 or len(text)
        yield text[at : min(end, at + longest + 1)], end
        at = end


def _stretches(rows: Iterable[tuple[Row, Names]]) -> Iterator[Stretch]:
    records: list[bytes] = []
    stretch, columns, size = Stretch(), None, 0
    for row, names in rows:
        if names != columns or size >= BLOCK_SIZE:
            yield stretch
            schema, records = compact({"fields": [{"field": name} for name in names if name]}), []
            stretch, columns, size = Stretch(records, schema=schema, is_csv=True), names, 0
        size += len(row.text) + 16 * len(names)
        members = None if row.fields is None else _members(row.fields, names)
        if members is None:
            stretch.refused.append(digest_of(row.text))
        else:
            records.append(compact(members))
    yield stretch


def _members(fields: Fields, names: Names) -> dict[str, str | None] | None:
    if len(fields) < len(names) or any(fields[len(names) :]):
        return None
    members = dict(zip(names, fields, strict=False))
    if "" in members:
        if any(field for name, field in zip(names, fields, strict=False) if not name):
            return None
        del members[""]
    return members
