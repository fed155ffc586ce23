"""Read the images of a batch of events: keys, cells, shapes and the faults of a record (docs/types.md)."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from cdc_assets.contract.caveats import Limit
from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.rules import TableRules
from cdc_assets.formats.batches import Events
from cdc_assets.formats.column_files import json_texts, null_rows, to_arrow
from cdc_assets.formats.normal import EVENTS, Column, Operation, PartFacts, Shape
from cdc_assets.formats.reading import Field, Layout
from cdc_assets.formats.table_readers import TableReaders
from cdc_assets.formats.types.columns import ColumnReader, needed_types

_REMOVES_A_ROW = frozenset((Operation.DELETE, Operation.UPDATE_BEFORE))
_WRITES_NO_ROW = _REMOVES_A_ROW | {Operation.TRUNCATE, Operation.UNKNOWN}
_UPDATE = Operation.UPDATE
_UNDESCRIBED = Field(None)
_MOST_PLANS = 256

Members = tuple[str, ...]


class _Plan(NamedTuple):
    """How to read the new images that have one layout and one list of members."""

    layout: Layout
    readers: dict[str, ColumnReader]
    columns: list[Column]
    absent: tuple[int, ...]
    """The columns that the layout describes and the images lack."""
    shape_ids: dict[tuple[int, ...], int]
    """By the columns that are unavailable."""


class _Reading:
    """What has been read from a batch so far, by the index of the event."""

    def __init__(self, events: Events) -> None:
        self.events = events
        self.keys = np.full(len(events), None, object)
        self.old_keys: dict[int, str | None] = {}
        self.faults: dict[int, str] = {}
        self.fault_subjects: dict[int, str | None] = {}
        self.has_image = np.zeros(len(events), bool)
        self.shape_ids = np.zeros(len(events), np.int64)
        self.cells = np.full(len(events), None, object)

    def blame(self, index: int, reason: Reason, column: str | None = None) -> None:
        """Only an event's first fault counts."""
        if index not in self.faults:
            self.faults[index], self.fault_subjects[index] = reason, column

    def blame_columns(self, index: int, missing: list[str], misfits: list[str]) -> None:
        if missing:
            self.blame(index, Reason.MISSING_KEY, missing[0])
        elif misfits:
            self.blame(index, Reason.BAD_VALUE, min(misfits))

    def columns(self) -> dict[str, Any]:
        sparse: dict[str, Mapping[int, str | None]]
        sparse = {"old_key": self.old_keys, "fault": self.faults, "fault_subject": self.fault_subjects}
        return {name: list(map(found.get, range(len(self.events)))) for name, found in sparse.items() if found} | {
            "key": self.keys.tolist(),
            "shape_id": to_arrow(self.shape_ids[self.has_image], EVENTS.field("shape_id").type, self.has_image),
            "image": json_texts(self.cells[self.has_image].tolist(), self.has_image),
        }


class ImageReader:
    """Notes in `facts` what the images show."""

    def __init__(self, tables: Mapping[str, TableRules], facts: PartFacts) -> None:
        self._tables = {name: _TableImages(name, rules, facts) for name, rules in tables.items()}

    def read(self, events: Events) -> dict[str, Any]:
        """The columns of `normal.EVENTS` that follow from the images. Events that are alike are read together."""
        reading = _Reading(events)
        for index in null_rows(events.finished["position"]):
            if events.table_names[index] in self._tables:
                reading.blame(index, Reason.NO_POSITION)
        members = [
            None if after is None or operation in _WRITES_NO_ROW else tuple(after)
            for operation, after in zip(events.operations, events.afters, strict=True)
        ]
        alike: dict[tuple[str, Layout, Members | None], list[int]] = defaultdict(list)
        for index, likeness in enumerate(zip(events.table_names, events.layouts, members, strict=True)):
            alike[likeness].append(index)
        for (name, layout, names), indices in alike.items():
            if table := self._tables.get(name):
                table.read(reading, indices, layout, names)
        return reading.columns()


