"""Many events or marks at once, held by column. The writer works on these, whether a reader gave them so or singly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from cdc_assets.formats.column_files import to_arrow
from cdc_assets.formats.normal import EVENTS, MARKS, Operation
from cdc_assets.formats.reading import Event, Image, Layout, Mark
from cdc_assets.formats.types.plain import canonical_json

_PLACING = ("record_id", "position", "framing", "commits_later", "previous_commit", "committed_at")
_MARKED = [name for name in MARKS.names if name not in ("is_record", "digest", "table_name", "event_count")]
_NO_COUNTS, _NONE_LISTED = {None: None}, {"": 0}


@dataclass
class Events:
    placing: dict[str, pa.Array]
    """The columns of `normal.EVENTS` that nothing more is worked out from."""
    table_names: list[str]
    operations: list[Operation]
    transaction_ids: Sequence[str | None]
    befores: list[Image | None]
    afters: list[Image | None]
    layouts: list[Layout]

    @classmethod
    def of(cls, events: Sequence[Event]) -> Self:
        placing = {name: to_arrow(_column(events, name), EVENTS.field(name).type) for name in _PLACING}
        listed = ("table_name", "operation", "transaction_id", "before", "after", "layout")
        return cls(placing, *(_column(events, name) for name in listed))

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        placing = {name: pa.concat_arrays([batch.placing[name] for batch in batches]) for name in _PLACING}
        listed = ("table_names", "operations", "transaction_ids", "befores", "afters", "layouts")
        return cls(placing, *(list(chain.from_iterable(_column(batches, name))) for name in listed))

    def __len__(self) -> int:
        return len(self.operations)

    def columns(self) -> dict[str, Any]:
        """Those of `normal.EVENTS` that need no knowledge of a table."""
        contents = map(canonical_json, zip(self.transaction_ids, self.befores, self.afters, strict=True))
        return self.placing | {
            "table_name": self.table_names,
            "operation": self.operations,
            "transaction_id": self.transaction_ids,
            "content": _digests(contents),
        }


@dataclass
class Marks:
    shared: dict[str, Any]
    """The columns of `normal.MARKS` that are alike in all the rows of a mark. One that is left out is null."""
    counts: Sequence[Mapping[Any, int | None] | None]
    says: Sequence[bytes]
    is_record: Any

    @classmethod
    def of(cls, marks: Sequence[Mark]) -> Self:
        return cls(
            {name: _column(marks, name) for name in _MARKED},
            [mark.counts if mark.table_name is None else {mark.table_name: None} for mark in marks],
            [mark.says or _implied_by(mark) for mark in marks],
            np.array([mark.says is not None for mark in marks]),
        )

    def columns(self) -> dict[str, Any]:
        """A mark is one row for each of its counts."""
        counts: list[Mapping[Any, int | None]] = [
            given or (_NO_COUNTS if given is None else _NONE_LISTED) for given in self.counts
        ]
        origins = np.repeat(np.arange(len(counts)), list(map(len, counts)))
        indices = to_arrow(origins, pa.int64())
        shared = {name: to_arrow(values, MARKS.field(name).type).take(indices) for name, values in self.shared.items()}
        return shared | {
            "is_record": self.is_record[origins] & (np.diff(origins, prepend=-1) > 0),
            "digest": _digests(self.says)[origins],
            "table_name": list(chain.from_iterable(counts)),
            "event_count": [count for given in counts for count in given.values()],
        }


def _implied_by(mark: Mark) -> bytes:
    return f"{mark.kind} {mark.transaction_id} {mark.position} {mark.table_name} {mark.subject} {mark.counts}".encode()


def _column(rows: Sequence[Any], name: str) -> list[Any]:
    return list(map(attrgetter(name), rows))


def _digests(texts: Any) -> Any:
    """The first 15 hex digits of each text's XXH3, as a number."""
    return (np.fromiter(map(xxh3_64_intdigest, texts), np.uint64) >> 4).astype(np.int64)
