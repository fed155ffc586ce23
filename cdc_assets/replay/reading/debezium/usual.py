"""A short way through the commonest records: PostgreSQL changes whose id and sequence repeat their `txId` and `lsn`.

It gives just what `records.py` would, and leaves every other record to it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from msgspec import DecodeError

from cdc_assets.replay.reading.debezium.connectors import link_of
from cdc_assets.replay.reading.debezium.envelope import ENVELOPE, Envelope, Source
from cdc_assets.replay.reading.positions import lone_number
from cdc_assets.replay.reading.values.moments import time_of
from cdc_assets.replay.records import Batch, Event, Operation, Position

_CHANGES: dict[object, Operation] = {"c": "insert", "u": "update", "d": "delete"}
_LIMIT = 10**40

Destination = tuple[str, list[Event]]
"""A table in scope, and its events that wait to be judged."""


def read_usual_changes(
    texts: Iterable[bytes], batch: Batch, destination_of: Callable[[Source], Destination | None]
) -> Iterator[tuple[bytes, Envelope | None]]:
    """For an export of one log. Yields the other records, each with its envelope if that is known by now."""
    decode, add_to_batch = ENVELOPE.strictly, batch.events.append
    destinations: dict[tuple[str | None, ...], Destination | None] = {}
    for text in texts:
        try:
            record = decode(text)
        except DecodeError:
            yield text, None
            continue
        source, block, operation = record.source, record.transaction, _CHANGES.get(record.op)
        if not (source and block and operation) or source.snapshot != "false" or record.flat_op or record.flat_deleted:
            yield text, record
            continue
        lsn, tx_id = source.lsn, source.tx_id
        if not (type(lsn) is int and type(tx_id) is int and 0 <= lsn < _LIMIT and 0 <= tx_id < _LIMIT):
            yield text, record
            continue
        transaction, digits = str(tx_id), str(lsn)
        sequence_start, _, own = (source.sequence or "").rpartition(',"')
        if block.id != f"{transaction}:{digits}" or own != f'{digits}"]':
            yield text, record
            continue
        origin = source.connector, source.name, source.schema, source.table
        destination = destinations.get(origin) or destinations.setdefault(origin, destination_of(source))
        if destination is None:
            yield text, record
            continue
        before, after = bytes(record.before), bytes(record.after)  # only an object sorts at or above "{"
        event = Event(
            destination[0],
            operation,
            lone_number(0, lsn),
            None,
            transaction,
            "framed",
            time_of(source.ts_ms, source.ts_us),
            _link(sequence_start),
            0,
            before if before >= b"{" else b"",
            after if after >= b"{" else b"",
            True,
        )
        destination[1].append(event)
        add_to_batch(event)


@lru_cache(maxsize=256)
def _link(sequence_start: str) -> Position | None:
    return link_of(sequence_start + ',"0"]', 0)
