"""Takes the commonest records apart into columns, without yet saying what they mean."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, count, repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.buffers import of_bytes, of_numbers, of_texts
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import as_column
from cdc_assets.replay.reading.debezium.usual_connectors import USUAL_CONNECTORS, UsualConnector
from cdc_assets.replay.reading.debezium.usual_structs import Record

Item = TypeVar("Item")

_RECORDS_TRIED = 10
_ODD, _EVENT, _MARKER = range(3)


class Origin(NamedTuple):
    """What many events share."""

    op: str
    snapshot: str
    namespace: str
    table: str
    name: str
    schema: bytes


class Parts:
    """Each frame has the column `line`, which counts through all the texts that were added."""

    def __init__(self) -> None:
        self.events: list[Frame] = []
        self.markers: list[Frame] = []
        self.connector: UsualConnector | None = None
        """That of all the events."""
        self._line_count = 0
        self._origins: defaultdict[tuple[Any, ...], int] = defaultdict(count().__next__)

    @property
    def origins(self) -> list[Origin]:
        """The column `origin` is an index into these."""
        return [Origin(*origin) for origin in self._origins]

    def add(self, texts: Sequence[bytes], schema: bytes) -> None:
        """`schema` is the file's. So few texts should come at once that their structs stay in the processor's cache."""
        first_line, self._line_count = self._line_count, self._line_count + len(texts)
        sample = texts[:: len(texts) // _RECORDS_TRIED + 1]
        is_wrapped = not schema and any(text.startswith(b'{"schema"') for text in sample)
        if not self.events:
            self.connector = _connector_of(sample, is_wrapped)
        if not self.connector:
            return
        records, schemas = self.connector.decoder.decode(texts, is_wrapped)
        kinds = bytes([_EVENT if record.source else _MARKER if record.status else _ODD for record in records])
        if _EVENT in kinds:
            events, lines = _of_kind(_EVENT, records, kinds, first_line)
            own = map(bytes, _of_kind(_EVENT, schemas, kinds, first_line)[0]) if is_wrapped else repeat(schema)
            self.events.append(self._event_parts(self.connector, events, own, lines))
        if _MARKER in kinds:
            self.markers.append(_marker_parts(*_of_kind(_MARKER, records, kinds, first_line)))

    def _event_parts(
        self, connector: UsualConnector, records: list[Record[Any]], schemas: Iterable[bytes], lines: pa.Array
    ) -> Frame:
        sources: list[Any] = [record.source for record in records]
        codes, described = self._origins, zip(records, sources, schemas, strict=False)
        origins = [codes[r.op, s.snapshot, s.namespace, s.table, s.name, schema] for r, s, schema in described]
        return _frame(
            line=lines,
            origin=of_numbers(origins, pa.int64()),
            before=of_bytes([record.before for record in records]),
            after=of_bytes([record.after for record in records]),
            id=of_texts([record.transaction.id if record.transaction else "" for record in records]),
            millis=of_numbers([source.ts_ms for source in sources], pa.int64()),
            micros=of_numbers([source.ts_us for source in sources], pa.int64()),
            **connector.parts(sources),
        )


def _marker_parts(records: list[Record[Any]], lines: pa.Array) -> Frame:
    return _frame(
        line=lines,
        is_end=of_numbers([record.status == "END" for record in records], pa.uint8()),
        id=of_texts([record.id for record in records]),
        millis=of_numbers([record.ts_ms or 0 for record in records], pa.int64()),
        collections=of_bytes([record.data_collections for record in records]),
    )


def _frame(**columns: pa.Array) -> Frame:
    return Frame.from_arrays(list(columns.values()), list(columns))


def _of_kind(kind: int, items: list[Item], kinds: bytes, first_line: int) -> tuple[list[Item], pa.Array]:
    """The items, and their lines."""
    is_wanted = np.frombuffer(kinds, np.uint8) == kind
    return list(compress(items, is_wanted.tobytes())), as_column(np.flatnonzero(is_wanted) + first_line)


def _connector_of(sample: Sequence[bytes], is_wrapped: bool) -> UsualConnector | None:
    """Markers decode alike with any."""
    for connector in USUAL_CONNECTORS:
        records, _ = connector.decoder.decode(sample, is_wrapped)
        if any(record.source for record in records) or all(record.status for record in records):
            return connector
    return None
