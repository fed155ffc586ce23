"""Read the images of a sheet's events as `images.py` would, for the rows that have no fault and keep their key."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.formats.arrays import concatenated, digests, joined_bytes, json_texts, scalar, to_arrow, to_numpy
from cdc_assets.formats.containers.sheets import Sheet
from cdc_assets.formats.images import TableImages
from cdc_assets.formats.reading import Layout
from cdc_assets.formats.types.plain import canonical_json, parse_json


class SheetImage:
    """The old or the new image of each row. Its `texts` are canonical JSON."""

    def __init__(self, sheet: Sheet, name: str) -> None:
        self.texts = {member: sheet.texts(name, member) for member in sheet.members(name)}
        for member, texts in self.texts.items():
            if _may_be_respelled(texts):
                self.texts[member] = json_texts(self.values(member))

    def values(self, member: str) -> list[Any]:
        values: list[Any] = parse_json(b"[%b]" % joined_bytes(concatenated(self.texts[member], ","))[:-1])
        return values

    def canonical_pieces(self) -> Iterator[pa.Array | str]:
        for place, member in enumerate(sorted(self.texts)):
            yield from (f"{',' if place else '{'}{canonical_json(member).decode()}:", self.texts[member])
        yield "}" if self.texts else "null"


def content_digests(transaction_ids: pa.Array | None, before: SheetImage, after: SheetImage) -> Any:
    """As `batches.content_digest` gives them. The ids must need no escape."""
    opening = ["[null,"] if transaction_ids is None else ['["', transaction_ids, '",']
    pieces = [*opening, *before.canonical_pieces(), ",", *after.canonical_pieces(), "]"]
    return (digests(concatenated(*pieces)) >> 4).astype(np.int64)


def read_removals(
    table: TableImages, layout: Layout, before: SheetImage, after: SheetImage
) -> tuple[Any, dict[str, Any]]:
    """Which rows were read, and the columns of `normal.EVENTS` that follow from their images."""
    table.note_names([*before.texts, *after.texts])
    keys = table.readers.old_keys(layout, {name: before.values(name) for name in table.readers.key_names})
    return _has_key(keys), {"key": keys}


def read_writes(
    table: TableImages, layout: Layout, before: SheetImage, after: SheetImage
) -> tuple[Any, dict[str, Any]]:
    """The same for events that write a row, in a layout that describes nothing."""
    table.note_names([*before.texts, *after.texts])
    values = {member: after.values(member) for member in after.texts}
    plan = table.plan(layout, tuple(values))
    rows = plan.read(values, len(next(iter(values.values()))))
    is_read = _has_key(rows.keys)
    for column in rows.columns.values():
        is_read[list(column.misfits)] = False
    for name in before.texts.keys() & table.readers.key_names:
        is_read &= to_numpy(pc.equal(before.texts[name], after.texts[name]))
    if not is_read.any():
        return is_read, {}

    pieces: list[pa.Array | str] = []
    for name, column in rows.columns.items():
        pieces += [
            "," if pieces else "[",
            after.texts[name] if column.cells is values[name] else json_texts(column.cells),
        ]
    shape_ids = to_arrow(plan.accept(rows, is_read), pa.int64())
    return is_read, {"key": rows.keys, "shape_id": shape_ids, "image": concatenated(*pieces, "]")}


def _may_be_respelled(texts: pa.Array) -> bool:
    """Only an escape and the integer -0 have another canonical spelling."""
    return b"\\" in joined_bytes(texts) or pc.equal(texts, scalar("-0")).true_count > 0


def _has_key(keys: Sequence[str | None]) -> Any:
    return np.ones(len(keys), bool) if all(keys) else np.array([key is not None for key in keys])
