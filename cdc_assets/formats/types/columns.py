"""Read one column's JSON values into cells: all at once where they are already canonical, and else one by one."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from types import NoneType
from typing import Any, NamedTuple

from cdc_assets.contract.column_types import INTEGER_RANGES, ColumnType, decimal_digits, parse_type
from cdc_assets.formats.types import moments, numbers
from cdc_assets.formats.types.encodings import Decode, decoder
from cdc_assets.formats.types.keys import join_key, without_trailing_zeros
from cdc_assets.formats.types.plain import Fraction, Misfit, plain_text
from cdc_assets.formats.types.publishing import SMALL_INTEGER
from cdc_assets.formats.types.spelling import PLAIN_SPELLING, Spelling

_SMALL = range(-(2**53), 2**53 + 1)
_HEX = re.compile(r"(?:\\x)?([0-9a-fA-F]*)")
_ELEMENT = r'"(?:[^"\\]|\\.)*+"|[^{},"\\]++'
_ELEMENTS = re.compile(_ELEMENT, re.DOTALL)
_POSTGRES_ARRAY = re.compile(rf"\{{(?:(?:{_ELEMENT})(?:,(?:{_ELEMENT}))*+)?\}}", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


class Cells(NamedTuple):
    cells: Sequence[Any]
    """Null where the value is null, unavailable or a misfit."""
    unavailable: Sequence[int] = ()
    misfits: Sequence[int] = ()


class ColumnReader:
    def __init__(self, declared: ColumnType | None, carried: ColumnType | None, spelling: Spelling) -> None:
        column_type = declared or carried
        self.published = column_type.published if column_type else None
        self._spelling = spelling
        self._name = column_type.name if column_type and not column_type.is_array else None
        self._is_fractional = (self._name or "").startswith(("DECIMAL", "NUMERIC", "FLOAT", "DOUBLE"))
        encoded = next((given for given in (carried, declared) if given and given.encoding), None)
        self._is_encoded = encoded is not None
        if encoded:
            decode = decoder(encoded.encoding, encoded.parameter)
        else:
            decode = spelling.implied_decoder(declared, is_described=carried is not None) if declared else plain_text
        if declared and declared.name == "VARCHAR" and not declared.encoding and encoded:
            decode = partial(_or_plain_text, decode)
        self.text: Decode = _text_reader(column_type, decode) if column_type else plain_text
        """The canonical text of a value that is neither null nor unavailable. Raises Misfit."""
        self._canonical_decimal = _canonical_decimal(self._name or "")

    def key_part(self, value: Any) -> str:
        text = self.text(value)
        is_fractional = self._is_fractional or (self.published is None and type(value) is Fraction)
        return without_trailing_zeros(text) if is_fractional else text

    def key_parts(self, values: Sequence[Any], cells: Sequence[Any]) -> Sequence[str | None]:
        """The key part of each of `cells`, which were read from `values`."""
        if set(map(type, cells)) == {int}:
            return list(map(str, cells))
        return [None if cell is None else self.key_part(value) for value, cell in zip(values, cells, strict=True)]

    def read(self, values: Sequence[Any]) -> Cells:
        kinds = set(map(type, values)) - {NoneType}
        unavailable = self._find_unavailable(values, kinds)
        if unavailable:
            values = list(values)
            for row in unavailable:
                values[row] = None
        if not kinds or (len(kinds) == 1 and self._are_canonical(values, *kinds)):
            return Cells(values, unavailable)
        text = self.text
        try:
            return Cells([None if value is None else text(value) for value in values], unavailable)
        except Misfit:
            cells = [None if value is None else _or_none(text, value) for value in values]
            misfits = [row for row, cell in enumerate(cells) if cell is None and values[row] is not None]
            return Cells(cells, unavailable, misfits)

    def _find_unavailable(self, values: Sequence[Any], kinds: set[type]) -> list[int]:
        texts = self._spelling.placeholder_texts
        if not texts or kinds.isdisjoint((str, list, dict)):
            return []
        if kinds != {str}:
            return [row for row, value in enumerate(values) if self._spelling.is_unavailable(value)]
        return [] if texts.isdisjoint(values) else [row for row, value in enumerate(values) if value in texts]

    def _are_canonical(self, values: Sequence[Any], kind: type) -> bool:
        if self._is_encoded:
            return False
        is_untyped = self.published is None
        if kind is int:
            allowed = INTEGER_RANGES.get("BIGINT" if is_untyped else self._name or "")
            return allowed is not None and _all_within(values, allowed)
        if kind is bool:
            return is_untyped or self._name == "BOOLEAN"
        if kind is str and self._canonical_decimal:
            present = [value for value in values if value is not None]
            # An export that spells its decimals in base64 refuses the first of them, as it has a point.
            return all(map(self._canonical_decimal.fullmatch, present)) and all(
                _or_none(self.text, first) for first in present[:1]
            )
        return kind is str and (is_untyped or self._name == "VARCHAR")


def key_text(values: Sequence[str], types: Sequence[str] = ()) -> str:
    """The key that a user means by `values`. With the key columns' published types, `1.50` finds the key `1.5`."""
    parts = list(values)
    for index, (value, published) in enumerate(zip(values, types, strict=False)):
        parts[index] = _or_none(ColumnReader(parse_type(published), None, PLAIN_SPELLING).key_part, value) or value
    return join_key(parts)


