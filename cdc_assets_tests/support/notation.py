"""Parse the notation in which scenarios and simulations write a log. `scenarios/README.md` describes it."""

import json
import re
from dataclasses import dataclass, field
from decimal import Decimal

from cdc_assets_tests.support.log import UNAVAILABLE

_WORD = re.compile(r"(?:`[^`]*`|[^\s;])+|;")
_NAME_AND_VALUE = re.compile(r"((?:`[^`]*`|[^=`])+)=(.*)", re.DOTALL)


@dataclass
class Phrase:
    """Plain words, `name=value` pairs and `+flag[=value]` options, in any order."""

    words: list = field(default_factory=list)
    values: dict = field(default_factory=dict)
    flags: dict = field(default_factory=dict)

    def row(self, skipping=0):
        """The pairs, with a bare word after the first `skipping` ones as the column `id`."""
        return dict(zip(["id"], map(_value, self.words[skipping:]), strict=False)) | self.values


@dataclass
class Event:
    operation: str
    table: str
    row: dict
    position: int
    flags: dict


@dataclass
class Entry:
    """A `commit` or a `snapshot`, with the schemas that the tables then have."""

    kind: str
    position: int
    events: list
    flags: dict
    schemas: dict

    @property
    def id(self):
        return self.flags.get("id", self.position // 100)

    @property
    def time(self):
        return self.flags.get("time", self.position)


@dataclass
class RawLine:
    text: str
    flags: dict


def phrases(text):
    """The phrases of `text`, which `;` separates."""
    found = [Phrase()]
    for word in _WORD.findall(text or ""):
        pair = _NAME_AND_VALUE.fullmatch(word)
        if word == ";":
            found.append(Phrase())
        elif word.startswith("+"):
            found[-1].flags[(pair[1] if pair else word)[1:]] = _value(pair[2]) if pair else True
        elif pair:
            found[-1].values[unquoted(pair[1])] = _value(pair[2])
        else:
            found[-1].words.append(word)
    return [phrase for phrase in found if phrase != Phrase()]


def unquoted(word):
    return word.replace("`", "")


def parse_log(text):
    entries, schemas = [], {}
    for line in filter(str.strip, text.split("\n")):
        heading, _, body = line.partition(":")
        [head] = phrases(heading)
        match head.words:
            case ["schema", table]:
                schemas = schemas | {unquoted(table): phrases(body)[0].values if body else None}
            case ["raw"]:
                entries.append(RawLine(body.strip(), head.flags))
            case [position, "snapshot"]:
                rows = [_event("snapshot", row, 0, int(position), head) for row in phrases(body)]
                entries.append(Entry("snapshot", int(position), rows, head.flags, schemas))
            case [position]:
                entries.append(Entry("commit", int(position), _changes(body, int(position), head), head.flags, schemas))
            case _:
                raise ValueError(f"Not a line of a log: {line}")
    return entries


def _changes(body, commit, head):
    changes, position = [], (commit - 1) // 100 * 100
    for phrase in phrases(body):
        position = phrase.flags.get("at", position if {"same", "rival"} & set(phrase.flags) else position + 1)
        changes.append(_event(phrase.words[0], phrase, 1, position, head))
    return changes


def _event(operation, phrase, table_index, position, head):
    table = unquoted(phrase.words[table_index])
    return Event(operation, table, phrase.row(table_index + 1), position, head.flags | phrase.flags)


def _value(word):
    if word == "?":
        return UNAVAILABLE
    try:
        return json.loads(word, parse_float=Decimal)
    except ValueError:
        return unquoted(word)
