"""The form that a column's values usually have, so that the compiled reader can make their cells by itself."""

from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

from cdc_assets.contract.column_types import INTEGER_RANGES, decimal_digits
from cdc_assets.formats.types.columns import ColumnReader
from cdc_assets.formats.types.numbers import scaled_text
from cdc_assets.formats.types.plain import Misfit

_GREATEST = 2**63 - 1


class Form(IntEnum):
    """`native/cells.hpp` lists them in the same order."""

    NONE = 0
    PLAIN = 1  # every value's cell is its plain text
    INTEGER = 2
    BOOLEAN = 3
    DOUBLE = 4
    DECIMAL = 5
    BASE64_DECIMAL = 6
    DAYS = 7
    MILLIS = 8
    MICROS = 9
    UTC_MOMENT = 10


class Usual(NamedTuple):
    form: Form
    bounds: tuple[int, int] = (-_GREATEST, _GREATEST)
    """Of an integer."""
    digits: tuple[int, int] = (0, 0)
    """Of a decimal: the most before its point, and the number after it."""


_UNENCODED = {"VARCHAR": Form.PLAIN, "BOOLEAN": Form.BOOLEAN, "DOUBLE": Form.DOUBLE}
_MOMENTS: dict[str, list[tuple[Form, Any, str]]] = {
    "DATE": [(Form.DAYS, 1, "1970-01-02")],
    "TIMESTAMP": [(Form.MILLIS, 1, "1970-01-01 00:00:00.001"), (Form.MICROS, 1, "1970-01-01 00:00:00.000001")],
    "TIMESTAMPTZ": [(Form.UTC_MOMENT, "1970-01-01T00:00:00Z", "1970-01-01 00:00:00+00")],
}


def usual_form(reader: ColumnReader) -> Usual:
    name = "VARCHAR" if reader.published is None else reader.name or ""
    if not reader.is_encoded and name in _UNENCODED:
        return Usual(_UNENCODED[name])
    if not reader.is_encoded and name in INTEGER_RANGES:
        return Usual(Form.INTEGER, (INTEGER_RANGES[name][0], min(INTEGER_RANGES[name][-1], _GREATEST)))
    # An encoding may come from the schema, the declaration or the export's settings, so the reader is asked.
    for usual, sample, cell in _samples(name):
        with suppress(Misfit):
            if reader.cell(sample) == cell:
                return usual
    return Usual(Form.NONE)


def _samples(name: str) -> Iterator[tuple[Usual, Any, str]]:
    """Each form that the type may come in, with a value in that form and its cell."""
    yield from ((Usual(form), sample, cell) for form, sample, cell in _MOMENTS.get(name, ()))
    if found := decimal_digits(name):
        precision, scale = found
        least, digits = scaled_text(1, scale), (precision - scale, scale)
        yield Usual(Form.BASE64_DECIMAL, digits=digits), "/w==", f"-{least}"  # no other encoding gives a sign
        yield Usual(Form.DECIMAL, digits=digits), least, least
