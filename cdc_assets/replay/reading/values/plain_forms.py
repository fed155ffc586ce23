"""The plain spelling of each type's values, which the compiled module reads without a cast."""

from functools import lru_cache
from typing import Literal, NamedTuple

from cdc_assets.replay.reading.values.casts import INTEGER_RANGES, decimal_digits
from cdc_assets.replay.reading.values.shortcuts import ENCODED_RANGES, STRINGS_STAY, has_decimal_comma
from cdc_assets.replay.reading.values.typenames import Typing

FormName = Literal[
    "other",  # no value is plain
    "text",  # any scalar
    "boolean",
    "integer",  # within bounds, quoted or not
    "count",  # of some unit of time: within bounds, and not quoted
    "floating",
    "single",  # like `floating`, within the range of 32 bits
    "numeric",  # its own canonical text
    "decimal",  # with a point, if any, and no exponent
    "unscaled",  # a decimal as base64
    "base64",
    "date",  # ISO 8601, like the rest
    "clock",
    "timestamp",
    "zoned",
]


class PlainForm(NamedTuple):
    name: FormName = "other"
    least: int = 0
    greatest: int = 0
    factor: int = 1
    """From a count to the unit of its published type."""
    precision: int = 0
    scale: int = 0


NOT_PLAIN = PlainForm()

_UNENCODED: dict[str, FormName] = {
    "VARCHAR": "text",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "TIME": "clock",
    "TIMESTAMP": "timestamp",
    "TIMESTAMPTZ": "zoned",
}
_FRACTIONAL: dict[str, FormName] = {"DOUBLE": "floating", "FLOAT": "single", "NUMERIC": "numeric"}
_IN_MILLIS = ("Timestamp", "Time")


@lru_cache(maxsize=1024)
def plain_form(typing: Typing) -> PlainForm:
    kind, encoding = typing.type, typing.encoding
    if kind is None or typing.is_array:
        return NOT_PLAIN
    if bounds := ENCODED_RANGES.get((kind, encoding or "")):
        return PlainForm("count", *bounds, factor=1000 if encoding in _IN_MILLIS else 1)
    if kind in INTEGER_RANGES and encoding in (None, "unsigned"):
        least, greatest = INTEGER_RANGES[kind]
        return PlainForm("integer", 0 if encoding else least, min(greatest, INTEGER_RANGES["BIGINT"][1]))
    if typing.is_fractional:
        return NOT_PLAIN if has_decimal_comma(typing) else _fractional_form(kind, typing)
    if (kind, encoding) == ("BLOB", "base64"):
        return PlainForm("base64")
    return NOT_PLAIN if encoding else PlainForm(_UNENCODED.get(kind, "other"))


def _fractional_form(kind: str, typing: Typing) -> PlainForm:
    precision, scale = decimal_digits(kind) or (0, 0)
    if typing.encoding in STRINGS_STAY:
        return PlainForm(_FRACTIONAL.get(kind, "decimal"), precision=precision, scale=scale)
    is_unscaled = precision and typing.encoding in ("Decimal", "decimal_base64") and typing.size == scale
    return PlainForm("unscaled", precision=precision, scale=scale) if is_unscaled else NOT_PLAIN
