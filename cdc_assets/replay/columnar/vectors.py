"""Operations on whole columns, and the ways between Arrow and NumPy."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from cdc_assets.replay.columnar.buffers import of_built, of_bytes
from cdc_assets.replay.compiled import compiled

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]
Digests = NDArray[np.uint64]

ABSENT = -1
"""The index of no row."""
FEW_TAKEN = 500
"""For fewer rows than this, one call to Arrow is quicker than a call to the compiled module for each column."""

_HASHED_TOGETHER = 4096  # more would not stay in the processor's cache
_TEXT_TYPES = (pa.string(), pa.binary())
_ODD = np.uint64(0x9E3779B97F4A7C15)


def numbers(column: pa.Array, null: int = 0) -> Ints:
    kind = f"{'u' if pa.types.is_unsigned_integer(column.type) else 'i'}{column.type.byte_width}"
    values = np.frombuffer(column.buffers()[1] or b"", kind, column.offset + len(column))[column.offset :]
    signed = values.astype(np.int64, copy=False)
    return np.where(given(column), signed, null) if column.null_count else signed


def flags(column: pa.Array) -> Mask:
    """Null is false."""
    values = _bits(column, 1)
    return values & given(column) if column.null_count else values


def given(column: pa.Array) -> Mask:
    """Where it is not null."""
    return _bits(column, 0) if 0 < column.null_count < len(column) else np.full(len(column), not column.null_count)


def sizes(column: pa.Array) -> Ints:
    """In bytes. Null has none."""
    return numbers(pc.binary_length(column))


def contents(column: pa.Array) -> tuple[bytes, Ints]:
    """All the values of a binary column in one piece, and where each starts."""
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets or bytes(4), np.int32, len(column) + 1, 4 * column.offset).astype(np.int64)
    return bytes(memoryview(data or b"")[bounds[0] : bounds[-1]]), bounds[:-1] - bounds[0]


def excerpts(text: bytes, starts: Ints, ends: Ints) -> pa.Array:
    """They must be in order, and not overlap."""
    offsets = np.append(0, np.column_stack([starts, ends])).astype(np.int32)
    with_gaps = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(text)])
    return take(with_gaps, np.arange(1, len(with_gaps), 2))


def _bits(column: pa.Array, buffer: int) -> Mask:
    packed = np.frombuffer(column.buffers()[buffer] or b"", np.uint8)
    return np.unpackbits(packed, count=column.offset + len(column), bitorder="little")[column.offset :].view(np.bool_)


def as_column(values: NDArray[Any], where: Mask | None = None) -> pa.Array:
    """It is null outside `where`."""
    validity = None if where is None or where.all() else pa.py_buffer(np.packbits(where, bitorder="little"))
    data = np.packbits(values, bitorder="little") if values.dtype == np.bool_ else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


@lru_cache(maxsize=1024)
def scalar(value: bytes) -> pa.Scalar:
    return of_bytes([value])[0]


def take(rows: Any, indexes: Ints) -> Any:
    """Those of a column or a frame. ABSENT gives null."""
    if len(indexes) >= FEW_TAKEN and (native := compiled()):
        if isinstance(rows, pa.RecordBatch):
            return pa.RecordBatch.from_arrays([take(column, indexes) for column in rows.columns], schema=rows.schema)
        if isinstance(rows, pa.Array) and rows.type in _TEXT_TYPES:
            return of_built(native.take_texts(rows, np.ascontiguousarray(indexes, np.int64)), rows.type)
    return rows.take(as_column(indexes, indexes != ABSENT))


def where(rows: Any, mask: Mask) -> Any:
    """Those of a column or a frame."""
    return rows if mask.all() else take(rows, np.flatnonzero(mask))


def only(column: pa.Array, mask: Mask) -> pa.Array:
    """Null where the mask is not set."""
    return column if mask.all() else take(column, np.where(mask, np.arange(len(mask)), ABSENT))


def same(one: pa.Array, other: pa.Array) -> Mask:
    """Null equals null."""
    return flags(pc.equal(one, other)) | ~(given(one) | given(other))


def above(column: pa.Array, value: bytes) -> Mask:
    return flags(pc.greater(column, scalar(value)))


def below(column: pa.Array, value: bytes) -> Mask:
    return flags(pc.less(column, scalar(value)))


def among(column: pa.Array, values: Collection[bytes]) -> Mask:
    return found_in(column, of_bytes(list(values)))


def found_in(column: pa.Array, values: pa.Array) -> Mask:
    """Arrow would hash the whole column even to look it up among no values."""
    return flags(pc.is_in(column, value_set=values)) if len(values) else np.zeros(len(column), np.bool_)


def joined(*parts: pa.Array | bytes) -> pa.Array:
    """Null where a part is."""
    columns = [scalar(part) if isinstance(part, bytes) else part.cast(pa.binary()) for part in parts]
    return pc.binary_join_element_wise(*columns, scalar(b""))


def encode(column: pa.Array) -> tuple[Ints, pa.Array]:
    """Each value's index among the distinct values, and those in the order in which they come. Null is one too."""
    codes, rows = _codes_and_first_rows(column)
    return codes, take(column, rows)


