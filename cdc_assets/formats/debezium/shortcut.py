"""A short way through the commonest records: PostgreSQL's well-formed rows, changes and markers, many at a time.

The decoder and two patterns check here what `reader.py` tests member by member. Anything else is left to that reader,
so this module changes no result.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.formats.batches import Events, Marks
from cdc_assets.formats.column_files import repeated, to_arrow, to_numpy
from cdc_assets.formats.debezium.markers import COUNT_LIMIT, marker_says
from cdc_assets.formats.debezium.record import YEAR_10000_MS
from cdc_assets.formats.normal import Framing, MarkKind, Operation
from cdc_assets.formats.part_writer import PartWriter
from cdc_assets.formats.positions import MAX_DIGITS, sortable_number
from cdc_assets.formats.reading import Layout
from cdc_assets.formats.types.plain import LONGEST_INTEGER, check_integers, exact_decoder

_OPERATIONS = {"r": Operation.SNAPSHOT, "c": Operation.INSERT, "u": Operation.UPDATE, "d": Operation.DELETE}
_KINDS = {"BEGIN": MarkKind.BEGIN, "END": MarkKind.END}
_OTHER, _SNAPSHOT_ROW, _FRAMED_CHANGE, _LOOSE_CHANGE, _MARKER = range(5)
_ID_AND_LSN = r"^[0-9]{1,40}:[1-9][0-9]{0,18}$"
_SEQUENCE = r'^\["[1-9][0-9]{0,18}","[0-9]+"\]$'
_MOST_MISSES = 64
_PREFIX_BY_LENGTH = to_arrow(["", *(sortable_number(10**zeros)[0] for zeros in range(MAX_DIGITS))], pa.string())

_Name = Annotated[str, msgspec.Meta(min_length=1)]
_Number = Annotated[int, msgspec.Meta(ge=0, lt=2**63 - 1)]
_Millis = Annotated[int, msgspec.Meta(gt=0, lt=YEAR_10000_MS)]


class _Source(msgspec.Struct, gc=False):
    connector: Literal["postgresql"]
    name: _Name
    schema: _Name
    table: _Name
    ts_ms: _Millis
    lsn: _Number
    sequence: str
    tx_id: _Number = msgspec.field(name="txId")
    snapshot: Literal["false", "true"] = "false"
    ts_us: _Number = 0


class _Transaction(msgspec.Struct, gc=False):
    id: str


class _Count(msgspec.Struct, gc=False):
    data_collection: _Name
    event_count: Annotated[int, msgspec.Meta(ge=0, lt=COUNT_LIMIT)]


class _Record(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    source: _Source | None = None
    transaction: _Transaction | None = None
    op: Literal["r", "c", "u", "d"] | None = None
    ts_ms: _Millis | None = None
    ts_us: int | None = None
    ts_ns: int | None = None
    status: Literal["BEGIN", "END"] | None = None
    id: str = ""
    event_count: int | None = None
    data_collections: Annotated[list[_Count], msgspec.Meta(min_length=1)] | None = None


class _Wrapped(_Record):
    schema: msgspec.Raw = msgspec.Raw()
    payload: _Record | None = None


_decode = exact_decoder(_Wrapped).decode
_UNUSUAL = _Wrapped()


class Shortcut:
    """For an export with a single log."""

    def __init__(self, layout_of: Callable[[bytes], Layout], writer: PartWriter) -> None:
        self._layout_of = layout_of
        self._writer = writer

    def __call__(self, record_ids: Any, items: Sequence[Any]) -> list[int]:
        """Adds the usual records to the writer. Returns the indices of the others."""
        outer = _decode_all(items)
        records: list[Any] = [r if r.payload is None or r.source or r.status else r.payload for r in outer]
        kinds = np.frombuffer(bytes(_kinds(records)), np.uint8)
        is_left = kinds == _OTHER
        for kind in set(kinds.tobytes()) - {_OTHER}:
            indices = np.flatnonzero(kinds == kind)
            chosen = [records[index] for index in indices.tolist()]
            texts, is_usual = _checked_texts(kind, chosen)
            if not is_usual.all():
                is_left[indices[~is_usual]] = True
                indices, chosen = indices[is_usual], list(compress(chosen, is_usual))
                texts, _ = _checked_texts(kind, chosen)
            if chosen and kind == _MARKER:
                self._writer.add_marks(_markers(record_ids[indices], chosen, *texts))
            elif chosen:
                layouts = self._layouts(chosen, [outer[index] for index in indices.tolist()])
                self._add_events(kind, record_ids[indices], chosen, layouts, texts)
        return np.flatnonzero(is_left).tolist()

    def _layouts(self, records: list[_Record], outer: list[_Wrapped]) -> list[Layout]:
        bare, layout_of = self._layout_of(b""), self._layout_of
        return [bare if r is held else layout_of(bytes(held.schema)) for r, held in zip(records, outer, strict=True)]

    def _add_events(self, kind: int, ids: Any, records: list[Any], layouts: list[Layout], texts: list[Any]) -> None:
        sources, count = [record.source for record in records], len(records)
        transaction_ids: Sequence[str | None]
        if kind == _SNAPSHOT_ROW:
            framing, transaction_ids = Framing.ALONE, [None] * count
        elif kind == _LOOSE_CHANGE:
            framing, transaction_ids = Framing.LOOSE, [str(source.tx_id) for source in sources]
        else:
            framing, transaction_ids = Framing.FRAMED, [r.transaction.id.partition(":")[0] for r in records]
        millis = np.array([source.ts_ms for source in sources], np.int64)
        micros = np.array([source.ts_us for source in sources], np.int64)
        placing = {
            "record_id": to_arrow(ids, pa.int64()),
            "position": _positions(to_arrow([source.lsn for source in sources], pa.int64()).cast(pa.string())),
            "framing": repeated(framing, count),
            "commits_later": to_arrow(np.full(count, kind != _SNAPSHOT_ROW), pa.bool_()),
            "previous_commit": _positions(_piece(texts[0], '"', 1)) if texts else pa.nulls(count, pa.string()),
            "committed_at": to_arrow(np.where(micros // 1000 == millis, micros, millis * 1000), pa.int64()),
        }
        for name in {source.name for source in sources}:
            self._writer.add_log_name((0, name))
        self._writer.add_events(
            Events(
                placing,
                [f"{source.schema}.{source.table}" for source in sources],
                [_OPERATIONS[record.op] for record in records],
                transaction_ids,
                [record.before for record in records],
                [record.after for record in records],
                layouts,
            )
        )


def _decode_all(items: Sequence[Any]) -> list[_Wrapped]:
    """Gives up where most records are of another kind."""
    records, misses = [], 0
    for item in items:
        try:
            if len(item) > LONGEST_INTEGER:
                check_integers(item)
            records.append(_decode(item))
        except (msgspec.DecodeError, TypeError):  # the latter for an item that is already known to be unreadable
            records.append(_UNUSUAL)
            misses += 1
            if misses > _MOST_MISSES and 2 * misses > len(records):
                break
    return records + [_UNUSUAL] * (len(items) - len(records))


def _kinds(records: list[_Record]) -> list[int]:
    return [
        (_MARKER if record.status == "BEGIN" or (record.status and record.data_collections) else _OTHER)
        if record.source is None
        else _SNAPSHOT_ROW
        if record.op == "r"
        else _OTHER
        if record.op is None or record.source.snapshot == "true"
        else _FRAMED_CHANGE
        if record.transaction
        else _LOOSE_CHANGE
        for record in records
    ]


def _checked_texts(kind: int, records: list[Any]) -> tuple[list[pa.Array], Any]:
    """The members that hold positions as text, and for each record whether they are spelled as usual."""
    patterns = {}
    if kind == _MARKER:
        patterns[_ID_AND_LSN] = [record.id for record in records]
    elif kind != _SNAPSHOT_ROW:
        patterns[_SEQUENCE] = [record.source.sequence for record in records]
    if kind == _FRAMED_CHANGE:
        patterns[_ID_AND_LSN] = [record.transaction.id for record in records]
    texts = [to_arrow(values, pa.string()) for values in patterns.values()]
    is_usual = np.ones(len(records), bool)
    for pattern, values in zip(patterns, texts, strict=True):
        is_usual &= to_numpy(pc.match_substring_regex(values, pattern))
    if kind == _MARKER and not _lists_plain_tables([r.data_collections for r in records if r.data_collections]):
        is_usual &= [_lists_plain_tables([record.data_collections or []]) for record in records]
    return texts, is_usual


def _lists_plain_tables(lists: list[list[_Count]]) -> bool:
    """Whether each list names a table only once, and without a database before it."""
    names = [{count.data_collection for count in counts} for counts in lists]
    return list(map(len, names)) == list(map(len, lists)) and all(name.count(".") < 2 for name in set().union(*names))


def _markers(record_ids: Any, records: list[Any], ids: pa.Array) -> Marks:
    counts = [
        {count.data_collection: count.event_count for count in record.data_collections}
        if record.status == "END"
        else None
        for record in records
    ]
    shared = {
        "record_id": record_ids,
        "kind": [_KINDS[record.status] for record in records],
        "transaction_id": _piece(ids, ":", 0),
        "position": _positions(_piece(ids, ":", 1)),
        "committed_at": [record.ts_ms and record.ts_ms * 1000 for record in records],
        "needs_begin": np.zeros(len(records), bool),
    }
    says = [marker_says(0, record.id, given) for record, given in zip(records, counts, strict=True)]
    return Marks(shared, counts, says, np.ones(len(records), bool))


def _positions(numerals: pa.Array) -> pa.Array:
    """As `sortable_number` spells them."""
    prefixes = _PREFIX_BY_LENGTH.take(pc.binary_length(numerals))
    return pc.binary_join_element_wise(prefixes, numerals, _PREFIX_BY_LENGTH[0])


def _piece(texts: pa.Array, separator: str, index: int) -> pa.Array:
    """Each text must have that many pieces."""
    pieces = pc.split_pattern(texts, separator, max_splits=index + 1)
    return pieces.values.take(to_arrow(to_numpy(pieces.offsets)[:-1] + index, pa.int64()))
