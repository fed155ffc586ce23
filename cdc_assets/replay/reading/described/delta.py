"""Reads Delta tables as they lie in storage. What a file holds depends on the log, so this needs all the files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from cdc_assets.contract.layouts import Layout as Description
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.reading.connect_schema import Field, fields_of, typing_of
from cdc_assets.replay.reading.described.delta_log import DeltaLog, SchemaField, Use
from cdc_assets.replay.reading.described.fields import Fields, View
from cdc_assets.replay.reading.described.file_tables import table_of_file
from cdc_assets.replay.reading.described.records import Described
from cdc_assets.replay.reading.files.stretch import Damaged, Stretch
from cdc_assets.replay.reading.files.stretches import stretches_of
from cdc_assets.replay.reading.jsontext import compact, parse
from cdc_assets.replay.reading.layout import Carried, Layout
from cdc_assets.replay.reading.positions import spelled
from cdc_assets.replay.reading.producer import ReadRecord, damaged
from cdc_assets.replay.reading.values.casts import decimal_type
from cdc_assets.replay.reading.values.typenames import Typing
from cdc_assets.replay.records import DELETES, Batch, Event, Marker, Operation, Position

_CHANGE_TYPE = "_change_type"
_ROW_OPERATIONS: dict[Any, Operation] = {
    name: name for name in ("insert", "update", "upsert", "delete", "update_before", "update_after")
}
_TYPES = {name: name.upper() for name in ("integer", "float", "double", "boolean", "date")} | {
    "string": "VARCHAR",
    "byte": "TINYINT",
    "short": "SMALLINT",
    "long": "BIGINT",
    "timestamp": "TIMESTAMPTZ",
    "timestamp_ntz": "TIMESTAMP",
}


class Delta(Described):
    def __init__(self, rules: Rules, description: Description, files: Sequence[KeptFile]) -> None:
        super().__init__(rules, description)
        self._roots = {root for file in files for root in _roots_shown_by(file.path)}
        self._files: dict[str, list[KeptFile]] = defaultdict(list)
        for file in files:
            self._files[file.path].append(file)
        self._log = lru_cache(maxsize=None)(self._read_log)
        self._row_count = lru_cache(maxsize=None)(self._count_rows)

    def _root_of(self, path: str) -> str | None:
        return max(filter(path.startswith, self._roots), key=len, default=None)

    def _read_log(self, root: str) -> DeltaLog:
        files = [file for path, versions in self._files.items() if self._root_of(path) == root for file in versions]
        return DeltaLog(root, files, self.rules.limits)

    def read(self, file: KeptFile) -> Iterator[Batch]:
        root = self._root_of(file.path)
        if root is None:
            return super().read(file)
        table = table_of_file(f"{root}part", self.rules, self.description.table_folders)
        if table is None:
            return iter([damaged(file, None)])
        if table in self.rules.tables:
            log = self._log(root)
            if (version := log.version_of(file)) is not None:
                is_sound = file.number in log.sound_commits
                return iter([self._commit(log, version, table) if is_sound else damaged(file, table)])
            if file.path in log.uses_by_path:
                return self._read_data(file, log, table)
        return iter([Batch(record_count=1, controls=1)])

    def _position(self, log: DeltaLog, version: int) -> Position:
        return spelled(self.logs.at(log.times[version]), [version], str(version), below_longer=True)

    def _commit(self, log: DeltaLog, version: int, table: str) -> Batch:
        count, time = sum(map(self._rows_used, log.uses_by_version[version])), log.times[version]
        link = None
        if version and version - 1 not in log.times:
            link = spelled(self.logs.at(time), [version - 1], str(version - 1))
        marker = Marker(True, f"{table}:{version}", self._position(log, version), time, ((table, count),), link=link)
        return Batch(record_count=1, markers=[marker])

    def _rows_used(self, use: Use) -> int:
        counts = [count for file in self._files.get(use.path, ()) if (count := self._row_count(file)) is not None]
        return max(counts, default=use.stated_rows)

    def _count_rows(self, file: KeptFile) -> int | None:
        try:
            return sum(len(stretch.records) + len(stretch.refused) for stretch in self._stretches(file))
        except Damaged:
            return None

    def _stretches(self, file: KeptFile) -> Iterator[Stretch]:
        return stretches_of(file, self.rules.limits, only_parquet=True)

    def _read_data(self, file: KeptFile, log: DeltaLog, table: str) -> Iterator[Batch]:
        for use in log.uses_by_path[file.path]:

            def reader_for(stretch: Stretch, use: Use = use) -> ReadRecord:
                return self._row_reader(parse(stretch.schema), use, log, table)

            for batch in self.batches(file, reader_for, self._stretches(file), table):
                yield batch
                if batch == damaged(file, table):
                    return

    def _row_reader(self, schema: Any, use: Use, log: DeltaLog, table: str) -> ReadRecord:
        stored, fields = fields_of(schema) or {}, Fields(schema, self.rules.limits.nesting)
        names = dict.fromkeys([*(name for name in stored if name != _CHANGE_TYPE), *use.partition_values])
        columns = use.schema or [SchemaField(name, name, None) for name in names]
        typings = {column.name: _typing(column, stored, use) for column in columns}
        layout = Layout(self.rules, table, Carried(typings, typings, True, omits_nulls=True), self.placeholders)
        constants = {c.name: _partition_value(c, use) for c in columns if c.physical_name in use.partition_values}
        position, transaction, time = self._position(log, use.version), f"{table}:{use.version}", log.times[use.version]

        def read_row(text: bytes) -> None:
            row = parse(text)
            operation: Operation = "insert" if use.kind == "add" else "delete"
            if use.kind == "cdc":
                operation = _ROW_OPERATIONS.get(
                    self.meaning_of_code(View(fields, row, {}).text(_CHANGE_TYPE)), "unknown"
                )
            image = compact({column.name: row.get(column.physical_name) for column in columns} | constants)
            before, after = (image, b"") if operation in DELETES else (b"", image)
            event = Event(table, operation, position, None, transaction, "framed", time, None, 0, before, after)
            self.add_event(event, layout)
            self.batch.caveats.update((table, limit) for limit in self.limits)

        return read_row


def _roots_shown_by(path: str) -> list[str]:
    return [path[: found.start()] for found in re.finditer(r"(?<![^/])_delta_log/", path)]


def _typing(column: SchemaField, stored: dict[str, Field], use: Use) -> Typing:
    if column.physical_name in stored and column.physical_name not in use.partition_values:
        return typing_of(stored[column.physical_name])
    if digits := re.fullmatch(r"decimal\(([0-9]{1,2}), ?([0-9]{1,2})\)", str(column.type)):
        return Typing(decimal_type(int(digits[1]), int(digits[2])))
    return Typing(_TYPES.get(str(column.type)))


def _partition_value(column: SchemaField, use: Use) -> Any:
    value = use.partition_values[column.physical_name]
    if value == "":
        return None
    return f"{value.removesuffix('Z')}Z" if column.type == "timestamp" and type(value) is str else value
