"""Finds the placeholders in many flat images by searching their text, without parsing them."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.vectors import Mask, contents
from cdc_assets.replay.reading.jsontext import compact

_PLAIN = re.compile(r"[A-Za-z0-9_{][ -~]*")
"""It cannot be mistaken for what follows a string, and only a needless escape spells it in another way."""
_NEEDLESS_ESCAPE = re.compile(rb"\\(?:u00[2-7]|/)")


def find_placeholders(
    images: pa.Array, rows: Mask, strings: Collection[str], members: Mapping[bytes, str]
) -> tuple[dict[int, tuple[str, ...]], Mask]:
    """Among these rows: the members that hold a placeholder, by row, and the rows about which that is not certain."""
    if not all(map(_PLAIN.fullmatch, strings)):
        return {}, rows.copy()
    text, starts = contents(images)
    found: dict[int, tuple[str, ...]] = {}
    doubtful = [match.start() for match in _NEEDLESS_ESCAPE.finditer(text)] if strings and b"\\" in text else []
    hits = sorted(hit for string in strings for hit in _hits(text, compact(string)))
    hit_rows = starts.searchsorted(hits, "right") - 1
    for hit, row in zip(np.compress(rows[hit_rows], hits).tolist(), hit_rows[rows[hit_rows]].tolist(), strict=True):
        end = text.rfind(b'"', 0, hit)
        name = members.get(text[text.rfind(b'"', 0, end) + 1 : end])
        if name and text[end:hit] in (b'":', b'": '):
            found[row] = (*found.get(row, ()), name)
        else:
            doubtful.append(hit)
    is_doubtful = np.zeros(len(rows), np.bool_)
    is_doubtful[starts.searchsorted(doubtful, "right") - 1] = True
    return found, is_doubtful & rows


def _hits(text: bytes, literal: bytes) -> list[int]:
    hits, at = [], -1
    while (at := text.find(literal, at + 1)) >= 0:
        hits.append(at)
    return hits
