"""Splits text into lines, and vets text records against the limits."""

import codecs
import io
from collections.abc import Iterable, Iterator

import numpy as np

from cdc_assets.contract.export_rules import Limits
from cdc_assets.replay.reading.files.stretch import Stretch, digest_of
from cdc_assets.replay.reading.jsontext import LONGEST_INTEGER, is_past_limits

WHITE_SPACE = b" \t\r\n"


def trim(record: bytes) -> bytes:
    return record.removeprefix(codecs.BOM_UTF8).strip(WHITE_SPACE)


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def vetted(records: Iterable[bytes], limits: Limits) -> Stretch:
    """From untrimmed records without their line feeds."""
    stretch = Stretch()
    for record in records:
        if len(record) > limits.record_size:
            stretch.refused.append(digest_of(record[: limits.record_size]))
        elif text := trim(record):
            if is_utf8(text) and not is_past_limits(text, limits.nesting):
                stretch.records.append(text)
            else:
                stretch.refused.append(digest_of(text))
    return stretch


def split_lines(blocks: Iterable[bytes], limits: Limits) -> Iterator[Stretch]:
    unfinished = bytearray()
    for block in blocks:
        end = block.rfind(b"\n") + 1
        if end:
            yield _whole_lines(b"".join((unfinished, memoryview(block)[:end])), limits)
            unfinished.clear()
        if len(unfinished) <= limits.record_size:  # the rest of a longer line changes nothing
            unfinished += block[end:]
    yield vetted([bytes(unfinished)], limits)


def _whole_lines(text: bytes, limits: Limits) -> Stretch:
    lines = io.BytesIO(text).readlines()
    lengths = np.fromiter(map(len, lines), np.int64, len(lines))
    is_clean = text.isascii() or (codecs.BOM_UTF8 not in text and is_utf8(text))
    if (
        not is_clean
        or lengths.max() > min(limits.record_size, LONGEST_INTEGER)
        or _may_nest_deeper(text, lengths, limits.nesting)
    ):
        return vetted([line[:-1] for line in lines], limits)
    return Stretch([trimmed for line in lines if (trimmed := line.strip(WHITE_SPACE))])


def _may_nest_deeper(text: bytes, lengths: np.ndarray, limit: int) -> bool:
    """Whether any line has more opening brackets than the limit. `[` and `{` differ in one bit."""
    openers = np.flatnonzero(np.frombuffer(text, np.uint8) | 0x20 == ord("{"))
    return bool(np.diff(np.searchsorted(openers, lengths.cumsum()), prepend=0).max() > limit)
