"""Reads the values of one column, one at a time or many at once."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from types import NoneType
from typing import Any

from msgspec import Raw

from cdc_assets.replay.reading.jsontext import canonical, plain_text
from cdc_assets.replay.reading.values import shortcuts
from cdc_assets.replay.reading.values.casts import cast_to
from cdc_assets.replay.reading.values.encodings import text_by
from cdc_assets.replay.reading.values.respelling import WHITE_SPACE, Ambiguous, respeller
from cdc_assets.replay.reading.values.typenames import Typing

_PG_ELEMENT = r'"(?:[^"\\]|\\.)*+"|[^{},"\\]++'
_PG_ARRAY = re.compile(rf"\{{(?:(?:{_PG_ELEMENT})(?:,(?:{_PG_ELEMENT}))*+)?\}}", re.DOTALL)
_PG_ELEMENTS = re.compile(_PG_ELEMENT, re.DOTALL)
_PG_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def canonical_text(form: Any) -> str:
    if type(form) is list:
        return canonical([None if element is None else plain_text(element) for element in form]).decode()
    return plain_text(form)


class Column:
    """Gives each value's canonical form (see `casts`), or a list of them in an array column."""

    def __init__(self, typing: Typing) -> None:
        self.typing = typing
        self._text = text_by(typing.encoding, typing.size)
        self._cast: Callable[[str], Any] = cast_to(typing.type or "VARCHAR")
        self._are_canonical = shortcuts.canonical_test(typing)
        self._surely_fit = shortcuts.fit_test(typing)
        self._has_scale = typing.is_fractional
        self._respell = respeller(typing.type or "", *typing.respelling) if typing.respelling else None

    def is_ambiguous(self, value: Any) -> bool:
        try:
            self.read(value)
        except ValueError as error:
            return isinstance(error, Ambiguous)
        return False

    def read(self, value: Any) -> Any:
        """Raises ValueError unless the value fits."""
        if value is None:
            return None
        if self._respell and type(value) is str:
            value = self._respell(value.strip(WHITE_SPACE))
        if self.typing.is_array:
            return [None if element is None else self._scalar(element) for element in _elements(value)]
        return self._scalar(value)

    def _scalar(self, value: Any) -> Any:
        try:
            text = self._text(value)
        except ValueError:
            if not self.typing.holds_anything:
                raise
            text = plain_text(value)
        return self._cast(text)

    def key_part(self, value: Any) -> str:
        text = canonical_text(self.read(value))
        has_scale = self._has_scale or (self.typing.type is None and type(value) is Raw)
        if has_scale and "." in text and "e" not in text.lower():
            return text.rstrip("0").removesuffix(".")
        return text

    def key_parts(self, values: Sequence[Any]) -> Sequence[str]:
        """For values that are not null, and that fit."""
        kinds = set(map(type, values))
        if not self._has_scale and kinds <= {int, str} and self._are_canonical(values, kinds):
            return list(map(str, values))
        return list(map(self.key_part, values))

    def misfits(self, values: Sequence[Any], kinds: set[type]) -> list[int]:
        """The indexes of the values that do not fit. `kinds` holds their Python types."""
        if self.typing.type is None or self.typing.holds_anything:
            return []
        given, kinds = _without_nulls(values, kinds)
        if not given or self._are_canonical(given, kinds) or self._surely_fit(given, kinds):
            return []
        return [index for index, value in enumerate(values) if value is not None and self._or_null(value) is None]

    def read_all(self, values: Sequence[Any]) -> Sequence[Any]:
        """Null for what does not fit, which among sound events is only a placeholder."""
        given, kinds = _without_nulls(values, set(map(type, values)))
        if not given or self._are_canonical(given, kinds):
            return values
        return list(map(self._or_null, values))

    def _or_null(self, value: Any) -> Any:
        try:
            return self.read(value)
        except ValueError:
            return None


column_of = lru_cache(maxsize=4096)(Column)


def _without_nulls(values: Sequence[Any], kinds: set[type]) -> tuple[Sequence[Any], set[type]]:
    if NoneType not in kinds:
        return values, kinds
    return [value for value in values if value is not None], kinds - {NoneType}


def _elements(value: Any) -> list[Any]:
    if type(value) is list:
        return value
    if type(value) is not str or not _PG_ARRAY.fullmatch(value):
        raise ValueError("not an array")
    return [
        None if element == "NULL" else _PG_ESCAPE.sub(r"\1", element[1:-1]) if element[0] == '"' else element
        for element in _PG_ELEMENTS.findall(value)
    ]