def _codes_and_first_rows(column: pa.Array) -> tuple[Ints, Ints]:
    """Like `encode`, with the row in which each distinct value first comes."""
    if column.null_count == len(column):
        return np.zeros(len(column), np.int64), np.zeros(min(len(column), 1), np.int64)
    if (native := compiled()) and column.type in (*_TEXT_TYPES, pa.int64(), pa.uint64()):
        found = native.encode_texts(column) if column.type in _TEXT_TYPES else native.encode_numbers(column)
        return np.frombuffer(found[0], np.int64), np.frombuffer(found[1], np.int64)
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    codes = numbers(encoded.indices)
    return codes, least_by(codes, np.arange(len(codes)), len(encoded.dictionary), len(codes))


def distinct_values(column: pa.Array) -> pa.Array:
    """In the order in which they come, and without null."""
    return encode(column)[1].drop_null()


def encode_rows(columns: Sequence[pa.Array]) -> tuple[Ints, Ints]:
    """Each row's index among the distinct rows, and a row of each of those."""
    codes, count = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        if column.type == pa.uint8():  # such numbers will do as codes
            more = numbers(column, ABSENT) + 1
            base = int(more.max(initial=0)) + 1
        else:
            more, distinct = _codes_and_first_rows(column)
            base = len(distinct)
        codes, count = codes * base + more, count * base
        if count > len(codes):
            codes, distinct = _codes_and_first_rows(as_column(codes))
            count = len(distinct)
    rows = greatest_by(codes, np.arange(len(codes)), count, ABSENT)
    return ((rows != ABSENT).cumsum() - 1)[codes], rows[rows != ABSENT]


def mapped(column: pa.Array, function: Callable[[Any], Any], build: Callable[[list[Any]], pa.Array]) -> pa.Array:
    """The function is called once for each distinct value."""
    codes, distinct = encode(column)
    return take(build(list(map(function, distinct.to_pylist()))), codes)


def ranks(column: pa.Array) -> Ints:
    """Numbers from 1 that compare as these bytes do, and 0 for null."""
    if native := compiled():
        return np.frombuffer(native.ranks(column), np.int64)
    return np.where(given(column), numbers(pc.rank(column, tiebreaker="dense")), 0)


def firsts(values: NDArray[Any]) -> Ints:
    """For each value, the index at which it first comes."""
    codes, rows = _codes_and_first_rows(as_column(values))
    return rows[codes]


def least_by(groups: Ints, values: Ints, group_count: int, start: int) -> Ints:
    least = np.full(group_count, start, np.int64)
    np.minimum.at(least, groups, values)
    return least


def greatest_by(groups: Ints, values: Ints, group_count: int, start: int) -> Ints:
    greatest = np.full(group_count, start, np.int64)
    np.maximum.at(greatest, groups, values)
    return greatest


def rows_of_greatest(groups: Ints, values: Ints, group_count: int) -> Ints:
    """For each group, a row that has its greatest value. No value is negative."""
    rows = np.flatnonzero(values == greatest_by(groups, values, group_count, 0)[groups])
    return greatest_by(groups[rows], rows, group_count, ABSENT)


def any_by(groups: Ints, mask: Mask, group_count: int) -> Mask:
    found = np.zeros(group_count, np.bool_)
    found[groups[mask]] = True
    return found


def runs(ordered: Ints) -> Iterator[tuple[int, int, int]]:
    """Each value, with the start and the length of its run. No value is negative."""
    starts = np.flatnonzero(np.diff(ordered, prepend=-1))
    return zip(ordered[starts].tolist(), starts.tolist(), np.diff(starts, append=len(ordered)).tolist(), strict=True)


def order_by(codes: Ints) -> Ints:
    """A stable order. NumPy sorts the narrowest numbers by counting, and wider ones fastest if all differ."""
    kind = np.min_scalar_type(codes.max(initial=0))
    if kind != np.uint32 or len(codes) > 2**32:
        return codes.astype(kind).argsort(kind="stable")
    with_indexes = codes.astype(np.uint64) << np.uint64(32) | np.arange(len(codes), dtype=np.uint64)
    return np.sort(with_indexes).astype(np.uint32).astype(np.int64)


def groups_of(codes: Ints) -> Iterator[tuple[int, Ints]]:
    """Each code, with the indexes at which it comes."""
    order = order_by(codes)
    return ((code, order[start : start + length]) for code, start, length in runs(codes[order]))


def digests(columns: Sequence[pa.Array]) -> Digests:
    """64 bits for each row, the same in every process."""
    result = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        if column.type in _TEXT_TYPES:
            result = _hashes(column, result)
        else:
            result = mixed(result, flags(column) if column.type == pa.bool_() else numbers(column, -(2**63)))
    return result


def _hashes(column: pa.Array, seeds: Digests) -> Digests:
    """XXH3 of each value. Null gives its seed plus one."""
    if column.null_count == len(column):
        return seeds + np.uint64(1)
    if native := compiled():
        return np.frombuffer(native.hashes(column, seeds), np.uint64)
    result, rows = seeds + np.uint64(1), np.flatnonzero(given(column))
    for start in range(0, len(rows), _HASHED_TOGETHER):
        some = rows[start : start + _HASHED_TOGETHER]
        values = take(column, some).cast(pa.binary()).to_pylist()
        result[some] = np.fromiter(map(xxh3_64_intdigest, values, seeds[some].tolist()), np.uint64, len(some))
    return result


def mixed(digests: NDArray[Any], values: NDArray[Any]) -> Digests:
    """Digests that cover the values too. Working in place spares three arrays."""
    product: Digests = values.astype(np.uint64)
    product ^= digests.view(np.uint64)
    product *= _ODD
    product ^= product >> np.uint64(32)
    return product
