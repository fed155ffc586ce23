"""Finds the placeholders in many flat images by searching their text, without parsing them."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.replay.columnar.vectors import ABSENT, Ints, Mask, contents, excerpts, flags, mapped
from cdc_assets.replay.forms import UNAVAILABLE
from cdc_assets.replay.reading.jsontext import compact

_PLAIN = re.compile(r"[A-Za-z0-9_{][ -~]*")
"""It cannot be mistaken for what follows a string, and only a needless escape spells it in another way."""
_NEEDLESS_ESCAPE = re.compile(rb"\\(?:u00[2-7]|/)")


def find_placeholders(
    images: pa.Array, rows: Mask, strings: Collection[str], members: Sequence[str]
) -> tuple[pa.Array, Mask]:
    """Among these rows: the unavailable columns, and whether those are in doubt. No member's name has an escape."""
    if not (strings and all(map(_PLAIN.fullmatch, strings))):
        return pa.nulls(len(rows), UNAVAILABLE.type), rows & bool(strings)
    text, starts = contents(images)
    hits = np.sort(np.array([hit for string in strings for hit in _find_all(text, compact(string))], np.int64))
    hits = hits[rows[starts.searchsorted(hits, "right") - 1]]
    holders = _holders(text, hits, members)
    escapes = [match.start() for match in _NEEDLESS_ESCAPE.finditer(text)] if b"\\" in text else []
    is_doubtful = np.zeros(len(rows), np.bool_)
    is_doubtful[starts.searchsorted([*escapes, *hits[holders == ABSENT].tolist()], "right") - 1] = True

    hits, holders = hits[holders != ABSENT], holders[holders != ABSENT]
    codes = holders.astype(np.uint8).tobytes()
    bounds = np.append(hits.searchsorted(starts), len(hits))
    by_row = excerpts(codes, bounds[:-1], bounds[1:])
    return mapped(by_row, lambda codes: tuple(members[code] for code in codes), UNAVAILABLE.pack), is_doubtful & rows


def _find_all(text: bytes, literal: bytes) -> list[int]:
    hits, at = [], -1
    while (at := text.find(literal, at + 1)) >= 0:
        hits.append(at)
    return hits


def _holders(text: bytes, hits: Ints, members: Sequence[str]) -> Ints:
    """The index of the member whose value starts at each hit, or ABSENT if none does."""
    labels = {b'"%b":%b' % (name.encode(), gap): index for gap in (b"", b" ") for index, name in enumerate(members)}
    starts = np.maximum(hits - max(map(len, labels)), np.append(0, hits[:-1]))
    before, holders = excerpts(text, starts, hits), np.full(len(hits), ABSENT)
    for label, index in labels.items():
        if (holders != ABSENT).all():
            break
        holders[flags(pc.ends_with(before, label))] = index
    return holders
