"""Patterns over the valid JSON of one value. What matches fits its column; the rest must be cast to know."""

from collections.abc import Collection

from cdc_assets.replay.reading.values.casts import INTEGER_RANGES, decimal_digits
from cdc_assets.replay.reading.values.shortcuts import ENCODED_RANGES, STRINGS_STAY, base64_pattern, has_decimal_comma
from cdc_assets.replay.reading.values.typenames import Typing
from cdc_assets.replay.reading.values.widening import SMALL_INTEGER

ANY_TEXT = r'"(?:[^"\\]|\\.)*"'
NO_TEXT = r"[-0-9tf][-+.0-9a-zE]*"
"""A number or a boolean."""

_TRUTH = "true|false"
_MODEST_NUMBER = r"-?[0-9]{1,20}(?:\.[0-9]+)?(?:[eE]-?[0-9])?"
_DAY = "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DATE = f"[12][0-9]{{3}}-{_DAY}"
_CLOCK = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?"
ISO_PATTERNS = {
    "DATE": _DATE,
    "TIMESTAMP": f"{_DATE}[T ]{_CLOCK}",
    "TIMESTAMPTZ": f"{_DATE}[T ]{_CLOCK}(?:Z|[+-][01][0-9](?::[03]0)?)",
}
"""Of a string, without its quotes."""
_UNENCODED = {
    "BOOLEAN": _TRUTH,
    "DOUBLE": _MODEST_NUMBER,
    "FLOAT": _MODEST_NUMBER,
    "TIME": f'"{_CLOCK}"',
    **{kind: f'"{pattern}"' for kind, pattern in ISO_PATTERNS.items()},
}
_BASE64 = '"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"'
_BY_NEED = {"BOOLEAN": _TRUTH, SMALL_INTEGER: "-?[0-9]{1,15}", "DOUBLE": r"-?[0-9]{1,9}\.[0-9]{1,6}"}
_BOUNDING_DIGITS = 3


def takes_any_text(typing: Typing, needs: Collection[str]) -> bool:
    """`needs` are the types that an untyped column is known to need. No value that matches needs a further one."""
    if typing.type is None:
        return "VARCHAR" in needs
    return typing.type == "VARCHAR" and not typing.is_array and (typing.holds_anything or not typing.encoding)


def value_patterns(typing: Typing, needs: Collection[str]) -> list[str]:
    """For a column that does not take any text."""
    kind, encoding = typing.type, typing.encoding
    if kind is None:
        return [pattern for need, pattern in _BY_NEED.items() if need in needs]
    if typing.is_array or has_decimal_comma(typing):
        return []
    if bounds := ENCODED_RANGES.get((kind, encoding or "")):
        return [_integer(*bounds)]
    if encoding in STRINGS_STAY and (number := fixed_point(kind)):
        return [number, f'"{number}"']
    if encoded := base64_pattern(typing):
        return [f'"{encoded}"']
    if encoding is not None:
        return [_BASE64] if (kind, encoding) == ("BLOB", "base64") else []
    if kind in INTEGER_RANGES:
        return [number := _integer(*INTEGER_RANGES[kind]), f'"{number}"']
    return [_UNENCODED[kind]] if kind in _UNENCODED else []


def key_patterns(typing: Typing, needs: Collection[str]) -> list[str]:
    """Like `value_patterns`, and without its quotes the value is its own key text."""
    if typing.type is None:
        return ["0|-?[1-9][0-9]{0,14}"] if SMALL_INTEGER in needs else []
    if typing.type not in INTEGER_RANGES or typing.encoding or typing.is_array:
        return []
    return [number := _integer(*INTEGER_RANGES[typing.type]), f'"{number}"']


def fixed_point(kind: str) -> str | None:
    if not (digits := (100, 50) if kind == "NUMERIC" else decimal_digits(kind)):
        return None
    precision, scale = digits
    whole = f"[0-9]{{1,{precision - scale}}}" if precision > scale else "0"
    return f"-?{whole}" + (rf"(?:\.[0-9]{{1,{scale}}})?" if scale else "")


def _integer(least: int, greatest: int) -> str:
    """Nearly all between the two, without a leading zero or a negative zero."""
    return f"(?:0|{_up_to(greatest)}" + (f"|-(?:{_up_to(-least)}))" if least else ")")


def _up_to(bound: int) -> str:
    digits = str(bound)
    ways = [f"[1-9][0-9]{{0,{len(digits) - 2}}}"]
    for place, digit in enumerate(map(int, digits[:_BOUNDING_DIGITS])):
        if digit > (lowest := 0 if place else 1):
            ways.append(f"{digits[:place]}[{lowest}-{digit - 1}][0-9]{{{len(digits) - place - 1}}}")
    return "|".join(ways)
