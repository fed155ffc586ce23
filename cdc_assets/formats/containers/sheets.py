"""Cut JSON lines into columns, without making a Python object of any record.

A producer writes most of its records after a few *stencils*: the same text, but for a scalar in each slot. The lines of
one stencil are a *sheet*. Nothing here parses a value. A line is known to be its stencil, filled with scalars, because

- msgspec finds the block to be a series of valid JSON values, so each line is a run of whole tokens in a valid order,
- the line has just the stencil's names, so no slot holds a member,
- the text between the slots is the stencil's, byte for byte, and
- no slot starts or ends with a bracket or a space.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa

from cdc_assets.formats.arrays import cut_at, take
from cdc_assets.formats.containers.json_lines import Lines, find_all
from cdc_assets.formats.containers.records import is_utf8
from cdc_assets.formats.types.plain import LONGEST_INTEGER, parse_json

Path = tuple[str | int, ...]

FEWEST_LINES = 200
"""A smaller sheet costs more than reading its lines one by one."""

_QUOTE, _COLON, _BACKSLASH, _SPACE, _OPENING, _CLOSING = b'":\\ {}'
_STENCILS_PER_SIGNATURE = 3
_DEEPEST = 3
_WORD = 8
_GLUE_PER_STEP = 400_000  # so that the arrays of one step stay in the processor's cache
_MEMBER = re.compile(rb'"([^"\\,}\s][^"\\]*)"(: ?)(?:(?=[\[{])|("(?:[^"\\]|\\.)*+"|[\w.+-]+))')
_validate = msgspec.json.Decoder(msgspec.Raw).decode_lines


@dataclass(frozen=True)
class Sheet:
    slots: dict[Path, int]
    """In the order of the line."""
    lines: Any
    """The index of each row's line."""
    _pieces: pa.Array
    _first_pieces: Any

    def __len__(self) -> int:
        return len(self.lines)

    def texts(self, *path: str | int) -> pa.Array:
        """The JSON text of a member, for each row."""
        return take(self._pieces, self._first_pieces + 2 * self.slots[path])

    def members(self, name: str) -> list[Any]:
        """The names in an object, or the indices in an array. A scalar has none."""
        return list(dict.fromkeys(path[1] for path in self.slots if path[0] == name and len(path) > 1))

    def where(self, rows: Any) -> Self:
        return replace(self, lines=self.lines[rows], _first_pieces=self._first_pieces[rows])


class _Stencil(NamedTuple):
    paths: list[Path]
    glue: list[bytes]
    """The text before each slot, and after the last."""
    names: list[int]
    """For each slot, how many names come before its own."""
    gaps: list[int]
    """For each slot, its distance from its colon."""
    name_count: int


def find_sheets(lines: Lines, longest: int) -> Iterator[Sheet]:
    """The last line, and those that are rare, too long or hold a scalar without a name, are in no sheet."""
    last_word = len(lines.block) - _WORD  # a line that ends past it cannot be compared a word at a time
    if last_word < 0 or not _is_json(lines.block):
        return
    colons, signatures = _find_names(lines)
    first_colons = np.searchsorted(colons, np.append(lines.starts, len(lines.block)))
    counts = np.diff(first_colons)
    signatures = np.diff(np.append(0, np.cumsum(signatures))[first_colons]) + (counts << 40)
    signatures[(lines.feeds - lines.starts > longest) | (counts == 0) | (lines.ends >= last_word)] = 0
    words = np.ndarray(last_word, np.uint64, lines.block, strides=1)

    for signature, count in zip(*np.unique(signatures, return_counts=True), strict=True):
        unmatched = np.flatnonzero(signatures == signature) if signature and count >= FEWEST_LINES else np.arange(0)
        for _ in range(_STENCILS_PER_SIGNATURE):
            if len(unmatched) < FEWEST_LINES:
                break
            sample, is_match = unmatched[0], np.zeros(len(unmatched), bool)
            stencil = _stencil_of(lines.block[lines.starts[sample] : lines.ends[sample]])
            if stencil and stencil.name_count == counts[sample] and sum(map(len, stencil.glue)) < _GLUE_PER_STEP:
                per_step = _GLUE_PER_STEP // sum(map(len, stencil.glue)) + 1
                steps = np.split(unmatched, range(per_step, len(unmatched), per_step))
                matches = [_match(stencil, lines, step, colons, first_colons[step], words) for step in steps]
                is_match, edges = (np.concatenate(parts) for parts in zip(*matches, strict=True))
                if len(edges) >= FEWEST_LINES:
                    slots = {path: slot for slot, path in enumerate(stencil.paths)}
                    first_pieces = np.arange(len(edges)) * 2 * len(slots)
                    yield Sheet(slots, unmatched[is_match], cut_at(lines.block, edges.ravel()), first_pieces)
            unmatched = unmatched[1:][~is_match[1:]]


