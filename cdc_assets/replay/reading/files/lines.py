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
        _admit(record, stretch, limits)
    return stretch


def _admit(record: bytes, stretch: Stretch, limits: Limits) -> None:
    if len(record) > limits.record_size:
        stretch.refused.append(digest_of(record[: limits.record_size]))
    elif text := trim(record):
        if is_utf8(text) and not is_past_limits(text, limits.nesting):
            stretch.records.append(text)
        else:
            stretch.refused.append(digest_of(text))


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
    """Only lines that may be blank or past a limit are looked at one by one."""
    lines = io.BytesIO(text).readlines()
    if not text.isascii() and not is_utf8(text):
        return vetted([line[:-1] for line in lines], limits)
    codes = np.frombuffer(text, np.uint8)
    lengths = np.fromiter(map(len, lines), np.int64, len(lines))
    ends = lengths.cumsum()
    folded = codes | 0x20  # `[` and `{` differ in one bit
    openers = np.flatnonzero(np.equal(folded, ord("{"), out=folded.view(np.bool_)))
    is_plain = (codes[ends - lengths] == ord("{")) & (lengths <= min(limits.record_size, LONGEST_INTEGER))
    is_plain &= np.diff(np.searchsorted(openers, ends), prepend=0) <= limits.nesting
    if is_plain.all():
        return Stretch(lines)
    stretch = Stretch()
    for line, needs_no_look in zip(lines, is_plain.tolist(), strict=True):
        if needs_no_look:
            stretch.records.append(line)
        else:
            _admit(line[:-1], stretch, limits)
    return stretch
