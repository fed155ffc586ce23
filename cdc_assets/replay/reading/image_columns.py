"""From new images that were judged sound to the Arrow arrays of published columns."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.buffers import of_built
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import Ints, encode, given, groups_of, take, where
from cdc_assets.replay.compiled import Built, Module, compiled
from cdc_assets.replay.forms import UNAVAILABLE
from cdc_assets.replay.reading.jsontext import parse_all
from cdc_assets.replay.reading.layout import columns_in
from cdc_assets.replay.reading.terse import named
from cdc_assets.replay.reading.values.arrays import arrow_array, arrow_type
from cdc_assets.replay.reading.values.columns import Column
from cdc_assets.replay.reading.values.plain_forms import NOT_PLAIN, PlainForm, plain_form
from cdc_assets.replay.reading.values.typenames import UNTYPED, Typing
from cdc_assets.replay.records import Shape

_CHUNK_CELLS = 30_000  # more would not stay in the processor's cache
_LEAST_CHUNK_ROWS = 500


class _Target:
    """A published column."""

    def __init__(self, kind: str, by_shape: list[Column | None]) -> None:
        """`by_shape` has the column that reads the values of each shape, if that shape has any."""
        self._kind, self._by_shape = kind, by_shape
        typings = {column.typing for column in by_shape if column}
        forms = {self._form(Typing(kind) if typing == UNTYPED else typing) for typing in typings}
        self.form = forms.pop() if len(forms) == 1 else NOT_PLAIN

    def _form(self, typing: Typing) -> PlainForm:
        return plain_form(typing) if typing.published == self._kind else NOT_PLAIN

    def cast(self, values: list[Any], shapes: Ints) -> pa.Array:
        for shape, rows in groups_of(shapes):
            if not (reader := self._by_shape[shape]):
                continue
            if len(rows) == len(values):
                return arrow_array(list(reader.read_all(values)), self._kind)
            for row, form in zip(rows.tolist(), reader.read_all([values[row] for row in rows.tolist()]), strict=True):
                values[row] = form
        return arrow_array(values, self._kind)

    def complete(self, plain: Built, other_rows: Ints, others: pa.Array, shapes: Ints) -> pa.Array:
        """From what the compiled module read, and the JSON of the values that it set aside."""
        arrays, indexes = [_of_plain(plain, arrow_type(self._kind), self.form)], np.arange(len(shapes))
        for start in range(0, len(others), _CHUNK_CELLS):
            chunk = slice(start, start + _CHUNK_CELLS)
            arrays.append(self.cast(parse_all(others[chunk].to_pylist()), shapes[other_rows[chunk]]))
        indexes[other_rows] = len(shapes) + np.arange(len(others))
        return take(pa.concat_arrays(arrays), indexes) if len(others) else arrays[0]


def read_columns(events: Frame, shapes: Mapping[int, Shape], types: Mapping[str, str]) -> list[pa.Array]:
    codes, numbers = encode(events["shape"])
    used = [shapes[number] for number in numbers.to_pylist()]
    readers = [dict(zip(shape.names, columns_in(shape.recipe), strict=True)) for shape in used]
    targets = {name: _Target(kind, [each.get(name) for each in readers]) for name, kind in types.items()}
    if (native := compiled()) and (arrays := _read_compiled(native, events, codes, used, targets)):
        return arrays
    size = max(_CHUNK_CELLS // (len(types) + 1), _LEAST_CHUNK_ROWS)
    starts = range(0, len(events) or 1, size)
    chunks = [_read_chunk(events.slice(start, size), codes[start : start + size], used, targets) for start in starts]
    return [pa.concat_arrays(arrays) for arrays in zip(*chunks, strict=True)]


def _read_chunk(events: Frame, shapes: Ints, used: list[Shape], targets: dict[str, _Target]) -> list[pa.Array]:
    """`shapes` are indexes into `used`."""
    parsed = parse_all(events["after"].to_pylist())
    images = [named(image, used[shape].names) for image, shape in zip(parsed, shapes.tolist(), strict=True)]
    is_partial = given(events["unavailable"])
    partial = zip(
        np.flatnonzero(is_partial).tolist(), UNAVAILABLE.unpack(where(events["unavailable"], is_partial)), strict=True
    )
    for index, names in partial:
        for name in names:
            images[index][name] = None
    return [target.cast(list(map(dict.get, images, repeat(name))), shapes) for name, target in targets.items()]


def _read_compiled(
    native: Module, events: Frame, shapes: Ints, used: list[Shape], targets: dict[str, _Target]
) -> list[pa.Array]:
    """Nothing if an image is too deep or too large for the compiled module."""
    codes, distinct = encode(events["unavailable"])
    places = {name: place for place, name in enumerate(targets)}
    gaps = [[places[name] for name in names if name in places] for names in UNAVAILABLE.unpack(distinct)]
    members = [[places.get(name) for name in shape.names] for shape in used]
    forms = [each.form for each in targets.values()]
    found = native.read_columns(events["after"], list(targets), forms, shapes, members, codes, gaps)
    return [
        target.complete(plain, np.frombuffer(rows, np.int64), of_built(others, pa.binary()), shapes)
        for target, (plain, rows, others) in zip(targets.values(), found or (), strict=False)
    ]


def _of_plain(plain: Built, kind: pa.DataType, form: PlainForm) -> pa.Array:
    """The compiled module gives every number but a decimal in 64 bits."""
    if form == NOT_PLAIN:
        return pa.nulls(plain[0], kind)
    if form.name == "single":
        return of_built(plain, pa.float64()).cast(kind)
    if (pa.types.is_integer(kind) or pa.types.is_date(kind)) and kind.bit_width < 64:
        return of_built(plain, pa.int64()).cast(pa.int32() if pa.types.is_date(kind) else kind).view(kind)
    return of_built(plain, kind)
