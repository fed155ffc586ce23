"""A template matches the text of whole images that have certain members, and that are plainly sound."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.replay.columnar.vectors import joined
from cdc_assets.replay.reading.values.patterns import ANY_TEXT, NO_TEXT, key_patterns, takes_any_text, value_patterns
from cdc_assets.replay.reading.values.typenames import Typing

MOST_MEMBERS = 100
"""A pattern for more outgrows the memory in which it is matched quickly."""

_PLAIN_NAME = re.compile(r'\w[^"\\\x00-\x1f]*')
_ANY_SCALAR = f"(?:{ANY_TEXT}|{NO_TEXT}|null)"
_UNESCAPED_TEXT = r'"[^"\\]*"'
_NOTHING = r"\x00"  # JSON never has that byte


def can_have_template(members: Collection[str], key: Iterable[str]) -> bool:
    """A name that starts with a letter or digit cannot be mistaken for what follows a string."""
    return len(members) <= MOST_MEMBERS and set(key) <= set(members) and all(map(_PLAIN_NAME.fullmatch, members))


class Template:
    """In both patterns the key is whole, and spelled as its own text. Any string may still be a placeholder."""

    def __init__(self, typings: Mapping[str, Typing], key: Sequence[str], needs: Mapping[str, Collection[str]]) -> None:
        self._key, self._first = key, next(iter(typings))
        keys = {name: _key(typing, needs.get(name, ())) for name, typing in typings.items() if name in key}
        self.new = _object(
            {name: keys.get(name) or _value(each, needs.get(name, ())) for name, each in typings.items()}
        )
        self.old = _object({name: keys.get(name, _ANY_SCALAR) for name in typings}) + "|" + _object(keys)
        """Only the key counts, and it may come alone."""

    def keys_in(self, images: pa.Array) -> pa.Array:
        """The images must match one of the patterns."""
        parts = []
        for name in self._key:
            start = r"^\{" if name == self._first else "[{,] ?"  # a match at the start is much quicker
            found = pc.extract_regex(images, rf'{start}{_name(name)}(?:"(?P<text>[^"]*)"|(?P<number>[-0-9]+))')
            parts.append(joined(*found.flatten()))
        if len(parts) == 1:
            return parts[0].cast(pa.string())
        separated = [each for part in parts for each in (b'","', part)]
        return joined(b'["', *separated[1:], b'"]').cast(pa.string())


def _key(typing: Typing, needs: Collection[str]) -> str:
    ways = key_patterns(typing, needs) + [_UNESCAPED_TEXT] * takes_any_text(typing, needs)
    return f"(?:{'|'.join(ways)})" if ways else _NOTHING


def _value(typing: Typing, needs: Collection[str]) -> str:
    return _ANY_SCALAR if takes_any_text(typing, needs) else f"(?:{'|'.join([*value_patterns(typing, needs), 'null'])})"


def _name(name: str) -> str:
    return '"' + "".join(f"\\x{byte:02x}" for byte in name.encode()) + '": ?'


def _object(values: Mapping[str, str]) -> str:
    return r"\{" + ", ?".join(_name(name) + value for name, value in values.items()) + r"\}"
