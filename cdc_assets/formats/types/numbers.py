"""From a text to the canonical text of a number. Each function raises Misfit where its type does not hold the value."""

import math
import re
import struct
from decimal import Decimal

from cdc_assets.formats.types.plain import NUMERAL, Misfit

_NON_FINITE = {"nan": "NaN"} | {
    sign + word: sign.strip("+") + "Infinity" for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_BOOLEANS = dict.fromkeys(("true", "t", "1"), "true") | dict.fromkeys(("false", "f", "0"), "false")
_PLAIN_NUMERAL = re.compile(r"(?:0|-?[1-9][0-9]*)(?:\.[0-9]+)?")
_FLOAT32 = struct.Struct("<f")
_MOST_INTEGER_DIGITS = 20


def boolean_text(text: str) -> str:
    if (canonical := _BOOLEANS.get(text.lower())) is None:
        raise Misfit
    return canonical


def integer_text(allowed: range, text: str) -> str:
    digits = decimal_text(_MOST_INTEGER_DIGITS, 0, text)
    if int(digits) not in allowed:
        raise Misfit
    return digits


def decimal_text(precision: int, scale: int, text: str) -> str:
    whole, _, fraction = _without_exponent(text).partition(".")
    fraction = fraction.rstrip("0")
    if len(fraction) > scale or len(whole.lstrip("-0")) > precision - scale:
        raise Misfit
    return f"{whole}.{fraction.ljust(scale, '0')}" if scale else whole


def numeric_text(text: str) -> str:
    return _NON_FINITE.get(text.lower()) or _without_exponent(text)


def double_text(text: str) -> str:
    return _NON_FINITE.get(text.lower()) or repr(_finite_double(text))


def float_text(text: str) -> str:
    try:
        return _NON_FINITE.get(text.lower()) or repr(_FLOAT32.unpack(_FLOAT32.pack(_finite_double(text)))[0])
    except OverflowError:
        raise Misfit from None


def scaled_text(unscaled: int, scale: int) -> str:
    """`unscaled` times ten to the minus `scale`."""
    digits = str(Decimal(abs(unscaled)))  # str() of an int stops at 4,300 digits
    sign = "-" if unscaled < 0 else ""
    if scale <= 0:
        return sign + digits + "0" * -scale if unscaled else "0"
    digits = digits.zfill(scale + 1)
    return f"{sign}{digits[:-scale]}.{digits[-scale:]}"


def survives_a_double(text: str) -> bool:
    if not NUMERAL.fullmatch(text):
        return False
    shortest = repr(float(text))
    return shortest == text or Decimal(shortest) == Decimal(text)


def _finite_double(text: str) -> float:
    if not NUMERAL.fullmatch(text) or math.isinf(number := float(text)):
        raise Misfit
    return number


def _without_exponent(text: str) -> str:
    if _PLAIN_NUMERAL.fullmatch(text):
        return text
    if not NUMERAL.fullmatch(text):
        raise Misfit
    number = Decimal(text)
    return format(number or number.copy_abs(), "f")
