"""Turns a text file into UTF-8 with line feeds, and tells from its head how it is split."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal

import msgspec

from cdc_assets.replay.reading.files.lines import WHITE_SPACE, trim
from cdc_assets.replay.reading.files.stream import end_of_object
from cdc_assets.replay.reading.jsontext import checked

_HEAD_SIZE = 2**20
_LINES_TRIED = 20
_COMMENT = re.compile(rb"[ \t\r\n]*+(/\*.*?\*/)", re.DOTALL)
_LEADING_NULLS = re.compile(rb"(?:[ \t\r\n]|null)*+")
_OPENS_A_STREAM = re.compile(rb'\{[ \t\r]*+(?:\n|\Z)|\[[ \t\r\n]*+(?:[{\]"]|null|\Z)')
_LINE = re.compile(rb"[^\n]+")


def take(blocks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The first `size` bytes, and the blocks after them."""
    taken = b""
    while len(taken) < size and (block := next(blocks, None)) is not None:
        taken += block
    return taken[:size], chain([taken[size:]], blocks)


def as_text(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The head, and the blocks after it."""
    start, blocks = take(blocks, 1024)
    blocks = chain([start], blocks)
    if byte_order := _utf16_order(start):
        blocks = _from_utf16(blocks, byte_order)
    mark, blocks = take(blocks, 3)
    head, blocks = take(blocks if mark == codecs.BOM_UTF8 else chain([mark], blocks), _HEAD_SIZE)
    if b"\n" not in head and b"\r" in head[:-1]:
        head, blocks = head.replace(b"\r", b"\n"), (block.replace(b"\r", b"\n") for block in blocks)
    if comment := _COMMENT.match(head):
        head = head[: comment.start(1)] + b"\n" * comment[1].count(b"\n") + head[comment.end() :]
    return head, blocks


def _utf16_order(start: bytes) -> str | None:
    if b"\0" in start and start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "le" if start.startswith(codecs.BOM_UTF16_LE) else "be"
    zeros = tuple(index for index, byte in enumerate(start[:4]) if not byte) if len(start) >= 4 else ()
    return "le" if zeros == (1, 3) else "be" if zeros == (0, 2) else None


def _from_utf16(blocks: Iterator[bytes], byte_order: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(f"utf-16-{byte_order}")("surrogatepass")
    for block in blocks:
        yield decoder.decode(block).encode(errors="surrogatepass")
    if decoder.getstate()[0]:
        yield b"\xff"


def container_of(head: bytes, reads_csv: bool) -> Literal["lines", "stream", "csv"]:
    if _has_a_record_on_one_line(head):
        return "lines"
    start = _LEADING_NULLS.match(head)
    first = head[start.end() if start else 0 :]
    if _OPENS_A_STREAM.match(first) or (first.startswith(b"{") and _is_object(first[: end_of_object(first, 0)])):
        return "stream"
    return "csv" if reads_csv and not head.lstrip(WHITE_SPACE).startswith(b"{") else "lines"


def _has_a_record_on_one_line(head: bytes) -> bool:
    trimmed = (trim(line[0]) for line in _LINE.finditer(head))
    lines = [b"", *islice((line for line in trimmed if line not in (b"", b"null")), _LINES_TRIED + 1), b""]
    return any(
        not before.endswith(b"},") and not after.startswith((b"]", b"}", b",")) and _is_object(line)
        for before, line, after in islice(zip(lines, lines[1:], lines[2:], strict=False), _LINES_TRIED)
    )


def _is_object(text: bytes) -> bool:
    try:
        return text.startswith(b"{") and bool(checked(text))
    except (msgspec.DecodeError, RecursionError):
        return False
