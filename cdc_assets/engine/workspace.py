"""The named tables of one build. Each is Parquet in a scratch folder, so another process can take the build up."""

import shutil
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from cdc_assets.contract.sql import literal
from cdc_assets.engine.backend import Backend, sql_text
from cdc_assets.release.small_tables import write_rows

Setting = str | int | bool


class Catalog(msgspec.Struct):
    """What a workspace has defined so far."""

    settings: dict[str, Setting] = {}
    scans: dict[str, list[Path]] = {}
    views: dict[str, str] = {}


def count_rows(parquet_files: Iterable[Path]) -> int:
    return sum(pq.read_metadata(file).num_rows for file in parquet_files)


class Workspace:
    def __init__(self, backend: Backend, folder: Path, catalog: Catalog) -> None:
        self.backend = backend
        self.folder = folder
        self.catalog = catalog
        for name, files in catalog.scans.items():
            backend.scan(name, files)
        for name, query in catalog.views.items():
            backend.view(name, query)

    def configure(self, **settings: Setting) -> None:
        """Give values to the `$names` in the SQL files."""
        self.catalog.settings.update(settings)

    def scan(self, name: str, files: Sequence[Path], schema: pa.Schema | None = None) -> None:
        """Name some Parquet files. With a `schema`, there may be none."""
        if not files and schema is not None:
            files = [self._write_rows(name, schema, [])]
        self.catalog.scans[name] = list(files)
        self.backend.scan(name, files)

    def put(self, name: str, rows: Iterable[Sequence[object]], **columns: pa.DataType) -> None:
        """Name a small table that was worked out in Python."""
        self.scan(name, [self._write_rows(name, pa.schema(columns), rows)])

    def view(self, name: str, source: str | None = None) -> None:
        """Name the query in `sql/<source or name>.sql`, without running it."""
        self.catalog.views[name] = self._query(source or name)
        self.backend.view(name, self.catalog.views[name])

    def derive(self, name: str, source: str | None = None, *, only_if: bool = True) -> int:
        """Run the query in `sql/<source or name>.sql`, and name its result. Returns the number of rows.

        A false `only_if` says that there can be none, which spares the search for them.
        """
        query = self._query(source or name)
        replaced = self.catalog.scans.get(name, [])
        self.scan(name, self._write(name, query if only_if else f"select * from ({query}) as unneeded limit 0"))
        for file in replaced:
            if file.is_relative_to(self.folder):
                shutil.rmtree(file.parent, ignore_errors=True)
        return self.row_count(name)

    def write(self, source: str, *, durable: bool = False, by_slice: bool = False, **settings: Setting) -> list[Path]:
        return self._write(source, self._query(source, **settings), durable, by_slice)

    def fetch(self, source: str, **settings: Setting) -> list[tuple[Any, ...]]:
        """The rows of the query in `sql/<source>.sql`."""
        return self.backend.fetch(self._query(source, **settings))

    def select(self, query: str, **settings: Setting) -> list[tuple[Any, ...]]:
        """The rows of a query that is too short to deserve a file."""
        return self.backend.fetch(self._fill(query, settings))

    def row_count(self, name: str) -> int:
        return count_rows(self.catalog.scans[name])

    def new_folder(self, purpose: str) -> Path:
        """A path that does not exist yet, in a folder that does."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / f"{purpose}-{uuid.uuid4().hex[:8]}"

    def _write(self, label: str, query: str, durable: bool = False, by_slice: bool = False) -> list[Path]:
        folder = self.new_folder(label)
        self.backend.write(query, folder, durable=durable, by_slice=by_slice)
        return sorted(folder.rglob("*.parquet"))

    def _write_rows(self, name: str, schema: pa.Schema, rows: Iterable[Sequence[object]]) -> Path:
        return write_rows(self.new_folder(name) / "data.parquet", schema, rows)

    def _query(self, source: str, **settings: Setting) -> str:
        return self._fill(sql_text(source), settings)

    def _fill(self, query: str, settings: dict[str, Setting]) -> str:
        values = self.catalog.settings | settings
        spelled = {name: literal(value) if isinstance(value, str) else str(value) for name, value in values.items()}
        return Template(query).substitute(spelled)
