"""The spellings of a value that the producer did not send."""

import base64
import hashlib
import uuid
from collections.abc import Iterable, Sequence
from types import NoneType
from typing import Any

from cdc_assets.replay.reading.jsontext import canonical, plain_text


class Placeholders:
    def __init__(self, strings: Iterable[str] = (), structures: Iterable[Any] = ()) -> None:
        self.strings = frozenset(strings)
        self._structures = list(structures)
        self.leads = {plain_text(lead) for each in self._structures for lead in list(each)[:1] or [""]}
        """The first element or the only name of each structure, or the empty text if it has neither."""

    def match(self, value: Any) -> bool:
        if type(value) is str:
            return value in self.strings
        # Python takes true for 1, so equal structures are compared again as text.
        return value in self._structures and canonical(value) in map(canonical, self._structures)

    def among(self, values: Sequence[Any], kinds: set[type]) -> list[int]:
        """The indexes of the placeholders. `kinds` holds the Python types of the values."""
        if not self.strings or kinds.isdisjoint((str, list, dict)):
            return []
        if not kinds <= {str, NoneType}:
            return [index for index, value in enumerate(values) if self.match(value)]
        if self.strings.isdisjoint(values):
            return []
        return [index for index, value in enumerate(values) if value in self.strings]


def debezium_placeholders(text: str) -> Placeholders:
    data = text.encode()
    encoded = [base64.b64encode(data), base64.urlsafe_b64encode(data), canonical({text: text})]
    strings = [text, data.hex(), *map(bytes.decode, encoded)]
    as_uuid = str(uuid.UUID(bytes=hashlib.md5(data, usedforsecurity=False).digest(), version=3))
    return Placeholders(strings, [*([string] for string in [*strings, as_uuid]), list(data), {text: text}])
