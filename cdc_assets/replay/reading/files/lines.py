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
    admitted: list[bytes] = []
    refused: list[str] = []
    for record in records:
        _admit(record, admitted, refused, limits)
    return Stretch(admitted, refused)


def _admit(record: bytes, admitted: list[bytes], refused: list[str], limits: Limits) -> None:
    if len(record) > limits.record_size:
        refused.append(digest_of(record[: limits.record_size]))
    elif text := trim(record):
        if is_utf8(text) and not is_past_limits(text, limits.nesting):
            admitted.append(text)
        else:
            refused.append(digest_of(text))


def split_lines(blocks: Iterable[bytes], limits: Limits) -> Iterator[Stretch]:
    unfinished = bytearray()
    for block in blocks:
        end = block.rfind(b"\n") + 1
        if end:
            yield Stretch(lines=b"".join((unfinished, memoryview(block)[:end])))
            unfinished.clear()
        if len(unfinished) <= limits.record_size:  # the rest of a longer line changes nothing
            unfinished += block[end:]
    yield vetted([bytes(unfinished)], limits)


def with_lines_split(stretch: Stretch, limits: Limits) -> Stretch:
    """Only lines that may be blank or past a limit are looked at one by one."""
    if not (text := stretch.lines):
        return stretch
    if not text.isascii() and not is_utf8(text):
        return vetted(text.split(b"\n")[:-1], limits)
    codes = np.frombuffer(text, np.uint8)
    is_found = codes == ord("\n")
    bounds = np.append(0, np.flatnonzero(is_found) + 1)
    np.equal(np.bitwise_or(codes, 0x20, out=is_found.view(np.uint8)), ord("{"), out=is_found)  # `[` differs in one bit
    is_plain = (codes[bounds[:-1]] == ord("{")) & (np.diff(bounds) <= min(limits.record_size, LONGEST_INTEGER))
    is_plain &= np.diff(np.flatnonzero(is_found).searchsorted(bounds)) <= limits.nesting
    if is_plain.all():
        return Stretch(io.BytesIO(text).readlines())
    admitted: list[bytes] = []
    refused: list[str] = []
    for line, needs_no_look in zip(io.BytesIO(text), is_plain.tolist(), strict=True):
        if needs_no_look:
            admitted.append(line)
        else:
            _admit(line[:-1], admitted, refused, limits)
    return Stretch(admitted, refused)
