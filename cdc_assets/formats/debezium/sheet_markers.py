"""Read a sheet of PostgreSQL's BEGIN or END markers as `markers.py` would, for the rows that are spelled as usual."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.formats.arrays import concatenated, digests, repeated, scalar, take, to_arrow, to_numpy
from cdc_assets.formats.containers.sheets import Sheet
from cdc_assets.formats.debezium.markers import COUNT_LIMIT
from cdc_assets.formats.debezium.record import YEAR_10000_MS
from cdc_assets.formats.debezium.usual import block_ids, integers, piece, positions
from cdc_assets.formats.normal import MarkKind

_MEMBERS = {"status", "id", "event_count", "data_collections", "ts_ms"}
_PLAIN_TABLE = r'^"[^"\\.]+(\.[^"\\.]+)?"$'


def holds_markers(sheet: Sheet) -> bool:
    listed = range(len(sheet.members("data_collections")))
    counts = {("data_collections", n, name) for n in listed for name in ("data_collection", "event_count")}
    return {("status",), ("id",), *counts} <= sheet.slots.keys() and {path[0] for path in sheet.slots} <= _MEMBERS


def read_markers(sheet: Sheet) -> tuple[Any, dict[str, Any]]:
    """The lines that were read, each once for each of its rows in `normal.MARKS`, and the columns of those."""
    listed = len(sheet.members("data_collections"))
    kind = MarkKind.END if listed else MarkKind.BEGIN
    is_usual, ids = block_ids(sheet.texts("id"))
    is_usual &= to_numpy(pc.equal(sheet.texts("status"), scalar(f'"{kind.upper()}"')))
    by_marker = {"transaction_id": piece(ids, ":", 0), "position": positions(piece(ids, ":", 1))}
    if ("ts_ms",) in sheet.slots:
        millis = integers(sheet.texts("ts_ms"))
        is_usual &= (millis > 0) & (millis < YEAR_10000_MS)
        by_marker["committed_at"] = to_arrow(millis * 1000, pa.int64())

    by_count: dict[str, pa.Array] = {}
    counted: list[Any] = ["null"]
    if listed:
        counts_plainly, names, counts = _counts(sheet, listed)
        is_usual &= counts_plainly
        by_count = {"table_name": pc.ascii_trim(names, '"'), "event_count": counts}
        entries = concatenated(names, ":", counts.cast(pa.string()))
        offsets = to_arrow(np.arange(len(sheet) + 1) * listed, pa.int64())
        counted = ["{", pc.binary_join(pa.LargeListArray.from_arrays(offsets, entries), scalar(",")), "}"]
    says = concatenated('[0,"', ids, '",', *counted, "]")  # as `marker_says` spells it

    rows = np.flatnonzero(np.repeat(is_usual, listed or 1))
    origins = rows // (listed or 1)
    columns = {name: take(values, origins) for name, values in by_marker.items()}
    columns |= {name: take(values, rows) for name, values in by_count.items()}
    return sheet.lines[origins], columns | {
        "is_record": np.diff(origins, prepend=-1) > 0,
        "digest": digests(says).view(np.int64)[origins],
        "kind": repeated(kind, len(origins)),
        "needs_begin": np.zeros(len(origins), bool),
    }


def _counts(sheet: Sheet, listed: int) -> tuple[Any, pa.Array, pa.Array]:
    """Which markers count plainly named tables once each; then the quoted names and the counts, sorted by name."""
    quoted, numerals = (
        pa.concat_arrays([sheet.texts("data_collections", n, name) for n in range(listed)])
        for name in ("data_collection", "event_count")
    )
    encoded = quoted.dictionary_encode()
    names = [text[1:-1] for text in encoded.dictionary.to_pylist()]
    codes, counts = to_numpy(encoded.indices), integers(numerals)
    ranks = np.argsort(sorted(range(len(names)), key=names.__getitem__))[codes]
    order = (ranks.reshape(listed, -1).argsort(axis=0) * len(sheet) + np.arange(len(sheet))).T
    is_plain = to_numpy(pc.match_substring_regex(encoded.dictionary, _PLAIN_TABLE))[codes]
    is_usual = (is_plain & (counts >= 0) & (counts < COUNT_LIMIT))[order].all(axis=1)
    is_usual &= (np.diff(ranks[order], axis=1) > 0).all(axis=1)
    return is_usual, take(quoted, order.ravel()), to_arrow(counts[order.ravel()], pa.int64())
