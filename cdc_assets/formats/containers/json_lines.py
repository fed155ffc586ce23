"""Split JSON lines. Whole chunks are checked at once, and only an unusual line is looked at by itself."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from cdc_assets.contract.export_rules import Limits
from cdc_assets.formats.arrays import cut_at, joined_bytes, take
from cdc_assets.formats.containers.records import CHUNK_BYTES, Records, checked, is_utf8

_LINE_FEED, _CARRIAGE_RETURN, _SPACE, _OPENING = b"\n\r {"
_BRACKET_TO_BRACE = ord("{") - ord("[")
_SIEVED_BYTES = range(2**18, 2**30)
_SIEVE_BLOCK_BYTES = 12 * 2**20
_LINE_BYTES = 100  # about what the arrays and objects for a line take, however short it is
_SEARCH_BYTES = 2**18


class Lines:
    """A block that ends with a line feed, and where its lines are."""

    def __init__(self, block: bytes) -> None:
        self.block = block
        self.feeds = find_all(block, lambda data: data == _LINE_FEED)
        self.starts = np.concatenate(([0], self.feeds[:-1] + 1))
        self.ends = self.feeds - (np.frombuffer(block, np.uint8)[self.feeds - 1] == _CARRIAGE_RETURN)

    def __len__(self) -> int:
        return len(self.feeds)

    def chunks(self, indices: Any) -> Iterator[tuple[Any, "Lines"]]:
        """Some of the lines, a few at a time, with their indices."""
        whole = cut_at(self.block, np.append(self.starts, len(self.block)))
        chunk_numbers = np.cumsum(np.maximum(self.feeds - self.starts, _LINE_BYTES)[indices]) // CHUNK_BYTES
        for some in np.split(indices, np.flatnonzero(np.diff(chunk_numbers)) + 1) if len(indices) else ():
            yield some, Lines(joined_bytes(take(whole, some)))


Sieve = Callable[[Lines, int], Any]
"""Reads what lines it can by itself, given the number of the first. Returns the indices of the others."""


def split_lines(chunks: Iterable[bytes], limits: Limits, sieve: Sieve | None = None) -> Iterator[Records]:
    """A `sieve` is offered each large block first."""
    first_line, blocks = 1, _whole_lines(chunks, limits.record_size)
    while block := _gathered(blocks) if sieve else next(blocks, b""):
        lines = Lines(block)
        if sieve and len(block) in _SIEVED_BYTES:
            left = sieve(lines, first_line)
            split = (_records(some, (first_line + indices).tolist(), limits) for indices, some in lines.chunks(left))
            yield from (records for records in split if records.items)
        elif (records := _records(lines, range(first_line, first_line + len(lines)), limits)).items:
            yield records
        first_line += len(lines)


def find_all(block: bytes, test: Callable[[Any], Any], overlap: int = 0) -> Any:
    """The offsets at which `test` holds. It is given a stretch at a time, to keep within the processor's cache."""
    data = np.frombuffer(block, np.uint8)
    stretches = ((at, data[at : at + _SEARCH_BYTES + overlap]) for at in range(0, len(data), _SEARCH_BYTES))
    return np.concatenate([np.flatnonzero(test(stretch)) + at for at, stretch in stretches])


def _gathered(blocks: Iterator[bytes]) -> bytes:
    gathered, size = [], 0
    while size < _SIEVE_BLOCK_BYTES and (block := next(blocks, None)):
        gathered.append(block)
        size += max(len(block), _LINE_BYTES * int(np.count_nonzero(np.frombuffer(block, np.uint8) == _LINE_FEED)))
    return b"".join(gathered)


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


def _records(lines: Lines, numbers: Sequence[int], limits: Limits) -> Records:
    block, starts, ends, feeds = lines.block, lines.starts, lines.ends, lines.feeds
    items: list[Any] = (block.replace(b"\r\n", b"\n") if (ends < feeds).any() else block).split(b"\n")
    items.pop()

    data = np.frombuffer(block, np.uint8)
    openings = np.searchsorted(find_all(block, lambda data: data | _BRACKET_TO_BRACE == _OPENING), feeds)
    unusual = np.diff(openings, prepend=0) > limits.nesting
    unusual |= (data[starts].view(np.int8) <= _SPACE) | (data[ends - 1] <= _SPACE)  # as int8, a BOM is negative
    unusual |= feeds - starts > limits.record_size
    has_blank = False
    for index in np.flatnonzero(unusual).tolist() if is_utf8(block) else range(len(items)):
        items[index] = checked(block[starts[index] : feeds[index]], limits)
        has_blank |= not items[index]

    if not has_blank:
        return Records(numbers, items, len(block))
    filled = [number for number, item in zip(numbers, items, strict=True) if item]
    return Records(filled, [item for item in items if item], len(block))
