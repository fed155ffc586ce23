"""The reader that the fold is handed."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import pyarrow as pa

from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.reading import positions
from cdc_assets.replay.reading.debezium.records import Debezium
from cdc_assets.replay.reading.described.delta import Delta
from cdc_assets.replay.reading.described.records import Described
from cdc_assets.replay.reading.image_columns import read_columns
from cdc_assets.replay.reading.jsontext import content_digest
from cdc_assets.replay.reading.producer import Producer
from cdc_assets.replay.reading.terse import in_full
from cdc_assets.replay.reading.values import widening
from cdc_assets.replay.reading.values.typenames import declared_typing
from cdc_assets.replay.reading.wal2json import Wal2json
from cdc_assets.replay.records import Batch, Event, Position, Reader, Shape


def open_reader(rules: Rules, files: Sequence[KeptFile] = ()) -> Reader:
    """`files` are all that the export has. Only a Delta table needs them, since its log says what each holds."""
    export = rules.source
    if export.layout is None:
        return _ExportReader(Debezium(rules) if export.format == "debezium" else Wal2json(rules))
    if export.format == "delta":
        return _ExportReader(Delta(rules, export.layout, files))
    return _ExportReader(Described(rules, export.layout))


class _ExportReader:
    def __init__(self, producer: Producer) -> None:
        self._producer = producer

    def read(self, files: Sequence[KeptFile]) -> Iterator[Batch]:
        return self._producer.read_all(files)

    def variant(self, event: Event, shape: Shape | None) -> str:
        return content_digest(event.transaction, event.before, in_full(event.after, shape.names if shape else ()))

    def position(self, text: str, log: int = 0) -> Position:
        return self._producer.position(text, log)

    def spell(self, position: Position) -> str:
        return positions.spell(position)

    def spell_all(self, column: pa.Array, /) -> pa.Array:
        return positions.spell_all(column)

    def declared(self, table: str) -> dict[str, str]:
        columns = self._producer.rules.tables[table].columns
        return {name: declared_typing(kind).published or "VARCHAR" for name, kind in columns.items()}

    def widest(self, types: Collection[str]) -> str:
        return widening.widest(types)

    def columns(self, events: Frame, shapes: Mapping[int, Shape], types: Mapping[str, str]) -> list[pa.Array]:
        return read_columns(events, shapes, types)
