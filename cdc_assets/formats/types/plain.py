"""JSON values with their digits as spelled: how they are parsed, and their plain text."""

import re
from collections.abc import Callable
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


def record_parser(shape: Any, containers: tuple[str, ...]) -> Callable[[Any], Any]:
    """For a `shape` that allows any JSON kind in the members `containers`, and in their items.

    A fraction there is read as a float, which may overflow. It is of the wrong kind in any case, so null stands in.
    """
    decode = exact_decoder(shape).decode

    def parse(text: Any) -> Any:
        try:
            return decode(text)
        except msgspec.ValidationError:
            members = parse_json(text)
            if type(members) is not dict:
                raise
            members |= {name: _without_fractions(members[name]) for name in containers if name in members}
            return decode(msgspec.json.encode(members))

    return parse


def _without_fractions(value: Any) -> Any:
    if type(value) is list:
        return [None if type(item) is Fraction else item for item in value]
    return None if type(value) is Fraction else value


def check_integers(text: bytes) -> None:
    """Raises msgspec's DecodeError if any member of `text` holds too long an integer."""
    if _EIGHT_DIGITS.search(text[::_SAMPLE_STEP]):
        parse_json(text)


def plain_text(value: Any) -> str:
    return value if type(value) is str else canonical_json(value).decode()
