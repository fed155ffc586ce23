"""A run of records from one file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from cdc_assets.replay.reading.jsontext import canonical, parse

BLOCK_SIZE = 2**19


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
    lines: bytes = b""
    """Whole lines that nothing has looked at yet. `lines.with_lines_split` makes records of them."""

    @property
    def size(self) -> int:
        return len(self.lines) + sum(map(len, self.records))

    def digest(self, record: bytes) -> str:
        return digest_of(canonical(parse(record)) if self.schema else record.rstrip(b" \t\r\n"))
