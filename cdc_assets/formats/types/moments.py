"""Dates, times and timestamps: between text and nanoseconds. A function raises Misfit where a value does not fit."""

import re
from datetime import date
from functools import lru_cache

from cdc_assets.formats.types.plain import Misfit

NANOS_PER_SECOND = 10**9
NANOS_PER_DAY = 86_400 * NANOS_PER_SECOND
_EPOCH = date(1970, 1, 1).toordinal()
_INFINITIES = ("infinity", "-infinity")
_CLOCK = r"([01][0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9])(?:\.([0-9]{1,9}))?)?"
_OFFSET = r"Z|[+-](?:[01][0-9]|2[0-3])(?:[0-5][0-9]|(?::[0-5][0-9]){0,2})"
_TIME = re.compile(_CLOCK)
_MOMENT = re.compile(rf"([0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})(?:[T ]{_CLOCK}(?: ?({_OFFSET}))?)?")


def date_text(text: str) -> str:
    if text.lower() in _INFINITIES:
        return text.lower()
    return spell_date(_whole(_read_moment(text, zoned=False), NANOS_PER_DAY) // NANOS_PER_DAY)


def timestamp_text(text: str) -> str:
    if text.lower() in _INFINITIES:
        return text.lower()
    return spell_moment(_whole(_read_moment(text, zoned=False), 1000))


def timestamptz_text(text: str) -> str:
    if text.lower() in _INFINITIES:
        return text.lower()
    return spell_moment(_whole(_read_moment(text, zoned=True), 1000)) + "+00"


def timestamp_ns_text(text: str) -> str:
    if not "1678" <= text[:4] <= "2261":
        raise Misfit
    return spell_moment(_read_moment(text, zoned=False))


def time_text(text: str) -> str:
    if not (found := _TIME.fullmatch(text)):
        raise Misfit
    return spell_clock(_whole(_clock_nanos(*found.groups()), 1000))


def epoch_micros(text: str) -> int:
    """The instant that a finite TIMESTAMPTZ names."""
    nanos = _whole(_read_moment(text, zoned=True), 1000)
    spell_date(nanos // NANOS_PER_DAY)  # the offset may have carried it out of range
    return nanos // 1000


@lru_cache(maxsize=2**15)
def spell_date(days: int) -> str:
    try:
        return date.fromordinal(days + _EPOCH).isoformat()
    except (ValueError, OverflowError):
        raise Misfit from None


def spell_moment(nanos: int) -> str:
    days, clock = divmod(nanos, NANOS_PER_DAY)
    return f"{spell_date(days)} {spell_clock(clock)}"


def spell_clock(nanos: int) -> str:
    """A time of day, or a duration of any sign and length."""
    if nanos < 0:
        return "-" + spell_clock(-nanos)
    seconds, fraction = divmod(nanos, NANOS_PER_SECOND)
    clock = _spell_seconds(seconds)
    return f"{clock}.{fraction:09}".rstrip("0") if fraction else clock


@lru_cache(maxsize=2**17)
def _spell_seconds(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def _read_moment(text: str, zoned: bool) -> int:
    found = _MOMENT.fullmatch(text)
    if not found or bool(found[6]) != zoned:
        raise Misfit
    day, hours, minutes, seconds, fraction, offset = found.groups()
    try:
        nanos = (date.fromisoformat(day).toordinal() - _EPOCH) * NANOS_PER_DAY
    except ValueError:
        raise Misfit from None
    if hours:
        nanos += _clock_nanos(hours, minutes, seconds, fraction)
    return nanos - _offset_nanos(offset) if offset else nanos


def _clock_nanos(hours: str, minutes: str, seconds: str | None, fraction: str | None) -> int:
    whole = int(hours) * 3600 + int(minutes) * 60 + int(seconds or 0)
    return whole * NANOS_PER_SECOND + (int(fraction.ljust(9, "0")) if fraction else 0)


@lru_cache(maxsize=256)
def _offset_nanos(offset: str) -> int:
    digits = offset[1:].replace(":", "").ljust(6, "0")
    nanos = _clock_nanos(digits[:2], digits[2:4], digits[4:], None)
    return -nanos if offset[0] == "-" else nanos


def _whole(nanos: int, unit: int) -> int:
    if nanos % unit:
        raise Misfit
    return nanos
