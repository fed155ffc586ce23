"""A table's columns, from when each shape was first and last used."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from cdc_assets.contract.caveats import Doubt, Limit
from cdc_assets.replay.job import Job, greatest
from cdc_assets.replay.points import order_of
from cdc_assets.replay.records import INSERTS, START, Event, Position, Shape
from cdc_assets.replay.survey import Survey

Moment = tuple[bytes, tuple[str, ...], tuple[str, ...]]
"""An event's order, and then its shape's names and types, which break ties."""


class Use(Struct, array_like=True):
    first: bytes
    last: bytes
    last_insert: bytes | None = None


Uses = dict[int, Use]
"""By shape."""


def uses_of(events: Sequence[Event]) -> Uses:
    """The events must be in the order in which they apply."""
    shapes = [event.shape for event in events]
    last = dict(zip(shapes, events, strict=True))
    first: dict[int, Event] = {}
    for shape, event in zip(shapes, events, strict=True):
        if shape not in first:
            first[shape] = event
            if len(first) == len(last):
                break
    uses = {shape: Use(order_of(first[shape]), order_of(last[shape])) for shape in first if shape}
    without_insert = set(uses)
    for event in reversed(events):
        if event.operation in INSERTS and event.shape in without_insert:
            uses[event.shape].last_insert = order_of(event)
            without_insert.remove(event.shape)
            if not without_insert:
                break
    return uses


def uses_by_position(events: Iterable[Event]) -> Uses:
    positions: defaultdict[int, list[Position]] = defaultdict(list)
    for event in events:
        positions[event.shape].append(event.position or START)
    return {shape: Use(min(each), max(each)) for shape, each in positions.items() if shape}


def add_uses(total: Uses, more: Uses) -> None:
    for shape, use in more.items():
        known = total.get(shape, use)
        last_insert = greatest(known.last_insert, use.last_insert)
        total[shape] = Use(min(known.first, use.first), max(known.last, use.last), last_insert)


def moment(order: bytes, shape: Shape) -> Moment:
    return order, *shape.tie_break


class Layout(Struct):
    """All that it takes to turn a row into published values."""

    types: dict[str, str]
    valid_after: dict[str, Moment] = {}
    """The last use of a describing schema that lacks the column. Older values are not published."""
    must_be_filled: list[str] = []
    """New columns in which the source's older rows hold something."""

    def is_same(self, other: "Layout") -> bool:
        """Unlike in equality, the order of columns counts."""
        return repr(self) == repr(other)


class _Span(NamedTuple):
    shape: Shape
    first: Moment
    last: Moment
    last_insert: Moment | None


def lay_out(job: Job, survey: Survey, table: str, applied: Uses, sound: Uses) -> tuple[Layout, set[str]]:
    """The table's layout, and the caveats about its columns."""
    spans = sorted(_spans(applied or sound, survey), key=lambda span: span.first)
    appears: dict[str, Moment] = {}
    evidence: dict[str, set[str]] = {}
    for span in spans:
        for name, kind in zip(span.shape.names, span.shape.types, strict=True):
            appears.setdefault(name, span.first)
            evidence.setdefault(name, set()).update([kind] if kind else [])
    if not spans:
        declared = job.reader.declared(table)
        evidence = {name: set() for name in job.rules.tables[table].key} | {n: {kind} for n, kind in declared.items()}
    untyped = {
        name for span in spans for name, kind in zip(span.shape.names, span.shape.types, strict=True) if not kind
    }
    for owner, name, kind in survey.needs:
        if owner == table and name in untyped:
            evidence[name].add(kind)
    describing = [span for span in spans if span.shape.describes]
    names = list(evidence)
    if describing:
        newest = max(describing, key=lambda span: span.last)
        names = [*newest.shape.names, *(name for name, first in appears.items() if first > newest.last)]
    layout = Layout({name: job.reader.widest(evidence[name]) for name in names})
    for name in names:
        _note_if_new(layout, name, describing)
    caveats = {f"{Limit.DROPPED_COLUMN}:{name}" for name in evidence if name not in layout.types}
    if applied and not describing and not any(span.shape.omits_nulls for span in spans):
        caveats |= {f"{Doubt.ABSENT_COLUMN}:{name}" for name in _absent(spans, appears)}
    return layout, caveats


def _spans(uses: Uses, survey: Survey) -> Iterable[_Span]:
    for number, use in uses.items():
        shape = survey.shapes[number]
        last_insert = None if use.last_insert is None else moment(use.last_insert, shape)
        yield _Span(shape, moment(use.first, shape), moment(use.last, shape), last_insert)


def _note_if_new(layout: Layout, name: str, describing: list[_Span]) -> None:
    without = [span for span in describing if name not in span.shape.names]
    if not without:
        return
    former = max(without, key=lambda span: span.last)
    layout.valid_after[name] = former.last
    latter = next((span.shape for span in describing if name in span.shape.names), None)
    if latter and (name in latter.filled or not set(former.shape.names) <= set(latter.names)):
        layout.must_be_filled.append(name)


def _absent(spans: list[_Span], appears: dict[str, Moment]) -> list[str]:
    """The columns that an insert, or an event with a new column, has since come without."""
    telling = max([*appears.values(), *(span.last_insert for span in spans if span.last_insert)], default=None)
    last_seen = {name: span.last for span in sorted(spans, key=lambda span: span.last) for name in span.shape.names}
    return [name for name, last in last_seen.items() if telling and last < telling]