def _is_json(block: bytes) -> bool:
    try:
        _validate(block)
    except (msgspec.DecodeError, RecursionError):
        return False
    return is_utf8(block)


def _find_names(lines: Lines) -> tuple[Any, Any]:
    """Each colon that may follow a name, with the two bytes that end the name. It misses none that does."""
    colons = find_all(lines.block, lambda data: (data[1:] == _COLON) & (data[:-1] <= _QUOTE), overlap=1) + 1
    endings = np.ndarray(len(lines.block) - 1, "<u2", lines.block, strides=1)[colons - 3]
    is_in_text = (endings >> 8 == _BACKSLASH) & (endings & 255 != _BACKSLASH)
    return (colons[~is_in_text], endings[~is_in_text]) if is_in_text.any() else (colons, endings)


def _stencil_of(line: bytes) -> _Stencil | None:
    try:
        members = list(_members_of(parse_json(line)))
    except (msgspec.DecodeError, RecursionError, ValueError):
        return None
    found = list(_MEMBER.finditer(line))
    if [path[-1] for path, _ in members] != [member[1].decode() for member in found]:
        return None
    names = [number for number, (_, is_scalar) in enumerate(members) if is_scalar]
    edges = [0, *(edge for number in names for edge in found[number].span(3)), len(line)]
    glue = [line[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    gaps = [len(found[number][2]) for number in names]
    is_tight = all(text.startswith((b",", b"}")) for text in glue[1:])
    return _Stencil([members[n][0] for n in names], glue, names, gaps, len(members)) if is_tight else None


def _members_of(holder: Any, path: Path = ()) -> Iterator[tuple[Path, bool]]:
    """The path of each named value, and whether it is a scalar. Raises ValueError for what no stencil can hold."""
    if type(holder) not in (dict, list) or not holder or len(path) >= _DEEPEST:
        raise ValueError
    for step, value in holder.items() if type(holder) is dict else enumerate(holder):
        is_scalar = type(holder) is dict and type(value) not in (dict, list)
        if type(holder) is dict:
            yield (*path, step), is_scalar
        if not is_scalar:
            yield from _members_of(value, (*path, step))


def _match(
    stencil: _Stencil, lines: Lines, indices: Any, colons: Any, first_colons: Any, words: Any
) -> tuple[Any, Any]:
    """Which of the lines fill the stencil, and for those, where each slot starts and ends."""
    glue_ends = np.empty((len(indices), len(stencil.glue)), np.int64)
    glue_ends[:, :-1] = colons[first_colons[:, None] + stencil.names] + stencil.gaps
    glue_ends[:, -1] = lines.ends[indices]
    glue_starts: Any = glue_ends - [len(text) for text in stencil.glue]
    starts, ends = glue_ends[:, :-1], glue_starts[:, 1:]

    glue_numbers, offsets, masks, expected = _as_words(tuple(stencil.glue))
    is_wrong = ((words[glue_starts.take(glue_numbers, axis=1) + offsets] & masks) != expected).any(axis=1)
    is_wrong |= glue_starts[:, 0] != lines.starts[indices]
    data = np.frombuffer(lines.block, np.uint8)
    first_bytes, sizes = data.take(starts, mode="clip"), ends - starts
    is_odd = _cannot_edge_a_scalar(first_bytes) | _cannot_edge_a_scalar(data.take(ends - 1, mode="clip")) | (sizes < 1)
    is_wrong |= (is_odd | ((sizes > LONGEST_INTEGER) & (first_bytes != _QUOTE))).any(axis=1)

    edges = np.empty((*starts.shape, 2), np.int32)
    edges[..., 0], edges[..., 1] = starts, ends
    return ~is_wrong, edges[~is_wrong]


def _cannot_edge_a_scalar(edges: Any) -> Any:
    as_braces = edges | _SPACE
    return (edges <= _SPACE) | (as_braces == _OPENING) | (as_braces == _CLOSING)


@lru_cache(maxsize=64)
def _as_words(glue: tuple[bytes, ...]) -> tuple[Any, Any, Any, Any]:
    """For every eight bytes of glue: which text they are of, where in it, and a mask and a value to compare."""
    places = [(number, offset) for number, text in enumerate(glue) for offset in range(0, len(text), _WORD)]
    pieces = [glue[number][offset : offset + _WORD] for number, offset in places]
    masks, values = (
        np.frombuffer(b"".join(text.ljust(_WORD, b"\0") for text in texts), np.uint64)
        for texts in ([b"\xff" * len(piece) for piece in pieces], pieces)
    )
    glue_numbers, offsets = np.array(places).T
    return glue_numbers, offsets, masks, values
