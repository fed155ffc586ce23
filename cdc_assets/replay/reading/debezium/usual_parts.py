"""Takes the commonest PostgreSQL records apart into columns, without yet saying what they mean.

The structs are strict, so that a record with anything odd in it does not even decode.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress, count, repeat
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Meta, Raw, Struct, field

from cdc_assets.replay.columnar.buffers import of_bytes, of_numbers, of_texts
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import as_column
from cdc_assets.replay.reading.files.lines import Lines
from cdc_assets.replay.reading.values.moments import YEAR_10000_MILLIS

Item = TypeVar("Item")

_RECORDS_TRIED = 10
_ODD, _EVENT, _MARKER = range(3)

_Number = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Millis = Annotated[int, Meta(gt=0, lt=YEAR_10000_MILLIS)]
_Name = Annotated[str, Meta(min_length=1)]
_Never = Annotated[int, Meta(ge=1, le=0)]
_NOTHING = Raw(b"")


class _Source(Struct, gc=False, kw_only=True):
    connector: Literal["postgresql"]
    name: str = ""
    ts_ms: _Millis
    snapshot: Literal["true", "false", "first", "last", "first_in_data_collection", "last_in_data_collection"] = "false"
    sequence: str | None = None
    ts_us: _Number = 0
    schema: _Name
    table: _Name
    tx_id: _Number = field(name="txId")
    lsn: _Number


class _Transaction(Struct, gc=False):
    id: str


class _Record(Struct, gc=False):
    before: Raw = _NOTHING
    after: Raw = _NOTHING
    source: _Source | None = None
    transaction: _Transaction | None = None
    op: Literal["", "r", "c", "u", "d"] = ""
    ts_ms: _Millis | None = None
    status: Literal["", "BEGIN", "END"] = ""
    id: str = ""
    data_collections: Raw = _NOTHING
    flat_op: _Never = field(default=0, name="__op")
    flat_deleted: _Never = field(default=0, name="__deleted")


class _Wrapper(Struct, gc=False, forbid_unknown_fields=True):
    schema: Raw
    payload: _Record


_RECORDS, _WRAPPERS = msgspec.json.Decoder(_Record), msgspec.json.Decoder(_Wrapper)
_ODD_RECORD = _Record()
_ODD_WRAPPER = _Wrapper(_NOTHING, _ODD_RECORD)


class Origin(NamedTuple):
    """What many events share."""

    op: str
    snapshot: str
    namespace: str
    table: str
    log_name: str
    schema: bytes


class Parts:
    """Each frame has the column `line`, which counts through all the texts that were added."""

    def __init__(self) -> None:
        self.events: list[Frame] = []
        self.markers: list[Frame] = []
        self.line_count = 0
        self._origins: defaultdict[tuple[Any, ...], int] = defaultdict(count().__next__)

    @property
    def origins(self) -> list[Origin]:
        """The column `origin` is an index into these."""
        return [Origin(*origin) for origin in self._origins]

    def add(self, texts: Sequence[bytes], schema: bytes) -> None:
        """`schema` is the file's. So few texts should come at once that their structs stay in the processor's cache."""
        first_line, self.line_count = self.line_count, self.line_count + len(texts)
        sample = texts[:: len(texts) // _RECORDS_TRIED + 1]
        is_wrapped = not schema and any(text.startswith(b'{"schema"') for text in sample)
        if not (self.events or _may_be_usual(_decode(sample, is_wrapped)[0])):
            return
        records, schemas = _decode(texts, is_wrapped)
        kinds = bytes([_EVENT if record.source else _MARKER if record.status else _ODD for record in records])
        if _EVENT in kinds:
            events, lines = _of_kind(_EVENT, records, kinds, first_line)
            own = map(bytes, _of_kind(_EVENT, schemas, kinds, first_line)[0]) if is_wrapped else repeat(schema)
            self.events.append(self._event_parts(events, own, lines))
        if _MARKER in kinds:
            self.markers.append(_marker_parts(*_of_kind(_MARKER, records, kinds, first_line)))

    def _event_parts(self, records: list[_Record], schemas: Iterable[bytes], lines: pa.Array) -> Frame:
        sources: list[Any] = [record.source for record in records]
        codes, described = self._origins, zip(records, sources, schemas, strict=False)
        origins = [codes[r.op, s.snapshot, s.schema, s.table, s.name, schema] for r, s, schema in described]
        return _frame(
            line=lines,
            origin=of_numbers(origins, pa.int64()),
            before=of_bytes([record.before for record in records]),
            after=of_bytes([record.after for record in records]),
            id=of_texts([record.transaction.id if record.transaction else "" for record in records]),
            sequence=of_texts([source.sequence or "" for source in sources]),
            millis=of_numbers([source.ts_ms for source in sources], pa.int64()),
            micros=of_numbers([source.ts_us for source in sources], pa.int64()),
            tx_id=of_numbers([source.tx_id for source in sources], pa.int64()),
            lsn=of_numbers([source.lsn for source in sources], pa.int64()),
        )


def _marker_parts(records: list[_Record], lines: pa.Array) -> Frame:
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


def _may_be_usual(sample: list[_Record]) -> bool:
    return any(record.source for record in sample) or all(record.status for record in sample)


def _decode(texts: Sequence[bytes], is_wrapped: bool) -> tuple[list[_Record], list[Raw]]:
    """The records, and the schema of each if they are wrapped."""
    if not is_wrapped:
        return _decode_all(texts, _RECORDS, _ODD_RECORD), []
    wrappers = _decode_all(texts, _WRAPPERS, _ODD_WRAPPER)
    return [wrapper.payload for wrapper in wrappers], [wrapper.schema for wrapper in wrappers]


def _decode_all(texts: Sequence[bytes], decoder: msgspec.json.Decoder[Item], odd: Item) -> list[Item]:
    if isinstance(texts, Lines):
        with suppress(msgspec.DecodeError):
            if len(decoded := decoder.decode_lines(texts.text)) == len(texts):
                return decoded
    decoded, decode = [], decoder.decode
    for text in texts:
        try:
            decoded.append(decode(text))
        except msgspec.DecodeError:
            decoded.append(odd)
    return decoded
