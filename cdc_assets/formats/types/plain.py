"""JSON values with their digits as spelled: how they are parsed, and their plain text."""

import re
from typing import Any

import msgspec

Fraction = msgspec.Raw
"""A JSON number with a point or an exponent. It never passes through a float."""

NUMERAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,4})?")
LONGEST_INTEGER = 4300
"""In characters. The decoder refuses a longer one, but only in a member that it reads."""
_SAMPLE_STEP = LONGEST_INTEGER // 8
_EIGHT_DIGITS = re.compile(rb"[0-9]{8}")


class Misfit(ValueError):
    """A value cannot be decoded, or its type does not hold it exactly."""


def exact_decoder(shape: Any = Any) -> msgspec.json.Decoder[Any]:
    """A decoder that leaves each untyped fraction as a `Fraction`."""
    return msgspec.json.Decoder(shape, float_hook=Fraction)


parse_json = exact_decoder().decode
canonical_json = msgspec.json.Encoder(order="sorted").encode


def check_integers(text: bytes) -> None:
    """Raises msgspec's DecodeError if any member of `text` holds too long an integer."""
    if _EIGHT_DIGITS.search(text[::_SAMPLE_STEP]):
        parse_json(text)


def plain_text(value: Any) -> str:
    return value if type(value) is str else canonical_json(value).decode()
