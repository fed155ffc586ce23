"""Files that outlive a run, and how one is known to be unharmed."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct

from cdc_assets.contract.disk import sync


class Kept(Struct, frozen=True, array_like=True):
    name: str
    size: int
    modified: int

    def is_intact(self, folder: Path) -> bool:
        try:
            return self == _describe(folder / self.name)
        except FileNotFoundError:
            return False


def _describe(path: Path) -> Kept:
    status = path.stat()
    return Kept(path.name, status.st_size, status.st_mtime_ns)


def keep(path: Path) -> Kept:
    sync(path)
    return _describe(path)


def keep_parquet(path: Path, table: pa.Table, **options: Any) -> Kept:
    """`options` are those of `write_table`."""
    pq.write_table(table, path, compression="zstd", dictionary_pagesize_limit=2**14, write_statistics=False, **options)
    return keep(path)
