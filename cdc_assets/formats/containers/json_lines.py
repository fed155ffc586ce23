"""Split JSON lines. Whole chunks are checked at once, and only an unusual line is looked at by itself."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from cdc_assets.contract.export_rules import Limits
from cdc_assets.formats.containers.records import Records, checked, is_utf8

_LINE_FEED, _CARRIAGE_RETURN, _SPACE, _OPENING = b"\n\r {"
_BRACKET_TO_BRACE = ord("{") - ord("[")


def split_lines(chunks: Iterable[bytes], limits: Limits) -> Iterator[Records]:
    first_line = 1
    for block in _whole_lines(chunks, limits.record_size):
        records, line_count = _split_block(block, first_line, limits)
        first_line += line_count
        if records.items:
            yield records


def _whole_lines(chunks: Iterable[bytes], longest: int) -> Iterator[bytes]:
    """Blocks that end with a line feed. Of a line past the limit, only enough is kept to show that it is."""
    pending: list[bytes | memoryview] = []
    size = 0
    for chunk in chunks:
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join([*pending, memoryview(chunk)[:end]])
            pending, size = [], 0
        if size <= longest:
            pending.append(chunk[end:])
            size += len(chunk) - end
    if size:
        yield b"".join([*pending, b"\n"])


def _split_block(block: bytes, first_line: int, limits: Limits) -> tuple[Records, int]:
    data = np.frombuffer(block, np.uint8)
    feeds = np.flatnonzero(data == _LINE_FEED)
    starts = np.concatenate(([0], feeds[:-1] + 1))
    ends = feeds - (data[feeds - 1] == _CARRIAGE_RETURN)
    items: list[Any] = (block.replace(b"\r\n", b"\n") if (ends < feeds).any() else block).split(b"\n")
    items.pop()

    openings = np.searchsorted(np.flatnonzero(data | _BRACKET_TO_BRACE == _OPENING), feeds)
    unusual = np.diff(openings, prepend=0) > limits.nesting
    unusual |= (data[starts].view(np.int8) <= _SPACE) | (data[ends - 1] <= _SPACE)  # as int8, a BOM is negative
    unusual |= feeds - starts > limits.record_size
    has_blank = False
    for index in np.flatnonzero(unusual).tolist() if is_utf8(block) else range(len(items)):
        items[index] = checked(block[starts[index] : feeds[index]], limits)
        has_blank |= not items[index]

    if not has_blank:
        return Records(range(first_line, first_line + len(items)), items, len(block)), len(items)
    lines = [line for line, item in enumerate(items, first_line) if item]
    return Records(lines, [item for item in items if item], len(block)), len(items)
