"""Rows as frames. A row is a run of pieces: the event that wrote it, those it carries values of, and its removal."""

from collections.abc import Iterable
from typing import Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from cdc_assets.replay.columnar.frames import BYTES, FLAG, TEXT, Choice, Form, Frame, Packed, empty_frame
from cdc_assets.replay.columnar.vectors import flags, where
from cdc_assets.replay.forms import TRACES
from cdc_assets.replay.points import Point
from cdc_assets.replay.records import Trace
from cdc_assets.replay.rows import Row

Role = Literal["written", "carried", "removed"]


class _Label(Struct, gc=False):
    """What a piece has besides its trace."""

    key: str
    role: Role = "written"
    names: frozenset[str] = frozenset()
    """The columns that a carried event still gives."""
    is_replaced: bool = False
    """The row is the one that the key had in the files before this one."""
    ended: Point | None = None
    """For a version in history, the commit that ended it."""


ROLE = Choice(get_args(Role))
NAMES = Packed(frozenset[str], frozenset())
_LABELS = Form(_Label, key=TEXT, role=ROLE, names=NAMES, is_replaced=FLAG, ended=BYTES)
PIECES = pa.schema([*_LABELS.schema, *TRACES.schema])
NO_PIECES = empty_frame(PIECES)


def _pieces(labels: Frame, traces: Frame) -> Frame:
    return Frame.from_arrays([*labels.columns, *traces.columns], schema=PIECES)


def pieces_of_events(events: Frame, **labels: pa.Array) -> Frame:
    """One piece for each event."""
    return _pieces(_LABELS.of_columns(len(events), key=events["key"], **labels), TRACES.select(events))


def live_keys(pieces: Frame) -> pa.Array:
    written, removed = (where(pieces["key"], ROLE.among(pieces["role"], [role])) for role in ("written", "removed"))
    return where(written, ~flags(pc.is_in(written, value_set=removed)))


def pieces_of_rows(rows: Iterable[tuple[str, Row, Point | None]], *, are_replaced: bool = False) -> Frame:
    """Each row comes with its key, and with the commit that ended it if it is a version in history."""
    labels: list[_Label] = []
    traces: list[Trace] = []
    for key, row, ended in rows:
        labels.append(_Label(key, is_replaced=are_replaced, ended=ended))
        traces.append(row.written_by)
        for trace, names in row.carried:
            labels.append(_Label(key, "carried", names, are_replaced))
            traces.append(trace)
        if row.removed_by:
            labels.append(_Label(key, "removed", is_replaced=are_replaced))
            traces.append(row.removed_by)
    return _pieces(_LABELS.pack(labels), TRACES.pack(traces))


def rows_of(pieces: Frame) -> dict[str, Row]:
    rows = {}
    for label, trace in zip(_LABELS.unpack(pieces), TRACES.unpack(pieces), strict=True):
        if label.role == "written":
            rows[label.key] = Row(trace)
        elif label.role == "carried":
            rows[label.key].carried += ((trace, label.names),)
        else:
            rows[label.key].removed_by = trace
    return rows
