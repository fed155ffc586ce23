"""Find a layout's fields in a record, and match its patterns."""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import translate
from functools import lru_cache
from operator import methodcaller
from typing import Any

from cdc_assets.contract.layouts import FILE_FIELD, Condition
from cdc_assets.formats.debezium.schemas import Schema, read_field
from cdc_assets.formats.respelling import WHITE_SPACE
from cdc_assets.formats.types.encodings import Decode, decoder
from cdc_assets.formats.types.plain import Misfit, plain_text

Record = dict[str, Any]
Text = Callable[[Record], str | None]
_COUNT = re.compile(r"[0-9]{1,15}")


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    either = re.compile("|".join(translate(pattern.lower()) for pattern in patterns) or "(?!)")
    return lru_cache(maxsize=64)(lambda text: either.match(text.lower()) is not None)


def members_of(schema: Schema | None) -> dict[str, Schema]:
    return {member["field"]: member for member in (schema or {}).get("fields", ())}


class Fields:
    """Compiles fields for the records of one file that have one form: any JSON, or rows with these `columns`."""

    def __init__(self, file_name: str, columns: Mapping[str, Schema] | None) -> None:
        self._file_name = file_name
        self.columns = columns

    def text(self, field: str | None) -> Text:
        alternatives = [self._text_of(name) for name in field.split("|")] if field else []
        if len(alternatives) == 1:
            return alternatives[0]

        def first_with_a_value(record: Record) -> str | None:
            for alternative in alternatives:
                if text := alternative(record):
                    return text
            return None

        return first_with_a_value

    def count(self, field: str | None) -> Callable[[Record], int | None]:
        if field is None:
            return lambda record: None
        text = self.text(field)
        return lambda record: int(found) if (found := text(record)) and _COUNT.fullmatch(found) else None

    def condition(self, condition: Condition) -> Callable[[Record], bool]:
        tests = [(self.text(field), matcher(patterns)) for field, patterns in condition.items()]

        def holds(record: Record) -> bool:
            for text, matches in tests:
                if (found := text(record)) is None or not matches(found):
                    return False
            return bool(tests)

        return holds

    def value(self, name: str) -> Callable[[Record], Any]:
        """For one alternative."""
        steps = self.steps(name)
        if len(steps) == 1:
            return methodcaller("get", steps[0])

        def follow(record: Record) -> Any:
            if name in record:
                return record[name]
            value: Any = record
            for step in steps:
                value = value.get(step) if type(value) is dict else _item(value, step)
            return value

        return follow

    def steps(self, name: str) -> list[str]:
        if column := self._column(name):
            return [column]
        first, *rest = name.split(".")
        return [self._column(first) or first, *rest]

    def schema(self, name: str) -> Schema | None:
        first, *rest = self.steps(name)
        schema = (self.columns or {}).get(first)
        for step in rest:
            schema = members_of(schema).get(step)
        return schema

    def _column(self, name: str) -> str | None:
        columns = self.columns or {}
        return name if name in columns else next((column for column in columns if column.lower() == name.lower()), None)

    def _text_of(self, name: str) -> Text:
        if name == FILE_FIELD:
            return lambda record: self._file_name
        value_in = self.value(name)
        carried = read_field(self.schema(name) or {}).type
        decode: Decode = decoder(carried.encoding, carried.parameter) if carried else plain_text

        def text(record: Record) -> str | None:
            value = value_in(record)
            if value is None or type(value) in (dict, list):
                return None
            if type(value) is int and carried is None:
                return str(value)
            try:
                return decode(value).strip(WHITE_SPACE) or None
            except Misfit:
                return None

        return text


def _item(value: Any, step: str) -> Any:
    is_index = type(value) is list and _COUNT.fullmatch(step) and int(step) < len(value)
    return value[int(step)] if is_index else None
