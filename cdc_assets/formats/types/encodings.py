"""Encodings: from a JSON value to the text that it stands for. A decoder raises Misfit if the value is malformed."""

import base64
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from cdc_assets.formats.types import moments
from cdc_assets.formats.types.numbers import scaled_text
from cdc_assets.formats.types.plain import Misfit, plain_text

Decode = Callable[[Any], str]

MAX_SCALE = 20_000

# Encodings that a schema or a setting can give, but a declaration cannot.
BYTES = "Bytes"
URL_SAFE_BYTES = "UrlSafeBytes"
DECIMAL = "Decimal"
UNSIGNED = "Unsigned"
UNLESS_BASE64 = "UnlessBase64"
FAILING = "Failing"

_INFINITE_DAYS = {-2147472692: "infinity", -2147472691: "-infinity"}
_INFINITE_TICKS = {9223372036825200000: "infinity", -9223372036832400000: "-infinity"}
_FROM_URL_SAFE = str.maketrans("-_+/", "+/!!")


class Encoding(NamedTuple):
    name: str | None = None
    parameter: int | None = None


def decoder(encoding: str | None, parameter: int | None = None, otherwise: Decode = plain_text) -> Decode:
    """`otherwise` reads the values that are not of the JSON kind which the encoding reads."""
    if encoding is None:
        return otherwise
    kind, read = _ENCODINGS[encoding]
    if encoding in (DECIMAL, "Bits"):
        read = partial(read, parameter)
    return lambda value: read(value) if type(value) is kind else otherwise(value)


def _from_base64(text: str) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        raise Misfit from None
    if len(text) != (len(data) + 2) // 3 * 4:  # some Pythons pass surplus padding
        raise Misfit
    return data


def _unscaled(scale: int, text: str) -> str:
    if not text:
        raise Misfit
    return scaled_text(int.from_bytes(_from_base64(text), signed=True), scale)


def _variable_scale(value: dict[str, Any]) -> str:
    scale, unscaled = value.get("scale"), value.get("value")
    if type(scale) is not int or abs(scale) > MAX_SCALE or type(unscaled) is not str:
        raise Misfit
    return _unscaled(scale, unscaled)


def _bits(length: int | None, text: str) -> str:
    digits = format(int.from_bytes(_from_base64(text), "little"), "b")
    if length and len(digits) > length:
        raise Misfit
    return digits.zfill(length or 0)


def _timestamp(nanos_per_tick: int, ticks: int) -> str:
    return _INFINITE_TICKS.get(ticks) or moments.spell_moment(ticks * nanos_per_tick)


def _unless_base64(text: str) -> str:
    if "." not in text:
        try:
            _from_base64(text)
        except Misfit:
            return text
        raise Misfit
    return text


def _fail(_: str) -> str:
    raise Misfit


_ENCODINGS: dict[str, tuple[type, Callable[..., str]]] = {
    "Date": (int, lambda days: _INFINITE_DAYS.get(days) or moments.spell_date(days)),
    "Timestamp": (int, partial(_timestamp, 10**6)),
    "MicroTimestamp": (int, partial(_timestamp, 10**3)),
    "NanoTimestamp": (int, moments.spell_moment),
    "Time": (int, lambda millis: moments.spell_clock(millis * 10**6)),
    "MicroTime": (int, lambda micros: moments.spell_clock(micros * 10**3)),
    "NanoTime": (int, moments.spell_clock),
    **dict.fromkeys(("IsoDate", "IsoTime", "IsoTimestamp"), (str, lambda text: text.removesuffix("Z"))),
    "VariableScaleDecimal": (dict, _variable_scale),
    "Bits": (str, _bits),
    DECIMAL: (str, _unscaled),
    BYTES: (str, lambda text: _from_base64(text).hex()),
    URL_SAFE_BYTES: (str, lambda text: _from_base64(text.translate(_FROM_URL_SAFE)).hex()),
    UNSIGNED: (int, lambda number: str(number + 2**64 if number < 0 else number)),
    UNLESS_BASE64: (str, _unless_base64),
    FAILING: (str, _fail),
}
