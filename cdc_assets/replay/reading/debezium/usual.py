"""Has the compiled module read the usual records of PostgreSQL and MySQL, which gives just what `records.py` would."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cdc_assets.contract.rules import Rules
from cdc_assets.replay.compiled import Module
from cdc_assets.replay.forms import EVENTS, MARKERS
from cdc_assets.replay.reading.debezium.connectors import MYSQL, POSTGRESQL, Connector
from cdc_assets.replay.reading.debezium.envelope import Source
from cdc_assets.replay.reading.files.stretch import Stretch
from cdc_assets.replay.reading.jsontext import content_digest
from cdc_assets.replay.reading.usual_images import UsualLayout, note_plans
from cdc_assets.replay.records import Batch

FindTable = Callable[[str, str, Connector, bytes], tuple[str, UsualLayout | None]]
"""From a namespace, a table's name and a schema to the table, and its layout if it is in scope."""


class UsualRecords:
    """Those of one batch. The export must have a single log."""

    def __init__(self, native: Module, rules: Rules, find_table: FindTable, batch: Batch) -> None:
        self._batch, limits = batch, rules.limits
        find_origin = partial(_find_origin, find_table, batch)
        self._reader = native.DebeziumReader(
            list(rules.tables), min(limits.record_size, 2**31), limits.nesting, find_origin, content_digest
        )

    def take(self, stretch: Stretch) -> Stretch:
        """Returns the other records."""
        line_count, lines = self._reader.take_lines(stretch.lines) if stretch.lines else (0, b"")
        records = self._reader.take_records(stretch.records, stretch.schema) if stretch.records else []
        self._batch.record_count += line_count + len(stretch.records) - len(records)
        return replace(stretch, lines=lines, records=records)

    def close(self) -> None:
        events, markers, used = self._reader.hand_over()
        self._batch.event_frames.append(EVENTS.of_built(events))
        self._batch.marker_frames.append(MARKERS.of_built(markers))
        note_plans(used, self._batch)


def _find_origin(
    find_table: FindTable,
    batch: Batch,
    is_postgresql: bool,
    namespace: str,
    table: str,
    name: str,
    file: str,
    schema: bytes,
) -> tuple[str, UsualLayout | None]:
    connector = POSTGRESQL if is_postgresql else MYSQL
    if log_name := connector.log_name(Source(name=name, file=file)):
        batch.log_names.add((0, log_name))
    return find_table(namespace, table, connector, schema)
