"""Positions as bytes that compare as the source's do: the log, the items, the spelling, and an end mark."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.vectors import contents, excerpts, only, sizes
from cdc_assets.replay.records import Position

Item = int | str | bytes
"""A number, text without control characters, or ABOVE_ALL."""

ABOVE_ALL = b"\xf8"

# UTF-8 has neither byte, and both are above the first byte of any item.
_SPELLING, _END = b"\xfe", b"\xff"
_TEXT = b"\xf0"
_NUMBER_LIMIT = 10**40
_PG_LSN = re.compile(r"([0-9a-fA-F]{1,8})/([0-9a-fA-F]{1,8})")


class Logs:
    """Tells which of the export's logs a time falls in."""

    def __init__(self, starts: Sequence[datetime]) -> None:
        epoch = datetime(1970, 1, 1, tzinfo=UTC)
        self.starts = [(start - epoch) // timedelta(microseconds=1) for start in starts]

    def at(self, time: int | None) -> int:
        return 0 if time is None else bisect_right(self.starts, time)


def number(value: Any) -> int | None:
    """An integer from 0 to below 10**40, which may be spelled as a string."""
    if type(value) is int:
        return value if 0 <= value < _NUMBER_LIMIT else None
    if type(value) is str and value.isdigit() and value.isascii() and len(value) <= 40:
        return int(value)
    return None


def pg_lsn(text: Any) -> int | None:
    halves = _PG_LSN.fullmatch(text) if type(text) is str else None
    return int(halves[1], 16) << 32 | int(halves[2], 16) if halves else None


def lone_number(log: int, value: int) -> Position:
    """A position of one number, which is its own spelling."""
    digits = b"%d" % value
    return b"%c%c%b\xff" % (log, len(digits), digits)


def pg_spelling(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


def spelled(log: int, items: Sequence[Item], spelling: str, below_longer: bool = False) -> Position:
    """It stands above the longer positions that start with its items, unless `below_longer`."""
    return b"".join([bytes([log]), *map(_item, items), b"\0" * below_longer, _SPELLING, spelling.encode(), _END])


def _item(item: Item) -> bytes:
    if isinstance(item, int):
        digits = b"%d" % item
        return bytes([len(digits)]) + digits
    return _TEXT + item.encode() + b"\0" if isinstance(item, str) else item


def spell(position: Position) -> str:
    return position[max(position.rfind(_SPELLING, 1), 1) + 1 : -1].decode()


def spell_all(positions: pa.Array) -> pa.Array:
    """Null for null, and for START."""
    text, starts = contents(positions)
    ends = starts + sizes(positions)
    marks = np.flatnonzero(np.frombuffer(text, np.uint8) == _SPELLING[0])
    last_mark = np.append(-1, marks)[marks.searchsorted(ends)]
    stops = np.maximum(ends - 1, starts)
    spellings = excerpts(text, np.minimum(np.maximum(last_mark, starts + 1) + 1, stops), stops)
    return only(spellings.cast(pa.string()), ends > starts)


def split_log(text: str, log: int) -> tuple[str, int]:
    """Take a user's `@2` off a position. Without one it stays in the given log."""
    found = re.fullmatch(r"(.+)@([1-9][0-9]?)", text)
    return (found[1], int(found[2]) - 1) if found else (text, log)
