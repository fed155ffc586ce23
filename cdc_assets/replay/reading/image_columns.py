"""From new images that were judged sound to the Arrow arrays of published columns."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import Ints, encode, given, groups_of, where
from cdc_assets.replay.forms import UNAVAILABLE
from cdc_assets.replay.reading.jsontext import parse_all
from cdc_assets.replay.reading.keys import Image
from cdc_assets.replay.reading.layout import columns_in
from cdc_assets.replay.reading.values.arrays import arrow_array
from cdc_assets.replay.reading.values.columns import Column
from cdc_assets.replay.reading.values.direct import direct_array
from cdc_assets.replay.records import Shape

_CHUNK_CELLS = 30_000  # more would not stay in the processor's cache
_LEAST_CHUNK_ROWS = 500


def read_columns(events: Frame, shapes: Mapping[int, Shape], types: Mapping[str, str]) -> list[pa.Array]:
    size = max(_CHUNK_CELLS // (len(types) + 1), _LEAST_CHUNK_ROWS)
    chunks = [_read_chunk(events.slice(start, size), shapes, types) for start in range(0, len(events) or 1, size)]
    return [pa.concat_arrays(arrays) for arrays in zip(*chunks, strict=True)]


def _read_chunk(events: Frame, shapes: Mapping[int, Shape], types: Mapping[str, str]) -> list[pa.Array]:
    images = parse_all(events["after"].to_pylist())
    is_partial = given(events["unavailable"])
    partial = zip(
        np.flatnonzero(is_partial).tolist(), UNAVAILABLE.unpack(where(events["unavailable"], is_partial)), strict=True
    )
    for index, names in partial:
        for name in names:
            images[index][name] = None
    codes, numbers = encode(events["shape"])
    readers = [dict(zip(shapes[n].names, columns_in(shapes[n].recipe), strict=True)) for n in numbers.to_pylist()]
    return [
        _array(_values(images, name), [each.get(name) for each in readers], codes, kind) for name, kind in types.items()
    ]


def _values(images: list[Image], name: str) -> list[Any]:
    return list(map(dict.get, images, repeat(name)))


def _array(values: list[Any], by_shape: list[Column | None], shapes: Ints, kind: str) -> pa.Array:
    """`by_shape` has the column that reads the values of each shape, if that shape has any."""
    columns = {column.typing: column for column in by_shape if column}
    if len(columns) == 1:
        [column] = columns.values()
        array = direct_array(values, column.typing) if column.typing.published == kind else None
        return arrow_array(list(column.read_all(values)), kind) if array is None else array
    for shape, rows in groups_of(shapes):
        if reader := by_shape[shape]:
            for row, form in zip(rows.tolist(), reader.read_all([values[row] for row in rows.tolist()]), strict=True):
                values[row] = form
    return arrow_array(values, kind)
