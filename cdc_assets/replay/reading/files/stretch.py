"""A run of records from one file."""

import hashlib
from dataclasses import dataclass, field

BLOCK_SIZE = 2**20


class Damaged(Exception):
    """Nothing in the file may be believed."""


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:15]


@dataclass
class Stretch:
    records: list[bytes] = field(default_factory=list)
    """Trimmed UTF-8 within the limits."""
    refused: list[str] = field(default_factory=list)
    """The digests of the records that are not."""
    known_by: list[bytes] | None = None
    """What each record's digest is taken over, where that is not the record itself."""

    def digest(self, index: int) -> str:
        return digest_of((self.known_by or self.records)[index])
