"""How PostgreSQL's usual records are spelled, for the readers that take them a column at a time."""

from typing import Annotated, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.formats.arrays import concatenated, repeated, take, to_arrow, to_numpy
from cdc_assets.formats.normal import Operation
from cdc_assets.formats.positions import MAX_DIGITS, sortable_number

Name = Annotated[str, msgspec.Meta(min_length=1)]

OPERATIONS = {"r": Operation.SNAPSHOT, "c": Operation.INSERT, "u": Operation.UPDATE, "d": Operation.DELETE}
_ID_AND_LSN = r'^"[0-9]+:[1-9][0-9]*"$'
_SEQUENCE = r'^"\[\\"[1-9][0-9]*\\",\\"[0-9]+\\"\]"$'
_LONGEST_ID, _LONGEST_SEQUENCE = 44, 53  # a longer one may hold a number of more than 40 digits
_LONGEST_NUMBER = 18
_PREFIX_BY_LENGTH = to_arrow(["", *(sortable_number(10**zeros)[0] for zeros in range(MAX_DIGITS))], pa.string())


def positions(numerals: pa.Array) -> pa.Array:
    """As `sortable_number` spells them."""
    return concatenated(_PREFIX_BY_LENGTH.take(pc.binary_length(numerals)), numerals)


def piece(texts: pa.Array, separator: str, index: int) -> pa.Array:
    """Each text must have that many pieces."""
    pieces = pc.split_pattern(texts, separator, max_splits=index + 1)
    return take(pieces.values, to_numpy(pieces.offsets)[:-1] + index)


def integers(texts: pa.Array) -> Any:
    """The value of each JSON text that is a short number without a sign or a point, and -1 for any other."""
    _, numerals = _or_else(texts, pc.ascii_is_decimal(texts), _LONGEST_NUMBER, "-1")
    return to_numpy(numerals.cast(pa.int64()))


def block_ids(texts: pa.Array) -> tuple[Any, pa.Array]:
    """Which JSON texts are a transaction's id and an LSN, and those without their quotes."""
    is_usual, ids = _or_else(texts, pc.match_substring_regex(texts, _ID_AND_LSN), _LONGEST_ID, "0:0")
    return is_usual, pc.ascii_trim(ids, '"')


def links(texts: pa.Array) -> tuple[Any, pa.Array]:
    """Which JSON texts are a `sequence` that names the commit before, and its position."""
    is_usual, sequences = _or_else(texts, pc.match_substring_regex(texts, _SEQUENCE), _LONGEST_SEQUENCE, r"\"0")
    return is_usual, positions(piece(sequences, r"\"", 1))


def _or_else(texts: pa.Array, is_usual: pa.Array, longest: int, stand_in: str) -> tuple[Any, pa.Array]:
    """Which texts are usual and short, and the texts with `stand_in` for the others."""
    is_kept = to_numpy(is_usual) & (to_numpy(pc.binary_length(texts)) <= longest)
    if is_kept.all():
        return is_kept, texts
    return is_kept, pc.if_else(to_arrow(is_kept, pa.bool_()), texts, repeated(stand_in, len(texts)))
