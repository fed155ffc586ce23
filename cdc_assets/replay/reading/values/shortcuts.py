"""Quick tests over many values of one column, none of them null. True is certain; False means "cast each to know"."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Raw

from cdc_assets.replay.reading.values import moments
from cdc_assets.replay.reading.values.casts import INTEGER_RANGES, decimal_digits
from cdc_assets.replay.reading.values.typenames import Typing

Test = Callable[[Sequence[Any], set[type]], bool]

STRINGS_STAY = (None, "VariableScaleDecimal")
_DAYS = moments.FIRST_DAY, moments.LAST_DAY
ENCODED_RANGES = {
    ("DATE", "Date"): _DAYS,
    ("TIMESTAMP", "Timestamp"): (_DAYS[0] * 86_400_000, _DAYS[1] * 86_400_000),
    ("TIMESTAMP", "MicroTimestamp"): (_DAYS[0] * 86_400_000_000, _DAYS[1] * 86_400_000_000),
    ("TIME", "Time"): (0, 86_399_999),
    ("TIME", "MicroTime"): (0, 86_399_999_999),
}
_LOCAL_TIME = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?"


def canonical_test(typing: Typing) -> Test:
    """Whether the values are their own canonical forms."""
    if typing.is_array or has_decimal_comma(typing):
        return _never
    if typing.type is None:
        return lambda _, kinds: kinds <= {str, int, bool}
    if typing.type == "BOOLEAN":
        return lambda _, kinds: kinds == {bool}
    if typing.type in INTEGER_RANGES and typing.encoding is None:
        return partial(_within, *INTEGER_RANGES[typing.type])
    if typing.encoding not in STRINGS_STAY:
        return _never
    if typing.type == "VARCHAR":
        return lambda _, kinds: kinds == {str}
    if digits := decimal_digits(typing.type):
        precision, scale = digits
        whole = f"0|[1-9][0-9]{{0,{precision - scale - 1}}}" if precision > scale else "0"
        return _all_match(rf"(?:-(?=[0.]*[1-9]))?(?:{whole})" + (rf"\.[0-9]{{{scale}}}" if scale else ""))
    return _never


def fit_test(typing: Typing) -> Test:
    """Whether the values fit."""
    if typing.is_array or typing.type is None:
        return _never
    if bounds := ENCODED_RANGES.get((typing.type, typing.encoding or "")):
        return partial(_within, *bounds)
    if encoded := _base64_pattern(typing):
        return _all_match(encoded)
    if typing.encoding is not None:
        return _never
    if typing.type == "VARCHAR":
        return lambda _, __: True
    if typing.type in INTEGER_RANGES:
        return _all_match(f"[0-9]{{1,{len(str(INTEGER_RANGES[typing.type][1])) - 1}}}")
    if typing.type in ("DOUBLE", "FLOAT"):
        return _modest_numbers
    if typing.type in ("TIMESTAMP", "TIMESTAMPTZ"):
        zone = "(?:Z|[+-][01][0-9](?::[03]0)?)" if typing.type == "TIMESTAMPTZ" else ""
        return partial(_real_times, _all_match(_LOCAL_TIME + zone))
    return _never


def _base64_pattern(typing: Typing) -> str | None:
    """For a decimal that comes as its unscaled bytes: so few of them that it fits."""
    precision, scale = decimal_digits(typing.type or "") or (0, 0)
    if precision <= 2 or typing.encoding not in ("Decimal", "decimal_base64") or typing.size != scale:
        return None
    return _base64_of_at_most(((10**precision).bit_length() - 1) // 8)


def has_decimal_comma(typing: Typing) -> bool:
    return typing.respelling is not None and typing.respelling[0] == ","


def _never(values: Sequence[Any], kinds: set[type]) -> bool:
    return False


def _within(least: int, greatest: int, values: Sequence[Any], kinds: set[type]) -> bool:
    return kinds == {int} and least <= min(values) and max(values) <= greatest


def _all_match(pattern: str) -> Test:
    every_line = re.compile(f"(?:{pattern}\n)*+")

    def test(values: Sequence[Any], kinds: set[type]) -> bool:
        if kinds != {str}:
            return False
        lines = "\n".join(values) + "\n"
        return lines.count("\n") == len(values) and every_line.fullmatch(lines) is not None

    return test


def _base64_of_at_most(byte_count: int) -> str:
    letter = "[A-Za-z0-9+/]"
    lengths = range(1, byte_count + 1)
    return "(?:" + "|".join(f"{letter}{{{(4 * n + 2) // 3}}}{'=' * (-n % 3)}" for n in lengths) + ")"


_NUMBERS_WITHOUT_OVERFLOW = re.compile(rb"(?:-?[0-9]{1,20}(?:\.[0-9]+)?(?:[eE]-?[0-9])? )*+")


def _modest_numbers(values: Sequence[Any], kinds: set[type]) -> bool:
    return kinds == {Raw} and _NUMBERS_WITHOUT_OVERFLOW.fullmatch(b" ".join(values) + b" ") is not None


def _real_times(well_formed: Test, values: Sequence[Any], kinds: set[type]) -> bool:
    try:
        return well_formed(values, kinds) and all(map(datetime.fromisoformat, values))
    except ValueError:
        return False
