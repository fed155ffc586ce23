"""Write rows that were worked out in Python as Parquet."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

_BATCH_ROWS = 50_000


def write_rows(file: Path, schema: pa.Schema, rows: Iterable[Sequence[object]]) -> Path:
    """A timestamp is given as a number. Rows go through JSON, since `pyarrow.array` takes a second to import pandas."""
    plain = pa.schema(field.with_type(pa.int64()) if pa.types.is_timestamp(field.type) else field for field in schema)
    parsing = pa.json.ParseOptions(explicit_schema=plain)
    names, encoder, remaining = schema.names, msgspec.json.Encoder(), iter(rows)
    file.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while batch := [dict(zip(names, row, strict=True)) for row in islice(remaining, _BATCH_ROWS)]:
            lines = encoder.encode_lines(batch)
            reading = pa.json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
            writer.write_table(pa.json.read_json(pa.BufferReader(lines), reading, parsing).cast(schema))
    return file
