"""What events of one table have in common when their records carry the same types, and the shapes of their images."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import msgspec

from cdc_assets.contract.rules import Rules
from cdc_assets.replay.reading.placeholders import Placeholders
from cdc_assets.replay.reading.values.columns import Column, column_of
from cdc_assets.replay.reading.values.typenames import UNTYPED, Typing, column_typing
from cdc_assets.replay.records import Shape

_SHAPES_KEPT = 1024


@dataclass(frozen=True)
class Carried:
    """What a record says about its own columns."""

    new: Mapping[str, Typing]
    old: Mapping[str, Typing]
    describes: bool = False
    """Then `new` lists the table's columns in order."""
    filled: frozenset[str] = frozenset()
    omits_nulls: bool = False


NOTHING_CARRIED = Carried({}, {})


class Layout:
    def __init__(
        self,
        rules: Rules,
        table: str,
        carried: Carried,
        placeholders: Placeholders,
        caveats: Iterable[str] = (),
    ) -> None:
        self._export = rules.source
        self._declared = rules.tables[table].columns
        self._shapes: dict[tuple[str, ...], tuple[Shape, list[Column]]] = {}
        self.table = table
        self.carried = carried
        self.placeholders = placeholders
        self.caveats = {(table, caveat) for caveat in caveats}
        """They hold once an event without a fault has a new image."""
        self.key = rules.tables[table].key
        self.new_key = [self._column(name, carried.new) for name in self.key]
        self.old_key = [self._column(name, carried.old) for name in self.key]
        declared = {name: self._column(name, carried.new) for name in self._declared}
        self.respelled = {name: column for name, column in declared.items() if column.typing.respelling}
        self.not_text = {name for name, column in declared.items() if not column.typing.holds_anything}

    def _column(self, name: str, carried: Mapping[str, Typing]) -> Column:
        return column_of(column_typing(self._declared.get(name), carried.get(name, UNTYPED), self._export))

    def shape_of(self, members: tuple[str, ...]) -> tuple[Shape, list[Column]]:
        """The shape of a new image with these members, and the column that reads each member."""
        if members not in self._shapes:
            if len(self._shapes) >= _SHAPES_KEPT:
                self._shapes.clear()
            names = tuple(dict.fromkeys([*self.carried.new, *members])) if self.carried.describes else members
            columns = {name: self._column(name, self.carried.new) for name in names}
            shape = self._shape(names, [column.typing for column in columns.values()])
            self._shapes[members] = shape, [columns[name] for name in members]
        return self._shapes[members]

    def _shape(self, names: tuple[str, ...], typings: list[Typing]) -> Shape:
        types = tuple(typing.published for typing in typings)
        filled = tuple(name for name in names if name in self.carried.filled)
        fields = names, types, self.carried.describes, self.carried.omits_nulls, filled, msgspec.msgpack.encode(typings)
        digest = hashlib.blake2b(msgspec.msgpack.encode(fields), digest_size=8).digest()
        return Shape(int.from_bytes(digest) >> 1 or 1, *fields)


@lru_cache(maxsize=_SHAPES_KEPT)
def columns_in(recipe: bytes) -> list[Column]:
    """The columns of a shape, from its recipe."""
    return [column_of(typing) for typing in msgspec.msgpack.decode(recipe, type=list[Typing])]
