"""A run of records from one file."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from cdc_assets.replay.columnar.vectors import Ints
from cdc_assets.replay.reading.jsontext import canonical, parse

BLOCK_SIZE = 2**19
BATCH_WEIGHT = 24 * 2**20
_RECORD_OVERHEAD_BYTES = 200


class Damaged(Exception):
    """Nothing in the file may be believed. It is raised before any of the file's records are given out."""


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:15]


class Lines(Sequence[bytes]):
    """A text that is cut up only on demand. Each line starts with `{` and ends with `}`, so no JSON value spans two."""

    def __init__(self, text: bytes, bounds: Ints) -> None:
        self.text, self._bounds = text, bounds

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: Any) -> Any:
        line = range(len(self))[index]
        if isinstance(line, range):
            return [self[each] for each in line]
        return self.text[self._bounds[line] : self._bounds[line + 1]]

    def __iter__(self) -> Iterator[bytes]:
        return iter(io.BytesIO(self.text))


@dataclass
class Stretch:
    records: Sequence[bytes] = ()
    """UTF-8 within the limits. Each is trimmed, except that white space may follow an object.

    A row of an Avro, Parquet or CSV file is spelled as JSON.
    """
    refused: list[str] = field(default_factory=list)
    """The digests of the records that the splitter found unreadable."""
    schema: bytes = b""
    """The Kafka Connect schema of such rows."""
    is_csv: bool = False

    def weight(self) -> int:
        """About the memory that reading it takes."""
        size = len(self.records.text) if isinstance(self.records, Lines) else sum(map(len, self.records))
        return size + _RECORD_OVERHEAD_BYTES * (len(self.records) + len(self.refused))

    def digest(self, record: bytes) -> str:
        return digest_of(canonical(parse(record)) if self.schema else record.rstrip(b" \t\r\n"))


def in_batches(stretches: Iterable[Stretch]) -> Iterator[list[Stretch]]:
    """Neighbours are read together, since a batch has a cost of its own."""
    together, size = [], 0
    for stretch in stretches:
        if stretch.records or stretch.refused:
            together.append(stretch)
            size += stretch.weight()
        if size >= BATCH_WEIGHT:
            yield together
            together, size = [], 0
    if together:
        yield together
