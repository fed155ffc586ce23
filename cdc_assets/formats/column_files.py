"""Write columns of Python values as a Parquet file.

The Arrow arrays are built from their buffers, because `pyarrow.array` imports pandas: in a new worker process that
takes as long as reading 100,000 records.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_ROW_GROUP_BYTES = 2**24
_REPETITIVE_COLUMNS = ("table_name", "operation", "framing", "fault", "fault_subject", "shape_id", "kind", "cause")
_RISING_COLUMNS = ("record_id", "committed_at", "series_number")


class ColumnFile:
    """Made when its first row group is full, or on closing, and not at all if it has no rows."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._path = path
        self._schema = schema
        self._batches: list[pa.RecordBatch] = []
        self._size = 0
        self._writer: pq.ParquetWriter | None = None

    def add(self, columns: Mapping[str, Any]) -> None:
        """Each column is an Arrow array, or what `to_arrow` takes."""
        given = ((columns[field.name], field.type) for field in self._schema)
        arrays = [values if isinstance(values, pa.Array) else to_arrow(values, kind) for values, kind in given]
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


def to_arrow(values: Any, kind: pa.DataType) -> pa.Array:
    """From a list or a NumPy array. `kind` is int64, bool or string, which takes all `str` or all UTF-8 `bytes`."""
    count = len(values)
    present = values if isinstance(values, np.ndarray) else [value for value in values if value is not None]
    if not len(present):
        return pa.nulls(count, kind)
    is_valid = None if len(present) == count else np.frombuffer(bytes([value is not None for value in values]), bool)
    buffers: list[Any]
    if kind == pa.string():
        data, lengths = _joined(present)
        offsets = np.zeros(count + 1, np.int32)
        np.cumsum(_spread(lengths, is_valid), out=offsets[1:])
        buffers = [offsets, data]
    elif kind == pa.bool_():
        buffers = [np.packbits(_spread(np.asarray(present, bool), is_valid), bitorder="little")]
    else:
        buffers = [_spread(np.ascontiguousarray(present, np.int64), is_valid)]
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    return pa.Array.from_buffers(kind, count, [validity, *map(pa.py_buffer, buffers)], count - len(present))


def _joined(texts: Any) -> tuple[bytes, Any]:
    """The texts as UTF-8, one after another, and the length of each in bytes."""
    if isinstance(texts[0], bytes):
        data = b"".join(texts)
    elif (joined := "".join(texts)).isascii():
        data = joined.encode()
    else:
        return _joined([text.encode() for text in texts])
    return data, np.fromiter(map(len, texts), np.int32, len(texts))


def _spread(present: Any, is_valid: Any) -> Any:
    """With a zero in the place of each null."""
    if is_valid is None:
        return present
    spread = np.zeros(len(is_valid), present.dtype)
    spread[is_valid] = present
    return spread
