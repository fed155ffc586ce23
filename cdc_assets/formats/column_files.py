"""Write columns of Python values as a Parquet file.

The Arrow arrays are built from their buffers, because `pyarrow.array` imports pandas: in a new worker process that
takes as long as reading 100,000 records.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_ROW_GROUP_BYTES = 2**24
_REPETITIVE_COLUMNS = ("table_name", "operation", "framing", "fault", "fault_subject", "shape_id", "kind", "cause")
_RISING_COLUMNS = ("record_id", "committed_at", "series_number")
_LINE_FEED = ord("\n")
_encode_lines = msgspec.json.Encoder().encode_lines


class ColumnFile:
    """Made when its first row group is full, or on closing, and not at all if it has no rows."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._path = path
        self._schema = schema
        self._batches: list[pa.RecordBatch] = []
        self._size = 0
        self._writer: pq.ParquetWriter | None = None

    def add(self, columns: Mapping[str, Any]) -> None:
        """Each column is what `to_arrow` takes. One that is left out is null."""
        count = len(columns["record_id"])
        arrays = [
            to_arrow(columns[field.name], field.type) if field.name in columns else pa.nulls(count, field.type)
            for field in self._schema
        ]
        self._batches.append(pa.RecordBatch.from_arrays(arrays, schema=self._schema))
        self._size += self._batches[-1].get_total_buffer_size()
        if self._size >= _ROW_GROUP_BYTES:
            self._write_row_group()

    def close(self) -> list[Path]:
        if self._batches:
            self._write_row_group()
        if self._writer is None:
            return []
        self._writer.close()
        return [self._path]

    def _write_row_group(self) -> None:
        if self._writer is None:
            names = self._schema.names
            self._writer = pq.ParquetWriter(
                self._path,
                self._schema,
                compression="zstd",
                use_dictionary=[name for name in names if name in _REPETITIVE_COLUMNS],
                column_encoding={name: "DELTA_BINARY_PACKED" for name in names if name in _RISING_COLUMNS},
                write_statistics=[name for name in names if name != "image"],
            )
        self._writer.write_table(pa.Table.from_batches(self._batches))
        self._batches, self._size = [], 0


def to_arrow(values: Any, kind: pa.DataType, is_valid: Any = None) -> pa.Array:
    """From a list or an array, to int64, bool or string. With `is_valid`, `values` are just those that are not null."""
    if isinstance(values, pa.Array):
        return values
    if isinstance(values, np.ndarray) or is_valid is not None:
        return _from_present(values, kind, is_valid)
    if kind == pa.string():
        with suppress(TypeError):  # at the first null
            return _from_present(values, kind, None)
    present = [value for value in values if value is not None]
    if len(present) < len(values):
        is_valid = np.frombuffer(bytes([value is not None for value in values]), bool)
    return _from_present(present, kind, is_valid)


def json_texts(values: list[Any], is_valid: Any) -> pa.Array:
    """The JSON text of each value, in the places that `is_valid` marks."""
    lines = _encode_lines(values)
    feeds = np.flatnonzero(np.frombuffer(lines, np.uint8) == _LINE_FEED)
    return _strings(lines.replace(b"\n", b""), np.diff(feeds, prepend=-1) - 1, is_valid)


def repeated(text: str, count: int) -> pa.Array:
    return pa.repeat(to_arrow([text], pa.string())[0], count)


def to_numpy(values: pa.Array) -> Any:
    """For booleans or numbers without a null."""
    return np.from_dlpack(values.cast(pa.uint8())).view(bool) if values.type == pa.bool_() else np.from_dlpack(values)


def null_rows(values: pa.Array) -> list[int]:
    return np.flatnonzero(to_numpy(values.is_null())).tolist() if values.null_count else []


def _from_present(present: Any, kind: pa.DataType, is_valid: Any) -> pa.Array:
    if kind == pa.string():
        data = "".join(present).encode()
        lengths = np.fromiter(map(len, present), np.int32, len(present))
        if len(data) > lengths.sum():
            lengths = np.fromiter(map(len, map(str.encode, present)), np.int32, len(present))
        return _strings(data, lengths, is_valid)
    if kind == pa.bool_():
        values = _spread(np.asarray(present, bool), is_valid)
        return _array(kind, len(values), is_valid, np.packbits(values, bitorder="little"))
    values = _spread(np.ascontiguousarray(present, np.int64), is_valid)
    return _array(kind, len(values), is_valid, values)


def _strings(data: bytes, lengths: Any, is_valid: Any) -> pa.Array:
    lengths = _spread(lengths, is_valid)
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    return _array(pa.string(), len(lengths), is_valid, offsets, data)


def _array(kind: pa.DataType, count: int, is_valid: Any, *buffers: Any) -> pa.Array:
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    return pa.Array.from_buffers(kind, count, [validity, *map(pa.py_buffer, buffers)])


def _spread(present: Any, is_valid: Any) -> Any:
    """With a zero in the place of each null."""
    if is_valid is None:
        return present
    spread = np.zeros(len(is_valid), present.dtype)
    spread[is_valid] = present
    return spread
