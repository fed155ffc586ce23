"""What the compiled reader is told about a table's images, and how it reports what they show."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from cdc_assets.formats.images import TableImages
from cdc_assets.formats.reading import ImageLayout
from cdc_assets.formats.types.columns import ColumnReader
from cdc_assets.formats.types.plain import Misfit, parse_json
from cdc_assets.formats.types.usual_forms import Usual, usual_form


class NativeColumn(NamedTuple):
    member: int | None
    """Its place in the image, if it has one."""
    is_untyped: bool
    usual: Usual
    cell: Callable[[bytes], str | None]
    """From the JSON text of any other value. None for a misfit."""
    key_part: Callable[[bytes], str | None]


class NativePlan:
    """For the images that have one layout and one list of members."""

    def __init__(self, table: TableImages, layout: ImageLayout, members: Sequence[str]) -> None:
        self._table, self._members = table, members
        self._plan = table.plan(layout, tuple(members))
        self._names = list(self._plan.readers)
        places = {name: place for place, name in enumerate(members)}
        self.columns = [_column(reader, places.get(name)) for name, reader in self._plan.readers.items()]
        self.key = [self._names.index(name) if name in places else None for name in table.readers.key_names]

    def note_names(self) -> None:
        self._table.note_names(self._members)

    def note_kinds(self, column: int, samples: bytes) -> None:
        self._plan.note_kinds(self._names[column], parse_json(samples))

    def accept(self, is_update: bool, unavailable: Sequence[int]) -> int:
        """Notes a sound new image, and gives the id of its shape."""
        return self._plan.accept_one([self._names[column] for column in unavailable], is_update)


def _column(reader: ColumnReader, member: int | None) -> NativeColumn:
    cell, key_part = (partial(_from_json, read) for read in (reader.cell, reader.key_part))
    return NativeColumn(member, reader.published is None, usual_form(reader), cell, key_part)


def _from_json(read: Callable[[Any], str], text: bytes) -> str | None:
    try:
        return read(parse_json(text))
    except Misfit:
        return None
