"""A run of records from one file."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from cdc_assets.replay.reading.jsontext import canonical, parse

BLOCK_SIZE = 2**19
_STRETCHES_A_BATCH = 36
_RECORDS_A_BATCH = 50_000


class Damaged(Exception):
    """Nothing in the file may be believed. It is raised before any of the file's records are given out."""


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:15]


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

    def digest(self, record: bytes) -> str:
        return digest_of(canonical(parse(record)) if self.schema else record.rstrip(b" \t\r\n"))


def in_batches(stretches: Iterable[Stretch]) -> Iterator[list[Stretch]]:
    """Neighbours are read together, since a batch has a cost of its own."""
    together, count = [], 0
    for stretch in stretches:
        if stretch.records or stretch.refused:
            together.append(stretch)
            count += len(stretch.records)
        if len(together) == _STRETCHES_A_BATCH or count >= _RECORDS_A_BATCH:
            yield together
            together, count = [], 0
    if together:
        yield together
