"""Write batches of columns as a Parquet file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cdc_assets.formats.arrays import to_arrow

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
