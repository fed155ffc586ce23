"""A frame holds structs of one kind, with a column for each field. A form turns the one into the other."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from msgspec import Struct, msgpack

from cdc_assets.replay.columnar.buffers import of_built, of_bytes, of_flags, of_lists, of_numbers, of_texts
from cdc_assets.replay.columnar.vectors import Mask, numbers
from cdc_assets.replay.compiled import Built

Frame: TypeAlias = pa.RecordBatch
Item = TypeVar("Item", bound=Struct)


@dataclass(frozen=True)
class Field:
    type: pa.DataType
    pack: Callable[[Sequence[Any]], pa.Array]
    unpack: Callable[[pa.Array], Iterable[Any]] = pa.Array.to_pylist


TEXT = Field(pa.string(), of_texts)
BYTES = Field(pa.binary(), of_bytes)
FLAG = Field(pa.bool_(), of_flags)
NUMBER = Field(pa.int64(), partial(of_numbers, kind=pa.int64()))
TEXTS = Field(pa.list_(pa.string()), lambda lists: of_lists(lists, of_texts([text for each in lists for text in each])))


class Choice:
    """One of a few words, held as its index."""

    type = pa.uint8()

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        self.codes = {word: code for code, word in enumerate(words)}

    def pack(self, words: Sequence[str]) -> pa.Array:
        codes = bytes(map(self.codes.__getitem__, words))
        return pa.Array.from_buffers(self.type, len(codes), [None, pa.py_buffer(codes)])

    def unpack(self, column: pa.Array) -> Iterable[str]:
        return map(self.words.__getitem__, numbers(column).tolist())

    def among(self, column: pa.Array, words: Iterable[str]) -> Mask:
        is_wanted = np.zeros(len(self.words), np.bool_)
        is_wanted[[self.codes[word] for word in words]] = True
        return is_wanted.take(numbers(column))


class Packed:
    """A value of which few different ones come, held as MessagePack. The usual value is held as null."""

    type = pa.binary()

    def __init__(self, kind: Any, usual: Any) -> None:
        self._decode, self._usual = msgpack.Decoder(kind).decode, usual

    def pack(self, values: Sequence[Any]) -> pa.Array:
        encoded = {value: None if value == self._usual else msgpack.encode(value) for value in set(values)}
        return of_bytes(list(map(encoded.__getitem__, values)))

    def unpack(self, column: pa.Array) -> Iterable[Any]:
        encoded = column.to_pylist()
        values = {each: self._usual if each is None else self._decode(each) for each in set(encoded)}
        return map(values.__getitem__, encoded)


class Form(Generic[Item]):
    def __init__(self, kind: type[Item], **fields: Field | Choice | Packed) -> None:
        """`fields` may name more than the struct has."""
        self._kind = kind
        self._fields = {name: fields[name] for name in kind.__struct_fields__}
        self.schema = pa.schema([(name, field.type) for name, field in self._fields.items()])
        defaults = zip(reversed(kind.__struct_fields__), reversed(kind.__struct_defaults__), strict=False)
        self._defaults = {name: fields[name].pack([default])[0] for name, default in defaults}
        self.empty = empty_frame(self.schema)

    def pack(self, items: Sequence[Struct]) -> Frame:
        """The items may have more fields."""
        if not items:
            return self.empty
        columns = {}
        for name, field in self._fields.items():
            values = list(map(attrgetter(name), items))
            is_constant = values[0] is values[-1] and values.count(values[0]) == len(values) > 1
            columns[name] = pa.repeat(field.pack(values[:1])[0], len(values)) if is_constant else field.pack(values)
        return self.of_columns(len(items), **columns)

    def unpack(self, frame: Frame) -> list[Item]:
        """The frame may have more columns."""
        if not len(frame):
            return []
        return list(map(self._kind, *(field.unpack(frame[name]) for name, field in self._fields.items())))

    def of_columns(self, length: int, **columns: pa.Array) -> Frame:
        """The other fields take their defaults."""
        every = [columns[name] if name in columns else pa.repeat(self._defaults[name], length) for name in self._fields]
        return Frame.from_arrays(every, schema=self.schema)

    def of_built(self, built: dict[str, Built]) -> Frame:
        """From what the compiled module built. The other fields take their defaults."""
        length, _ = next(iter(built.values()))
        return self.of_columns(length, **self.columns_of_built(built)) if length else self.empty

    def columns_of_built(self, built: dict[str, Built]) -> dict[str, pa.Array]:
        return {name: of_built(each, self._fields[name].type) for name, each in built.items()}

    def select(self, frame: Frame) -> Frame:
        """From a frame with more columns."""
        return frame.select(self.schema.names)

    def join(self, frames: Iterable[Frame]) -> Frame:
        filled = [frame for frame in frames if len(frame)]
        return concatenated(filled) if filled else self.empty


def empty_frame(schema: pa.Schema) -> Frame:
    return Frame.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def concatenated(frames: Sequence[Frame]) -> Frame:
    return pa.concat_batches(frames) if len(frames) > 1 else frames[0]


def with_columns(frame: Frame, **columns: pa.Array) -> Frame:
    """The frame with these in place of its own."""
    every = [columns.get(name, column) for name, column in zip(frame.schema.names, frame.columns, strict=True)]
    return Frame.from_arrays(every, schema=frame.schema)
