"""The commonest records of PostgreSQL and MySQL. The structs are strict, so that anything odd does not even decode."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct, field

from cdc_assets.replay.reading.files.stretch import Lines
from cdc_assets.replay.reading.values.moments import YEAR_10000_MILLIS

_Number = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Millis = Annotated[int, Meta(gt=0, lt=YEAR_10000_MILLIS)]
_Name = Annotated[str, Meta(min_length=1)]
_Never = Annotated[int, Meta(ge=1, le=0)]
_Snapshot = Literal["true", "false", "first", "last", "first_in_data_collection", "last_in_data_collection"]
_NOTHING = Raw(b"")

Item = TypeVar("Item")


class PostgresSource(Struct, gc=False, kw_only=True):
    connector: Literal["postgresql"]
    name: str = ""
    ts_ms: _Millis
    snapshot: _Snapshot = "false"
    sequence: str | None = None
    ts_us: _Number = 0
    namespace: _Name = field(name="schema")
    table: _Name
    tx_id: _Number = field(name="txId")
    lsn: _Number


class MysqlSource(Struct, gc=False, kw_only=True):
    connector: Literal["mysql", "mariadb"]
    name: str = ""
    ts_ms: _Millis
    snapshot: _Snapshot = "false"
    namespace: _Name = field(name="db")
    ts_us: _Number = 0
    table: _Name
    gtid: _Name | None = None
    file: str
    pos: _Number
    row: _Number = 0
    schema: _Never = 0


class _Transaction(Struct, gc=False):
    id: str


class Record(Struct, Generic[Item], gc=False):
    before: Raw = _NOTHING
    after: Raw = _NOTHING
    source: Item | None = None
    transaction: _Transaction | None = None
    op: Literal["", "r", "c", "u", "d"] = ""
    ts_ms: _Millis | None = None
    status: Literal["", "BEGIN", "END"] = ""
    id: str = ""
    data_collections: Raw = _NOTHING
    flat_op: _Never = field(default=0, name="__op")
    flat_deleted: _Never = field(default=0, name="__deleted")


class _Wrapper(Struct, Generic[Item], gc=False, forbid_unknown_fields=True):
    schema: Raw
    payload: Record[Item]


class Decoder:
    def __init__(self, source: Any) -> None:
        self._records = msgspec.json.Decoder(Record[source])
        self._wrappers = msgspec.json.Decoder(_Wrapper[source])

    def decode(self, texts: Sequence[bytes], is_wrapped: bool) -> tuple[list[Record[Any]], list[Raw]]:
        """The records, and the schema of each if they are wrapped. An odd text gives an empty record."""
        if not is_wrapped:
            return _decode_all(texts, self._records, Record()), []
        wrappers = _decode_all(texts, self._wrappers, _Wrapper(_NOTHING, Record()))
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
