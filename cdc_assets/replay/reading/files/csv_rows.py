"""Splits CSV into rows and fields, as the first part of docs/csv.md specifies it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cdc_assets.contract.layouts import CsvOptions
from cdc_assets.replay.reading.files.lines import trim
from cdc_assets.replay.reading.files.spool import Text

_ESCAPED = re.compile(r"\\(.?)", re.DOTALL)


class Row(NamedTuple):
    text: bytes
    """What its digest is taken over, if it cannot be given columns."""
    fields: list[str | None] | None
    """None if it is unreadable."""


class Dialect:
    def __init__(self, options: CsvOptions, separator: str, record_size: int, is_spaced: bool = False) -> None:
        """Where it `is_spaced`, one space after a separator belongs to the separator."""
        self._is_spaced = is_spaced
        self._options, self._separator, self._record_size = options, separator, record_size
        self._nulls = frozenset(options.null_text)
        self._not_content = b' \t\r\n"-' + separator.encode()
        mark = re.escape(separator)
        between = f"{mark} ?+" if is_spaced else mark
        bare = rf"(?:[^{mark}\n\\]++|\\.?)*+" if options.backslashes else rf"[^{mark}\n]*+"
        field = rf'"(?:[^"]++|"")*+"|(?!"){bare}' if options.quoted else bare
        self._row = re.compile(rf"(?:{field})(?:{between}(?:{field}))*+\r?(?=\n|\Z)".encode(), re.DOTALL)
        self._fields = re.compile(rf"(?:\A{mark}|{between})({field})", re.DOTALL)

    def as_in(self, header: bytes) -> "Dialect":
        """This dialect, spaced if the header line is."""
        separator = self._separator.encode()
        is_spaced = header.count(separator) == header.count(separator + b" ") > 0
        return Dialect(self._options, self._separator, self._record_size, is_spaced=True) if is_spaced else self

    def rows(self, text: Text, at: int = 0) -> Iterator[Row]:
        """Every row that is not empty."""
        while at < len(text):
            stop = at + self._record_size + 1
            found = self._row.match(text, at, stop)
            line_end = -1 if found else text.find(b"\n", at, stop)
            whole = found[0] if found else text[at : stop if line_end < 0 else line_end]
            if len(whole) > self._record_size:
                yield Row(whole[: self._record_size], None)
                return
            at += len(whole) + 1
            if whole.strip(self._not_content):
                yield Row(trim(whole), self._split(whole) if found else None)

    def as_header(self, row: Row) -> list[str | None]:
        """Its fields after any byte order mark, which stands before a header where files were joined."""
        if row.fields and (row.fields[0] or "").startswith("\ufeff"):
            row = next(self.rows(row.text), row)
        return row.fields or []

    def _split(self, whole: bytes) -> list[str | None] | None:
        try:
            row = self._decode(whole)
        except UnicodeDecodeError:
            return None
        row = row.removesuffix("\r")
        if '"' not in row and not self._is_spaced and not (self._options.backslashes and "\\" in row):
            return [None if field in self._nulls else field for field in row.split(self._separator)]
        return list(map(self._value, self._fields.findall(self._separator + row)))

    def _decode(self, whole: bytes) -> str:
        try:
            return whole.decode()
        except UnicodeDecodeError:
            return whole.decode(self._options.encoding or "utf-8")

    def _value(self, field: str) -> str | None:
        if self._options.quoted and field.startswith('"'):
            return field[1:-1].replace('""', '"')
        if field in self._nulls:
            return None
        return _ESCAPED.sub(r"\1", field) if self._options.backslashes else field