class _TableImages:
    def __init__(self, table_name: str, rules: TableRules, facts: PartFacts) -> None:
        self._table_name = table_name
        self._facts = facts
        self._readers = TableReaders(rules)
        self._plans: dict[tuple[Layout, Members], _Plan] = {}

    def read(self, reading: _Reading, indices: list[int], layout: Layout, members: Members | None) -> None:
        """`members` are those of each new image, or None for events that write no row."""
        events = reading.events
        befores, afters = ([images[index] for index in indices] for images in (events.befores, events.afters))
        names = self._facts.column_names.setdefault(self._table_name, set())
        names.update(*filter(None, befores), *(filter(None, afters) if members is None else [members]))
        if members is None:
            return self._read_without_rows(reading, indices, layout, befores)

        plan = self._plans.get((layout, members)) or self._new_plan(layout, members)
        row_by_row = list(chain.from_iterable(map(dict.values, filter(None, afters))))
        values = {name: row_by_row[place :: len(members)] for place, name in enumerate(members)}
        cells: dict[str, Sequence[Any]] = {}
        unavailable: dict[int, Sequence[int]] = {}
        misfits: dict[int, list[str]] = defaultdict(list)
        for place, (name, reader) in enumerate(plan.readers.items()):
            cells[name], unavailable[place], misfit_rows = reader.read(values.get(name) or [None] * len(indices))
            for row in misfit_rows:
                misfits[row].append(name)

        keys = self._readers.keys_of_cells(layout, values, cells, len(indices))
        reading.keys[indices] = keys
        keyless = [] if all(keys) else [row for row, key in enumerate(keys) if key is None]
        for row in {*misfits, *keyless, *self._readers.maybe_moved(layout, befores, values)}:
            self._settle_key(reading, indices[row], layout, misfits.get(row, []))

        is_sound = np.ones(len(indices), bool)
        if reading.faults:
            is_sound[:] = [index not in reading.faults for index in indices]
        if is_sound.any():
            unavailable = {place: [row for row in rows if is_sound[row]] for place, rows in unavailable.items() if rows}
            self._set_images(reading, np.array(indices), is_sound, plan, cells.values(), unavailable)
            self._note_facts(plan, values, is_sound, unavailable)
        return None

    def _read_without_rows(self, reading: _Reading, indices: list[int], layout: Layout, befores: list[Any]) -> None:
        for index, before, key in zip(indices, befores, self._readers.old_keys(layout, befores), strict=True):
            operation = reading.events.operations[index]
            if operation in _REMOVES_A_ROW and before is not None:
                reading.keys[index] = key
                if key is None:
                    reading.blame_columns(index, *self._readers.key(layout, {}, before)[1:])
            elif operation == Operation.UNKNOWN:
                reading.blame(index, Reason.UNKNOWN_OPERATION)
            elif operation != Operation.TRUNCATE:
                reading.blame(index, Reason.MISSING_IMAGE)
                reading.keys[index] = key if operation == _UPDATE else None

    def _settle_key(self, reading: _Reading, index: int, layout: Layout, misfits: list[str]) -> None:
        """For an event whose new image alone does not settle its key."""
        events = reading.events
        before = (events.befores[index] if events.operations[index] == _UPDATE else None) or {}
        new, old = self._readers.key(layout, events.afters[index] or {}, before), self._readers.key(layout, {}, before)
        reading.keys[index] = new.text
        if new.text is not None and old.text not in (None, new.text):
            reading.old_keys[index] = old.text
        reading.blame_columns(index, new.missing, misfits + new.misfits + ([] if old.missing else old.misfits))

    def _set_images(
        self,
        reading: _Reading,
        indices: Any,
        is_sound: Any,
        plan: _Plan,
        cells: Iterable[Sequence[Any]],
        unavailable: Mapping[int, Sequence[int]],
    ) -> None:
        left_out: dict[int, tuple[int, ...]] = defaultdict(tuple)
        for place, rows in unavailable.items():
            for row in rows:
                left_out[row] += (place,)
        for row in np.flatnonzero(is_sound).tolist() if plan.absent else ():
            if reading.events.operations[indices[row]] == _UPDATE:
                left_out[row] += plan.absent
        if len(left_out) < is_sound.sum():
            reading.shape_ids[indices] = self._shape_id(plan, ())
        shape_ids = {places: self._shape_id(plan, places) for places in set(left_out.values())}
        reading.shape_ids[indices[list(left_out)]] = [shape_ids[places] for places in left_out.values()]
        reading.has_image[indices] = is_sound
        images = zip(*cells, strict=True) if plan.columns else [()] * len(indices)
        reading.cells[indices] = np.fromiter(images, object, len(indices))

    def _note_facts(
        self, plan: _Plan, values: Mapping[str, list[Any]], is_sound: Any, unavailable: Mapping[int, Sequence[int]]
    ) -> None:
        caveats = self._facts.caveats.setdefault(self._table_name, set())
        caveats.update(map(str, plan.layout.caveats))
        for place, (name, reader) in enumerate(plan.readers.items()):
            if left_out := unavailable.get(place):
                caveats.add(f"{Limit.LITERAL_PLACEHOLDER}:{name}")
            if reader.published is None and (column := values.get(name)):
                if left_out or not is_sound.all():
                    column = [column[row] for row in np.setdiff1d(np.flatnonzero(is_sound), left_out or []).tolist()]
                if needed := needed_types(column):
                    self._facts.kinds.setdefault(self._table_name, {}).setdefault(name, set()).update(needed)

    def _new_plan(self, layout: Layout, members: Members) -> _Plan:
        if len(self._plans) > _MOST_PLANS:
            self._plans.clear()
        names = (*layout.fields, *members) if layout.describes_table else members
        readers = {name: self._readers.of_column(name, layout) for name in names}
        columns = [
            Column(name, reader.published, is_filled=layout.fields.get(name, _UNDESCRIBED).is_filled)
            for name, reader in readers.items()
        ]
        present = set(members)
        absent = tuple(place for place, name in enumerate(readers) if name not in present)
        self._plans[layout, members] = plan = _Plan(layout, readers, columns, absent, {})
        return plan

    def _shape_id(self, plan: _Plan, unavailable: tuple[int, ...]) -> int:
        if unavailable not in plan.shape_ids:
            columns = list(plan.columns)
            for place in unavailable:
                columns[place] = msgspec.structs.replace(columns[place], is_unavailable=True)
            shape = Shape(self._table_name, tuple(columns), plan.layout.describes_table, plan.layout.omits_nulls)
            shape_id = int(hashlib.md5(msgspec.json.encode(shape), usedforsecurity=False).hexdigest()[:15], 16)
            self._facts.shapes[shape_id], plan.shape_ids[unavailable] = shape, shape_id
        return plan.shape_ids[unavailable]
