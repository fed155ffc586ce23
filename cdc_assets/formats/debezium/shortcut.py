"""A short way through the commonest record: a well-formed PostgreSQL change inside a transaction.

The decoder checks here what `reader.py` tests member by member. Anything else is left to that reader, so this module
changes no result.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec

from cdc_assets.formats.normal import Framing, Operation
from cdc_assets.formats.part_writer import PartWriter
from cdc_assets.formats.positions import sortable_number
from cdc_assets.formats.reading import Event, Layout
from cdc_assets.formats.types.plain import exact_decoder

Read = Callable[[int, bytes], None]

_OPERATIONS = {"c": Operation.INSERT, "u": Operation.UPDATE, "d": Operation.DELETE}
_MOST_MISSES = 64
_Name = Annotated[str, msgspec.Meta(min_length=1)]


class _Source(msgspec.Struct, gc=False):
    connector: Literal["postgresql"]
    name: _Name
    schema: _Name
    table: _Name
    ts_ms: Annotated[int, msgspec.Meta(gt=0, lt=253_402_300_800_000)]
    lsn: Annotated[int, msgspec.Meta(ge=0, lt=2**63 - 1)]
    sequence: str
    snapshot: Literal["false"] | None = None
    ts_us: int = -1


class _Transaction(msgspec.Struct, gc=False):
    id: Annotated[str, msgspec.Meta(max_length=40)]


class _Change(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    source: _Source | None = None
    transaction: _Transaction | None = None
    op: Literal["c", "u", "d"] | None = None
    ts_ms: int | None = None
    ts_us: int | None = None
    ts_ns: int | None = None


class _Wrapped(_Change):
    schema: msgspec.Raw = msgspec.Raw()
    payload: _Change | None = None


_decode = exact_decoder(_Wrapped).decode


def with_shortcut(read: Read, layout_of: Callable[[bytes], Layout], writer: PartWriter) -> Read:
    """For one file of an export with a single log. After a run of other records it tries only now and then."""
    add_event, framed, bare_layout = writer.add_event, Framing.FRAMED, layout_of(b"")
    last_name: str | None = None
    last_link_text: str | None = None
    link, misses = "", 0

    def read_quickly(record_id: int, text: bytes) -> None:
        nonlocal last_name, last_link_text, link, misses
        misses += 1
        if (misses > _MOST_MISSES and misses % _MOST_MISSES) or text.startswith(b'{"status"'):
            return read(record_id, text)
        try:
            record = _decode(text)
        except msgspec.DecodeError:
            return read(record_id, text)
        change = record if record.payload is None or record.source else record.payload
        source, transaction = change.source, change.transaction
        if source is None or transaction is None or change.op is None:
            return read(record_id, text)

        digits = str(source.lsn)
        transaction_id, _, own_digits = transaction.id.partition(":")
        link_text, _, own_text = source.sequence.partition(",")
        if (
            own_digits != digits
            or own_text != f'"{digits}"]'
            or not (transaction_id.isdigit() and transaction_id.isascii())
        ):
            return read(record_id, text)
        if link_text != last_link_text:
            previous = link_text[2:-1]
            if link_text != f'["{previous}"' or not (previous.isdigit() and previous.isascii() and len(previous) < 20):
                return read(record_id, text)
            last_link_text, link = link_text, sortable_number(int(previous))
        if source.name != last_name:
            last_name = source.name
            writer.add_log_name((0, last_name))

        misses, micros = 0, source.ts_us
        return add_event(
            Event(
                record_id,
                f"{source.schema}.{source.table}",
                _OPERATIONS[change.op],
                chr(64 + len(digits)) + digits,  # as sortable_number spells it
                change.before,
                change.after,
                bare_layout if change is record else layout_of(bytes(record.schema)),
                transaction_id,
                framed,
                True,
                link,
                micros if micros // 1000 == source.ts_ms else source.ts_ms * 1000,
            )
        )

    return read_quickly
