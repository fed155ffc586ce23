"""From the pieces of some rows to their published columns."""

from functools import cached_property
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.contract.rules import AuditColumn
from cdc_assets.replay.columnar.buffers import of_texts
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import (
    ABSENT,
    Ints,
    Mask,
    above,
    as_column,
    below,
    encode,
    groups_of,
    joined,
    scalar,
    take,
    where,
)
from cdc_assets.replay.columns import Layout
from cdc_assets.replay.forms import OPERATION, UNAVAILABLE
from cdc_assets.replay.job import Job
from cdc_assets.replay.pieces import NAMES, ROLE
from cdc_assets.replay.points import positions_of
from cdc_assets.replay.records import Shape

_PUBLISHED_OPERATIONS = {"update_after": "update", "update_before": "delete"}


class PublishedRows:
    def __init__(self, job: Job, layout: Layout, shapes: dict[int, Shape], pieces: Frame) -> None:
        self._job, self._layout, self._shapes, self._pieces = job, layout, shapes, pieces
        is_written, is_removal = (ROLE.among(pieces["role"], [role]) for role in ("written", "removed"))
        self._written = np.flatnonzero(is_written)
        """For each row, an index into the pieces, like `_last`."""
        self._last = self._written.copy()
        self._last[is_written.cumsum()[is_removal] - 1] = np.flatnonzero(is_removal)
        self.is_live: Mask = self._last == self._written

        self._givers = where(
            pieces.select(["operation", "position", "commit", "shape", "after", "unavailable"]), ~is_removal
        )
        self._own = np.flatnonzero(is_written[~is_removal])
        """For each row, an index into the givers."""
        self._carried: dict[str, list[Ints]] = {}
        """For each column, the givers of which a row carries it."""
        if len(self._givers) > len(self._own):
            codes, distinct = encode(where(pieces["names"], ~is_removal))
            for (_, givers), names in zip(groups_of(codes), NAMES.unpack(distinct), strict=True):
                for name in names:
                    self._carried.setdefault(name, []).append(givers)

    def __len__(self) -> int:
        return len(self._written)

    def table(self) -> pa.Table:
        """With `_cdc_deleted` where the rules keep deleted rows."""
        if self._job.rules.rules.deleted_rows == "keep":
            return self._columns.append_column("_cdc_deleted", as_column(~self.is_live))
        return self._columns

    def history(self) -> pa.Table:
        """The versions that the live rows are."""
        live = self._written[self.is_live]
        valid_from, valid_to = (self._spell(take(self._pieces[name], live)) for name in ("commit", "ended"))
        columns = where(self._columns, self.is_live)
        return columns.append_column("_cdc_valid_from", valid_from).append_column("_cdc_valid_to", valid_to)

    def count_unfilled(self, name: str) -> int:
        """The live rows that have not been given a value for the column."""
        (shapes, numbers), (lists, distinct) = encode(self._givers["shape"]), encode(self._givers["unavailable"])
        gives = np.array([name in self._shapes[number].names for number in numbers.to_pylist()], np.bool_)[shapes]
        gives &= np.array([name not in names for names in UNAVAILABLE.unpack(distinct)], np.bool_)[lists]
        sources = self._sources(name)
        return int((self.is_live & ~(gives[sources] & (sources != ABSENT))).sum())

    @cached_property
    def _columns(self) -> pa.Table:
        """The source's columns, and then the audit columns."""
        types = self._layout.types
        given = self._job.reader.columns(self._givers, self._shapes, types)
        is_plain = len(self._givers) == len(self) and not self._layout.valid_after
        arrays = [
            each if is_plain else take(each, self._sources(name)) for name, each in zip(types, given, strict=True)
        ]
        audit = [name for name in get_args(AuditColumn) if name in self._job.rules.audit_columns]
        return pa.Table.from_arrays([*arrays, *map(self._audit, audit)], [*types, *audit])

    def _sources(self, name: str) -> Ints:
        """For each row, the giver of its value in the column, or ABSENT if that value is stale."""
        sources = self._own.copy()
        for givers in self._carried.get(name, ()):
            sources[self._own.searchsorted(givers) - 1] = givers
        if name in self._layout.valid_after:
            sources[self._are_stale(name)[sources]] = ABSENT
        return sources

    def _are_stale(self, name: str) -> Mask:
        order, *tie_break = self._layout.valid_after[name]
        codes, numbers = encode(self._givers["shape"])
        loses_tie = [self._shapes[number].tie_break < tuple(tie_break) for number in numbers.to_pylist()]
        return below(self._orders, order) | (~above(self._orders, order) & np.array(loses_tie, np.bool_)[codes])

    @cached_property
    def _orders(self) -> pa.Array:
        """What `order_of` gives for each giver."""
        is_snapshot = as_column(OPERATION.among(self._givers["operation"], ["snapshot"]))
        return pc.if_else(is_snapshot, scalar(b""), joined(self._givers["commit"], self._givers["position"]))

    def _spell(self, points: pa.Array) -> pa.Array:
        return self._job.reader.spell_all(positions_of(points))

    def _audit(self, name: AuditColumn) -> pa.Array:
        def of_last(column: str) -> pa.Array:
            return take(self._pieces[column], self._last)

        match name:
            case "_cdc_position":
                return self._spell(of_last("commit"))
            case "_cdc_transaction":
                return of_last("transaction")
            case "_cdc_operation":
                words = [_PUBLISHED_OPERATIONS.get(word, word) for word in OPERATION.words]
                return of_texts(words).take(of_last("operation"))
            case "_cdc_committed_at":
                return of_last("time").view(pa.timestamp("us", "UTC"))