def needed_types(values: Sequence[Any]) -> set[str]:
    """The types that the values of an untyped column need."""
    needed = set()
    for kind in set(map(type, values)) - {NoneType}:
        if kind is bool:
            needed.add("BOOLEAN")
        elif kind is int:
            integers = [value for value in values if type(value) is int]
            are_small = _all_within(integers, _SMALL)
            needed |= {SMALL_INTEGER} if are_small else set(map(_integer_need, integers))
        elif kind is Fraction:
            needed |= {_other_number_need(value) for value in values if type(value) is Fraction}
        else:
            needed.add("VARCHAR")
    return needed


def _integer_need(number: int) -> str:
    if number in INTEGER_RANGES["BIGINT"]:
        return SMALL_INTEGER if number in _SMALL else "BIGINT"
    return _other_number_need(number)


def _other_number_need(number: int | Fraction) -> str:
    return "DOUBLE" if numbers.survives_a_double(plain_text(number)) else "VARCHAR"


def _all_within(integers: Sequence[Any], allowed: range) -> bool:
    present = list(filter(None, integers))  # every range holds the zeros that this drops with the nulls
    return not present or (min(present) in allowed and max(present) in allowed)


def _canonical_decimal(name: str) -> re.Pattern[str] | None:
    """Matches most canonical texts of a decimal with digits on both sides of its point."""
    precision, scale = decimal_digits(name) or (0, 0)
    if not 0 < scale < precision:
        return None
    return re.compile(rf"(?:0|-?[1-9][0-9]{{0,{precision - scale - 1}}})\.[0-9]{{{scale}}}")


def _text_reader(column_type: ColumnType, decode: Decode) -> Decode:
    fit = _fitter(column_type.name)

    def read_one(value: Any) -> str:
        return fit(decode(value))

    def read_array(value: Any) -> str:
        return plain_text([None if element is None else read_one(element) for element in _elements(value)])

    return read_array if column_type.is_array else read_one


def _fitter(name: str) -> Callable[[str], str]:
    if name in INTEGER_RANGES:
        return partial(numbers.integer_text, INTEGER_RANGES[name])
    if digits := decimal_digits(name):
        return partial(numbers.decimal_text, *digits)
    return _FITTERS[name]


def _elements(value: Any) -> list[Any]:
    if type(value) is list:
        return value
    if type(value) is not str or not _POSTGRES_ARRAY.fullmatch(value):
        raise Misfit
    return [
        _ESCAPE.sub(r"\1", element[1:-1]) if element[0] == '"' else None if element == "NULL" else element
        for element in _ELEMENTS.findall(value)
    ]


def _blob_text(text: str) -> str:
    found = _HEX.fullmatch(text)
    if not found or len(found[1]) % 2:
        raise Misfit
    return found[1].lower()


def _or_plain_text(decode: Decode, value: Any) -> str:
    try:
        return decode(value)
    except Misfit:
        return plain_text(value)


def _or_none(read: Decode, value: Any) -> str | None:
    try:
        return read(value)
    except Misfit:
        return None


_FITTERS: dict[str, Callable[[str], str]] = {
    "VARCHAR": str,
    "BOOLEAN": numbers.boolean_text,
    "NUMERIC": numbers.numeric_text,
    "DOUBLE": numbers.double_text,
    "FLOAT": numbers.float_text,
    "DATE": moments.date_text,
    "TIME": moments.time_text,
    "TIMESTAMP": moments.timestamp_text,
    "TIMESTAMPTZ": moments.timestamptz_text,
    "TIMESTAMP_NS": moments.timestamp_ns_text,
    "BLOB": _blob_text,
}
