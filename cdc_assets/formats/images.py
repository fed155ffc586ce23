"""Read the images of one table's events: keys, cells, shapes and the faults of a record (docs/types.md)."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from cdc_assets.contract.caveats import Limit
from cdc_assets.contract.column_types import ColumnType, parse_type
from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.rules import TableRules
from cdc_assets.formats.normal import Column, Operation, PartFacts, Shape
from cdc_assets.formats.reading import Event, Field, Image, Layout
from cdc_assets.formats.types.columns import ColumnReader, needed_types
from cdc_assets.formats.types.keys import join_key
from cdc_assets.formats.types.plain import Misfit
from cdc_assets.formats.types.spelling import Spelling

_REMOVES_A_ROW = frozenset((Operation.DELETE, Operation.UPDATE_BEFORE))
_WRITES_NO_ROW = _REMOVES_A_ROW | {Operation.TRUNCATE, Operation.UNKNOWN}
_UNDESCRIBED = Field(None)
_MOST_PLANS = 256
_encode = msgspec.json.Encoder().encode


class _Key(NamedTuple):
    text: str | None
    missing: list[str]
    misfits: list[str]


class _Plan(NamedTuple):
    """How to read the new images that have one layout and one list of members."""

    names: list[str]
    readers: list[ColumnReader]
    columns: list[Column]
    absent: tuple[int, ...]
    """The columns that the layout describes and the images lack."""
    shape_ids: dict[tuple[int, ...], int]
    """By the columns that are unavailable."""


class TableImages:
    """Completes the events of one table in scope, and notes in `facts` what they show."""

    def __init__(self, table_name: str, rules: TableRules, facts: PartFacts) -> None:
        self._table_name = table_name
        self._key_names = rules.key
        self._declared = {name: parse_type(declared) for name, declared in rules.columns.items()}
        self._facts = facts
        self._readers: dict[tuple[ColumnType | None, ColumnType | None, Spelling], ColumnReader] = {}
        self._plans: dict[tuple[Layout, tuple[str, ...]], _Plan] = {}
        self._key_readers: dict[tuple[Layout, bool], list[ColumnReader]] = {}

    def complete(self, events: Sequence[Event]) -> None:
        if len(self._plans) + len(self._key_readers) > _MOST_PLANS:
            self._plans.clear()
            self._key_readers.clear()
        names = self._facts.column_names.setdefault(self._table_name, set())
        names.update(*{tuple(event.before) for event in events if event.before})
        alike: dict[tuple[Layout, tuple[str, ...]], list[Event]] = defaultdict(list)
        for event in events:
            if event.position is None:
                event.fault = Reason.NO_POSITION
            if event.after is None or event.operation in _WRITES_NO_ROW:
                names.update(event.after or ())
                self._complete_without_row(event)
            else:
                alike[event.layout, tuple(event.after)].append(event)
        for (layout, members), group in alike.items():
            names.update(members)
            self._complete_rows(group, layout, members)

    def _complete_without_row(self, event: Event) -> None:
        if event.operation == Operation.UNKNOWN:
            _blame(event, Reason.UNKNOWN_OPERATION)
        elif event.operation in _REMOVES_A_ROW and event.before is not None:
            key = self._read_key(event.layout, {}, event.before)
            event.key = key.text
            _blame_columns(event, key.missing, key.misfits)
        elif event.operation != Operation.TRUNCATE:
            _blame(event, Reason.MISSING_IMAGE)
            if event.operation == Operation.UPDATE:
                event.key = self._read_key(event.layout, {}, event.before or {}).text

    def _complete_rows(self, events: list[Event], layout: Layout, members: tuple[str, ...]) -> None:
        plan = self._plans.get((layout, members)) or self._new_plan(layout, members)
        by_member = zip(*[event.after.values() for event in events if event.after], strict=True)
        values = dict(zip(members, by_member, strict=True))
        nulls = (None,) * len(events)
        cells: dict[str, Sequence[Any]] = {}
        unavailable: dict[int, list[int]] = defaultdict(list)
        misfits: dict[int, list[str]] = defaultdict(list)
        for index, (name, reader) in enumerate(zip(plan.names, plan.readers, strict=True)):
            cells[name], unavailable_rows, misfit_rows = reader.read(values.get(name, nulls))
            for row in unavailable_rows:
                unavailable[row].append(index)
            for row in misfit_rows:
                misfits[row].append(name)

        readers = self._readers_of_key(layout, is_old=False)
        parts = [
            reader.key_parts(values.get(name, nulls), cells.get(name, nulls))
            for name, reader in zip(self._key_names, readers, strict=True)
        ]
        self._set_keys(events, parts, misfits)

        sound = [row for row, event in enumerate(events) if event.fault is None]
        if sound:
            self._set_images(events, plan, list(cells.values()), unavailable)
            self._note_facts(layout, plan, values, sound, unavailable)

    def _set_keys(self, events: list[Event], parts: list[Sequence[Any]], misfits: Mapping[int, list[str]]) -> None:
        """Takes the keys that the new images give. Only an event that they do not settle is read by itself."""
        keys = parts[0] if len(parts) == 1 else [None if None in p else join_key(p) for p in zip(*parts, strict=True)]
        for event, key in zip(events, keys, strict=True):
            event.key = key
        unsettled = {*misfits, *(() if all(keys) else (row for row, key in enumerate(keys) if key is None))}
        layout = events[0].layout
        reads_alike = self._readers_of_key(layout, is_old=True) == self._readers_of_key(layout, is_old=False)
        for name in self._key_names:
            unsettled.update(
                row
                for row, event in enumerate(events)
                if event.before
                and event.after
                and not (
                    (old := event.before.get(name)) == (new := event.after.get(name))
                    and type(old) is type(new)  # True equals 1
                    and reads_alike
                )
            )
        for row in unsettled:
            self._settle_key(events[row], misfits.get(row, []))

    def _settle_key(self, event: Event, misfits: list[str]) -> None:
        before = event.before if event.before and event.operation == Operation.UPDATE else {}
        new = self._read_key(event.layout, event.after or {}, before)
        old = self._read_key(event.layout, {}, before)
        event.key = new.text
        if new.text is not None and old.text != new.text:
            event.old_key = old.text
        _blame_columns(event, new.missing, misfits + new.misfits + ([] if old.missing else old.misfits))

    def _read_key(self, layout: Layout, after: Image, before: Image) -> _Key:
        """Each part comes from `after`, or from `before` if it is absent or unavailable there."""
        parts, missing, misfits = [], [], []
        is_unavailable = layout.spelling.is_unavailable
        for index, name in enumerate(self._key_names):
            is_old = name not in after or is_unavailable(after[name])
            value = before.get(name) if is_old else after[name]
            if value is None or is_unavailable(value):
                missing.append(name)
                continue
            try:
                parts.append(self._readers_of_key(layout, is_old)[index].key_part(value))
            except Misfit:
                misfits.append(name)
        return _Key(None if missing or misfits else join_key(parts), missing, misfits)

    def _set_images(
        self, events: list[Event], plan: _Plan, cells: list[Sequence[Any]], unavailable: Mapping[int, list[int]]
    ) -> None:
        rows = zip(*cells, strict=True) if cells else [()] * len(events)
        for row, (event, image) in enumerate(zip(events, map(_encode, rows), strict=True)):
            if event.fault is None:
                left_out = tuple(unavailable[row]) if row in unavailable else ()
                if plan.absent and event.operation == Operation.UPDATE:
                    left_out += plan.absent
                event.image = image
                event.shape_id = plan.shape_ids.get(left_out) or self._new_shape(event.layout, plan, left_out)

    def _note_facts(
        self,
        layout: Layout,
        plan: _Plan,
        values: Mapping[str, Sequence[Any]],
        sound: list[int],
        unavailable: Mapping[int, list[int]],
    ) -> None:
        left_out: dict[int, set[int]] = defaultdict(set)
        for row in unavailable.keys() & sound:
            for index in unavailable[row]:
                left_out[index].add(row)
        placeholders = {f"{Limit.LITERAL_PLACEHOLDER}:{plan.names[index]}" for index in left_out}
        self._facts.caveats.setdefault(self._table_name, set()).update(map(str, layout.caveats), placeholders)
        for index, (name, reader) in enumerate(zip(plan.names, plan.readers, strict=True)):
            if reader.published is None and (column := values.get(name)):
                if index in left_out or len(sound) < len(column):
                    column = [column[row] for row in sound if row not in left_out[index]]
                if needed := needed_types(column):
                    self._facts.kinds.setdefault(self._table_name, {}).setdefault(name, set()).update(needed)

    def _new_plan(self, layout: Layout, members: tuple[str, ...]) -> _Plan:
        names = list(dict.fromkeys((*layout.fields, *members) if layout.describes_table else members))
        readers = [self._reader(name, layout.fields, layout.spelling) for name in names]
        columns = [
            Column(name, reader.published, is_filled=layout.fields.get(name, _UNDESCRIBED).is_filled)
            for name, reader in zip(names, readers, strict=True)
        ]
        present = set(members)
        absent = tuple(index for index, name in enumerate(names) if name not in present)
        self._plans[layout, members] = plan = _Plan(names, readers, columns, absent, {})
        return plan

    def _new_shape(self, layout: Layout, plan: _Plan, unavailable: tuple[int, ...]) -> int:
        columns = list(plan.columns)
        for index in unavailable:
            columns[index] = msgspec.structs.replace(columns[index], is_unavailable=True)
        shape = Shape(self._table_name, tuple(columns), layout.describes_table, layout.omits_nulls)
        shape_id = int(hashlib.md5(_encode(shape), usedforsecurity=False).hexdigest()[:15], 16)
        self._facts.shapes[shape_id] = shape
        plan.shape_ids[unavailable] = shape_id
        return shape_id

    def _readers_of_key(self, layout: Layout, is_old: bool) -> list[ColumnReader]:
        if (readers := self._key_readers.get((layout, is_old))) is None:
            fields = layout.old_fields if is_old and layout.old_fields is not None else layout.fields
            readers = [self._reader(name, fields, layout.spelling) for name in self._key_names]
            self._key_readers[layout, is_old] = readers
        return readers

    def _reader(self, name: str, fields: Mapping[str, Field], spelling: Spelling) -> ColumnReader:
        given = (self._declared.get(name), fields.get(name, _UNDESCRIBED).type, spelling)
        if (reader := self._readers.get(given)) is None:
            self._readers[given] = reader = ColumnReader(*given)
        return reader


def _blame(event: Event, reason: Reason, column: str | None = None) -> None:
    """Only an event's first fault counts."""
    if event.fault is None:
        event.fault, event.fault_subject = reason, column


def _blame_columns(event: Event, missing: list[str], misfits: list[str]) -> None:
    if missing:
        _blame(event, Reason.MISSING_KEY, missing[0])
    elif misfits:
        _blame(event, Reason.BAD_VALUE, min(misfits))
