"""Judges the images of many events a column at a time. Whatever is not plainly sound goes to `keys.settle`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from types import NoneType
from typing import Any

from cdc_assets.replay.reading.jsontext import parse, parse_all
from cdc_assets.replay.reading.keys import WRITES_A_ROW, Image, key_text, settle
from cdc_assets.replay.reading.layout import Layout
from cdc_assets.replay.reading.terse import terse
from cdc_assets.replay.reading.values.widening import needed_types
from cdc_assets.replay.records import Batch, Event


def judge(events: list[Event], layout: Layout, batch: Batch) -> None:
    """Give each event its shape, keys, fault and terse image, and the batch what follows from their images."""
    writers = []
    for event in events:
        if event.after and event.operation in WRITES_A_ROW:
            writers.append(event)
        else:
            settle(event, layout, None)
    images = parse_all([event.after for event in writers])
    for group in _alike(images):
        _Alike([writers[index] for index in group], [images[index] for index in group], layout).judge(batch)
    if layout.respelled:
        faulty = [parse(event.after) for event in events if event.fault and event.after]
        for name, column in layout.respelled.items():
            if any(column.is_ambiguous(image.get(name)) for image in faulty):
                batch.caveats.add((layout.table, f"ambiguous_spelling:{name}"))


def _alike(images: list[Image]) -> Iterable[Sequence[int]]:
    """The indexes of the images, grouped by their members."""
    members = list(map(tuple, images))
    if members and members.count(members[0]) == len(members):
        return [range(len(members))]
    indexes = defaultdict(list)
    for index, names in enumerate(members):
        indexes[names].append(index)
    return indexes.values()


class _Alike:
    """Events whose new images have the same members in the same order."""

    def __init__(self, events: list[Event], images: list[Image], layout: Layout) -> None:
        self._events, self._images, self._layout = events, images, layout
        self._shape, columns = layout.shape_of(tuple(images[0]))
        self._columns = dict(zip(images[0], columns, strict=True))
        by_column = zip(*map(dict.values, images), strict=True)
        self._values: dict[str, Sequence[Any]] = dict(zip(images[0], by_column, strict=True))
        self._kinds = {name: set(map(type, values)) for name, values in self._values.items()}
        self._unavailable: dict[str, list[int]] = {}
        self._misfits: dict[int, list[str]] = defaultdict(list)

    def judge(self, batch: Batch) -> None:
        batch.shapes[self._shape.id] = self._shape
        for name in self._columns:
            self._check_column(name)
        self._mark_absent_columns()
        unusual = self._assign_plain_keys()
        for index in unusual:
            settle(self._events[index], self._layout, self._images[index], self._misfits.get(index, ()))
        self._report(batch, {index for index in unusual if self._events[index].fault})
        if self._shape.names == tuple(self._columns):
            for event in self._events:
                if event.fault is None:
                    event.after = terse(event.after)

    def _check_column(self, name: str) -> None:
        column, values = self._columns[name], self._values[name]
        if unavailable := self._layout.placeholders.among(values, self._kinds[name]):
            self._unavailable[name] = unavailable
            self._values[name] = values = list(values)
            for index in unavailable:
                values[index] = None
                self._events[index].unavailable += (name,)
            self._kinds[name] = set(map(type, values))
        for index in column.misfits(values, self._kinds[name]):
            self._misfits[index].append(name)

    def _mark_absent_columns(self) -> None:
        if len(self._shape.names) > len(self._columns):
            absent = tuple(name for name in self._shape.names if name not in self._columns)
            for event in self._events:
                if event.operation == "update":
                    event.unavailable += absent

    def _assign_plain_keys(self) -> set[int]:
        """Returns the indexes of the events that need a closer look."""
        layout, shape_id = self._layout, self._shape.id
        if not all(self._is_plain_key(name) for name in layout.key):
            for event in self._events:
                event.shape = shape_id
            return set(range(len(self._events)))
        parts = [self._columns[name].key_parts(self._values[name]) for name in layout.key]
        keys = parts[0] if len(parts) == 1 else map(key_text, zip(*parts, strict=True))
        unusual, updates = set(self._misfits), []
        for index, (event, key) in enumerate(zip(self._events, keys, strict=True)):
            event.key = key
            event.shape = shape_id
            if event.position is None:
                unusual.add(index)
            elif event.before:
                updates.append(index)
        return unusual.union(self._key_may_change(updates))

    def _is_plain_key(self, name: str) -> bool:
        if name not in self._kinds or NoneType in self._kinds[name]:
            return False
        return not any(name in names for names in self._misfits.values())

    def _key_may_change(self, updates: list[int]) -> list[int]:
        if self._layout.new_key != self._layout.old_key:
            return updates
        old_images = parse_all([self._events[index].before for index in updates])
        changed = []
        for name in self._layout.key:
            values = self._values[name]
            if not self._kinds[name].isdisjoint((list, dict)):
                return updates
            for index, old in zip(updates, old_images, strict=True):
                value, new_value = old.get(name), values[index]
                if value != new_value or type(value) is not type(new_value):
                    changed.append(index)
        return changed

    def _report(self, batch: Batch, faulty: set[int]) -> None:
        if len(faulty) == len(self._events):
            return
        table = self._layout.table
        batch.caveats |= self._layout.caveats
        for name, indexes in self._unavailable.items():
            if not faulty.issuperset(indexes):
                batch.caveats.add((table, f"literal_placeholder:{name}"))
        for name, column in self._columns.items():
            if column.typing.type is None:
                values, kinds = self._values[name], self._kinds[name]
                if faulty:
                    values = [value for index, value in enumerate(values) if index not in faulty]
                    kinds = set(map(type, values))
                batch.needs.update((table, name, need) for need in needed_types(values, kinds))
