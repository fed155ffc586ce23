"""The form that a column's values usually have, so that the compiled reader can make their cells by itself."""

from enum import IntEnum
from typing import NamedTuple

from cdc_assets.contract.column_types import INTEGER_RANGES, decimal_digits
from cdc_assets.formats.types.columns import ColumnReader
from cdc_assets.formats.types.encodings import DECIMAL, UNLESS_BASE64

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


_BY_ENCODING_AND_TYPE = {
    (None, "VARCHAR"): Form.PLAIN,
    (None, "BOOLEAN"): Form.BOOLEAN,
    (None, "DOUBLE"): Form.DOUBLE,
    (None, "TIMESTAMPTZ"): Form.UTC_MOMENT,
    ("Date", "DATE"): Form.DAYS,
    ("Timestamp", "TIMESTAMP"): Form.MILLIS,
    ("MicroTimestamp", "TIMESTAMP"): Form.MICROS,
}


def usual_form(reader: ColumnReader) -> Usual:
    name = "VARCHAR" if reader.published is None else reader.name or ""
    encoding = reader.encoding
    if name in INTEGER_RANGES and encoding.name is None:
        return Usual(Form.INTEGER, (INTEGER_RANGES[name][0], min(INTEGER_RANGES[name][-1], _GREATEST)))
    if found := decimal_digits(name):
        precision, scale = found
        if encoding == (DECIMAL, scale):
            return Usual(Form.BASE64_DECIMAL, digits=(precision - scale, scale))
        if encoding.name in (None, UNLESS_BASE64):
            return Usual(Form.DECIMAL, digits=(precision - scale, scale))
    return Usual(_BY_ENCODING_AND_TYPE.get((encoding.name, name), Form.NONE))
