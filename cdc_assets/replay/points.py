"""Points on the line of commits: at a position, just after one, or at a table's bootstrap. They compare as bytes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.replay.columnar.buffers import of_bytes
from cdc_assets.replay.columnar.vectors import Mask, above, below, contents, excerpts, given, joined, mapped, scalar
from cdc_assets.replay.records import START, Event, Position

Point = bytes

NOWHERE: Point = b""
"""Below everything: the boundary of a table without one, and the place of a problem that affects no table."""
NEVER: Point = b"\xff"
"""Above everything: the stop of a table that goes on, and the cut-off of an ordinary run."""

_AT, _JUST_AFTER, _THROUGH, _BEYOND = b"\0", b"\1", b"\2", b"\3"


def _point(position: Position, relation: bytes) -> Point:
    return (b"\1" + position if position else b"\0") + relation + len(position).to_bytes(2)


def _name(transaction: str | None) -> bytes:
    return b"\0" if transaction is None else b"\1" + transaction.encode() + b"\0"


def at(position: Position) -> Point:
    return _point(position, _AT)


def all_at(positions: pa.Array) -> pa.Array:
    """`at` each. None is START."""
    return joined(
        b"\1", positions, _AT, mapped(pc.binary_length(positions), lambda size: (size or 0).to_bytes(2), of_bytes)
    )


def just_after(position: Position, transaction: str | None) -> Point:
    return _point(position, _JUST_AFTER + _name(transaction))


def through(position: Position) -> Point:
    """A cut-off that takes in the position and all that stands just after it."""
    return _point(position, _THROUGH)


def beyond(position: Position, transaction: str | None) -> Point:
    """Just after the position, and yet outside a cut-off through it."""
    return _point(position, _BEYOND + _name(transaction))


def bootstrap(boundary: Point) -> Point:
    """The least point above the boundary."""
    return boundary + b"\0"


def are_before(points: pa.Array, stop: Point) -> Mask:
    """Mostly nothing stops, and then no point need be looked at."""
    return given(points) if stop == NEVER else below(points, stop)


def are_after(points: pa.Array, cutoff: Point) -> Mask:
    return np.zeros(len(points), np.bool_) if cutoff == NEVER else above(points, cutoff)


def position_of(point: Point) -> Position:
    return point[1 : 1 + int.from_bytes(point[-2:])]


def positions_of(points: pa.Array) -> pa.Array:
    """`position_of` each. Null gives START."""
    text, starts = contents(points.fill_null(scalar(at(START))))
    data, ends = np.frombuffer(text, np.uint8), np.append(starts, len(text))[1:]
    return excerpts(text, starts + 1, starts + 1 + (data[ends - 2].astype(np.int64) << 8 | data[ends - 1]))


def order_of(event: Event) -> bytes:
    """Snapshot rows all come first together. Changes follow by commit, then by their own position."""
    return b"" if event.operation == "snapshot" else event.commit + (event.position or b"")
