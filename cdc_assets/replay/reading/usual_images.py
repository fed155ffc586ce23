"""Has the compiled module judge images, and answers its questions. Together they give what `images.judge` would."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cdc_assets.replay.columnar.frames import Frame, with_columns
from cdc_assets.replay.columnar.vectors import given, numbers, where
from cdc_assets.replay.compiled import compiled
from cdc_assets.replay.forms import EVENTS
from cdc_assets.replay.reading.images import judge
from cdc_assets.replay.reading.jsontext import parse
from cdc_assets.replay.reading.layout import Layout
from cdc_assets.replay.reading.placeholders import Placeholders
from cdc_assets.replay.reading.values.columns import Column
from cdc_assets.replay.reading.values.plain_forms import plain_form
from cdc_assets.replay.reading.values.widening import SMALL_INTEGER, needed_types
from cdc_assets.replay.records import Batch, Event, Shape

FEW_IMAGES = 20
"""For fewer than this, a frame costs more than it saves."""

# What can be found of a value, as bits. `native/image_values.hpp` has the same.
_NEEDS = {"BOOLEAN": 1, SMALL_INTEGER: 2, "BIGINT": 4, "DOUBLE": 8, "VARCHAR": 16}
_PLACEHOLDER, _MISFIT = 32, 64
_PLANS_KEPT = 256


class Member:
    """One member of an image. Its methods take the JSON of a value that is not plain."""

    def __init__(self, name: str, column: Column, placeholders: Placeholders) -> None:
        self._column, self._placeholders = column, placeholders
        self.name, self.form = name, plain_form(column.typing)
        self.is_untyped = column.typing.type is None
        self.takes_anything = column.typing.holds_anything or self.form.name == "text"

    def judge(self, json: bytes) -> int:
        value = parse(json)
        if self._placeholders.match(value):
            return _PLACEHOLDER
        if self.is_untyped:
            return sum(_NEEDS[need] for need in needed_types([value], {type(value)}))
        try:
            self._column.read(value)
        except ValueError:
            return _MISFIT
        return 0

    def key_part(self, json: bytes) -> str:
        return self._column.key_part(parse(json))


class Plan(NamedTuple):
    """For the new images that have certain members."""

    layout: Layout
    shape: Shape
    members: list[Member]
    key: list[int]
    """Indexes into `members`."""
    absent: list[str]
    """The columns that the schema describes, and that the images lack."""
    is_terse: bool
    """The images are kept without their names."""


class UsualLayout:
    """A layout as the compiled module reads it."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._plans: dict[bytes, Plan | None] = {}
        self.placeholders = layout.placeholders
        self.reads_keys_alike = layout.new_key == layout.old_key

    @cached_property
    def old_key(self) -> list[Member]:
        return self._members(self._layout.key, self._layout.old_key)

    def plan(self, names: bytes) -> Plan | None:
        """From a JSON array. None if a name comes twice, or a key column does not come."""
        if names not in self._plans:
            if len(self._plans) >= _PLANS_KEPT:
                self._plans.clear()
            self._plans[names] = self._make_plan(tuple(parse(names)))
        return self._plans[names]

    def _make_plan(self, names: tuple[str, ...]) -> Plan | None:
        layout, distinct = self._layout, set(names)
        if len(distinct) < len(names) or not distinct.issuperset(layout.key):
            return None
        shape, columns = layout.shape_of(names)
        absent = [name for name in shape.names if name not in distinct]
        key = list(map(names.index, layout.key))
        return Plan(layout, shape, self._members(names, columns), key, absent, shape.names == names)

    def _members(self, names: Sequence[str], columns: list[Column]) -> list[Member]:
        return [Member(name, column, self.placeholders) for name, column in zip(names, columns, strict=True)]


def note_plans(used: Iterable[tuple[Plan, list[int]]], batch: Batch) -> None:
    """Each plan comes with all that was found of each member."""
    for plan, findings in used:
        table = plan.layout.table
        batch.shapes[plan.shape.id] = plan.shape
        batch.caveats |= plan.layout.caveats
        for member, found in zip(plan.members, findings, strict=True):
            if found & _PLACEHOLDER:
                batch.caveats.add((table, f"literal_placeholder:{member.name}"))
            if found:
                batch.needs.update((table, member.name, need) for need, bit in _NEEDS.items() if found & bit)


def judge_events(events: list[Event], layout: Layout, usual: UsualLayout, batch: Batch) -> None:
    """Add the events to the batch, each with its shape, keys and fault."""
    if len(events) >= FEW_IMAGES and (native := compiled()):
        placed: Frame = EVENTS.pack([event for event in events if event.position is not None])
        operations = numbers(placed["operation"]).astype(np.uint8).data
        verdicts, used = native.judge_images(usual, operations, placed["before"], placed["after"])
        judged = with_columns(placed, **EVENTS.columns_of_built(verdicts))
        batch.event_frames.append(where(judged, is_usual := given(judged["key"])))
        note_plans(used, batch)
        is_taken = iter(is_usual.tolist())
        events = [event for event in events if event.position is None or not next(is_taken)]
    judge(events, layout, batch)
    batch.events += events
