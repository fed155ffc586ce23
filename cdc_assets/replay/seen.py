"""Eight-byte prints of the records of earlier runs, by which a later run knows a repeat without reading them again.

An event's print is 40 bits of its identity and then 24 of all that it says, so that copies which differ lie together.
"""

import hashlib
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from msgspec import Raw, msgpack
from numpy.typing import NDArray

from cdc_assets.replay.job import Job
from cdc_assets.replay.kept import Kept, keep
from cdc_assets.replay.records import Event, Marker
from cdc_assets.replay.spill import encode_each

Prints = NDArray[np.uint64]

_PRINT = np.dtype("<u8")
_IDENTITY_PRIME = 1_000_000_000_039
_CONTENT_BITS = np.uint64(24)
_CONTENT_MASK = np.uint64(2**24 - 1)


def event_prints(events: Sequence[Event], encoded: Sequence[Raw] = ()) -> Prints:
    """Pass the events' encodings if they are at hand."""
    encode, number = msgpack.Encoder().encode, int.from_bytes
    identities = [
        number(encode((e.table, e.operation, e.position, e.key, e.variant))) % _IDENTITY_PRIME for e in events
    ]
    contents = np.fromiter(map(zlib.crc32, encoded or encode_each(events)), np.uint64, len(events))
    return np.array(identities, np.uint64) << _CONTENT_BITS | contents & _CONTENT_MASK


def plain_prints(things: Collection[Marker | str]) -> Prints:
    """The prints of markers, or of transaction ids."""
    digests = [hashlib.sha1(each, usedforsecurity=False).digest()[:8] for each in encode_each(list(things))]
    return np.frombuffer(b"".join(digests), _PRINT)


def keep_prints(job: Job, prints: Sequence[Prints]) -> list[Kept]:
    if not any(map(len, prints)):
        return []
    ordered = np.sort(np.concatenate(prints))
    path = job.new_file("seen")
    path.write_bytes(ordered[np.append(True, ordered[1:] != ordered[:-1])].astype(_PRINT).tobytes())
    return [keep(path)]


def read_prints(path: Path) -> Prints:
    return np.asarray(np.memmap(path, _PRINT, mode="r"))


class Seen:
    def __init__(self, job: Job, files: Sequence[Kept]) -> None:
        self._paths = [job.folder / file.name for file in files]

    def has(self, prints: Prints) -> NDArray[np.bool_]:
        order = prints.argsort()  # sorted needles are found much faster
        needles, found = prints[order], np.zeros(len(prints), np.bool_)
        for kept in map(read_prints, self._paths if len(prints) else ()):
            found[order[kept.take(kept.searchsorted(needles), mode="clip") == needles]] = True
        return found

    def has_other_copy(self, prints: Prints) -> bool:
        """Whether an event with the identity of one of these was seen to say something else."""
        for kept in map(read_prints, self._paths if len(prints) else ()):
            same_identity = kept.searchsorted(prints | _CONTENT_MASK, "right") - kept.searchsorted(
                prints & ~_CONTENT_MASK
            )
            same_content = kept.searchsorted(prints, "right") - kept.searchsorted(prints)
            if (same_identity > same_content).any():
                return True
        return False
