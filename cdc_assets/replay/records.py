"""What reading a kept file yields, and what the fold asks of a reader. Nothing here knows a producer."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, Self

import pyarrow as pa
from msgspec import Struct

from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.columnar.frames import Frame

Position = bytes
"""Compares as the source position does. The first byte is the index of its log, and none is a prefix of another."""

START: Position = b""
"""Before everything: where a snapshot row stands when neither it nor the rules give a position."""

Operation = Literal[
    "snapshot", "insert", "update", "upsert", "delete", "truncate", "update_before", "update_after", "unknown"
]
Framing = Literal["framed", "alone", "loose"]
MarkKind = Literal["first", "first_in_table", "last_in_table", "last"]

INSERTS = frozenset({"insert", "update_after"})
DELETES = frozenset({"delete", "update_before"})


class Event(Struct, array_like=True, gc=False):
    """One delivered copy of a row change, a snapshot row or a truncate."""

    table: str
    operation: Operation
    position: Position | None
    key: str | None
    """None out of scope, for a truncate, and where a fault hides it."""
    transaction: str | None
    framing: Framing
    time: int | None
    """Microseconds since 1970."""
    link: Position | None
    shape: int
    """The `Shape.id` of the new image, or 0 if there is none or the table is out of scope."""
    before: bytes
    after: bytes
    """Both images are in a form that only the reader knows. Equal bytes and shape mean equal content."""
    interleaved: bool = False
    """Its log interleaves transactions."""
    unavailable: tuple[str, ...] = ()
    """The columns of the new image that hold a placeholder."""
    old_key: str | None = None
    """Set only where it differs from `key`."""
    variant: str | None = None
    """The content digest. Set exactly when `key` or `position` is None, as it is then part of the identity."""
    fault: str | None = None
    subject: str | None = None
    at_least: int = 0
    """Its ordinal shows that its transaction has at least this many events."""
    commit: bytes = b""
    """Left for the replay to fill in. It stays empty for a change with neither a position nor an end marker."""
    identity: int = 0
    """Left for the replay to fill in: a digest of the identity."""


class Member(Struct, gc=False):
    """What a transaction needs to know of an event."""

    table: str
    position: Position | None
    transaction: str | None
    framing: Framing
    time: int | None
    link: Position | None
    interleaved: bool
    at_least: int
    identity: int


class Listing(Struct, gc=False):
    """What is noted of every distinct event, in scope or not."""

    table: str
    operation: Operation
    position: Position | None
    key: str | None
    time: int | None


class Trace(Struct, gc=False):
    """What a row keeps of an event."""

    operation: Operation
    position: Position | None
    transaction: str | None
    time: int | None
    shape: int
    after: bytes
    unavailable: tuple[str, ...]
    commit: bytes

    @classmethod
    def of(cls, e: Event) -> Self:
        return cls(e.operation, e.position, e.transaction, e.time, e.shape, e.after, e.unavailable, e.commit)


class Marker(Struct, array_like=True, gc=False, frozen=True):
    """The begin or the end of a transaction."""

    is_end: bool
    transaction: str
    position: Position | None
    time: int | None = None
    counts: tuple[tuple[str, int], ...] | None = None
    """Declared events by table, sorted. Where these are given, `total` is not judged."""
    total: int | None = None
    link: Position | None = None
    interleaved: bool = False
    needs_begin: bool = False
    fallback: Position | None = None
    """A transaction without any position commits here."""
    series: str | None = None
    number: int = 0
    """With `series`, its GTID."""
    implied: bool = False
    """It is a flag on a row, and so no record of its own."""
    identity: int = 0
    """Left for the replay to fill in: a digest of all the rest."""


class SnapshotMark(NamedTuple):
    """A mark on a snapshot row or on a control record. It is no record of its own."""

    position: Position
    table: str | None
    kind: MarkKind


class Shape(Struct, frozen=True):
    """The columns of a new image, in the image's order."""

    id: int
    """Between 1 and 2**63, and a digest of the other fields, so the same in every process."""
    names: tuple[str, ...]
    types: tuple[str | None, ...]
    """Carried or declared. None where the value is untyped."""
    describes: bool = False
    """An embedded schema describes the table."""
    omits_nulls: bool = False
    filled: tuple[str, ...] = ()
    """The columns that the schema gives a default or forbids null."""
    recipe: bytes = b""
    """Whatever else the reader needs to decode such an image."""

    @property
    def tie_break(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.names, tuple(kind or "" for kind in self.types)


@dataclass
class Batch:
    """Some records of some files."""

    record_count: int = 0
    """Counted by the splitter: events, markers that are not implied, controls and unreadable records."""
    events: list[Event] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    event_frames: list[Frame] = field(default_factory=list)
    """More events, which were read as columns. No record is both here and in `events`."""
    marker_frames: list[Frame] = field(default_factory=list)
    marks: set[SnapshotMark] = field(default_factory=set)
    snapshot_markers: list[SnapshotMark] = field(default_factory=list)
    """Records that are only a mark. Equal ones are repeats. Each is in `marks` too, and not in `controls`."""
    controls: int = 0
    """Control records other than markers."""
    unreadable: list[tuple[str | None, str]] = field(default_factory=list)
    """The table, if known, and the digest of each."""
    shapes: dict[int, Shape] = field(default_factory=dict)
    """Every shape that the events name."""
    needs: set[tuple[str, str, str]] = field(default_factory=set)
    """A table, a column and a type that an untyped value of it needs, in an event without a fault."""
    log_names: set[tuple[int, str]] = field(default_factory=set)
    """The index of a log, and a name that one of its events carries."""
    caveats: set[tuple[str | None, str]] = field(default_factory=set)
    """A table (None for all) and an entry that the producer's page adds to its `unproven` list."""


class Reader(Protocol):
    """Reads one export. `reading.reader.open_reader(rules)` makes one, cheaply, in each task."""

    def read(self, files: Sequence[KeptFile]) -> Iterator[Batch]:
        """Every record of the files, in batches of at most about 24 MB of input."""

    def variant(self, event: Event, shape: Shape | None) -> str:
        """The digest of the event's content, compared by value."""

    def position(self, text: str, log: int = 0) -> Position:
        """Raises ValueError unless `text` is a position in the source's spelling."""

    def spell(self, position: Position) -> str:
        """Never asked about START."""

    def spell_all(self, positions: pa.Array, /) -> pa.Array:
        """Null for null, and for START."""

    def declared(self, table: str) -> dict[str, str]:
        """The published type of each column that the rules declare, in their order."""

    def widest(self, types: Collection[str]) -> str:
        """The type that holds all of these, or VARCHAR if there is none."""

    def columns(self, events: Frame, shapes: Mapping[int, Shape], types: Mapping[str, str]) -> list[pa.Array]:
        """The events' new images as columns of these types. What is absent or unavailable is null."""
