"""Eight-byte prints of the records of earlier runs, by which a later run knows a repeat without reading them again.

An event's print is 40 bits of its identity and then 24 of all that it says, so that copies which differ lie together.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.frames import Frame, with_columns
from cdc_assets.replay.columnar.vectors import Digests, Mask, as_column, digests, numbers
from cdc_assets.replay.forms import EVENTS
from cdc_assets.replay.job import Job
from cdc_assets.replay.kept import Kept, keep

Prints = Digests

_PRINT = np.dtype("<u8")
_CONTENT_MASK = np.uint64(2**24 - 1)
_IDENTITY = ["table", "operation", "position", "key", "variant"]
_CONTENT = [name for name in EVENTS.schema.names if name not in (*_IDENTITY, "identity", "commit")]


def identify_events(events: Frame) -> Frame:
    return with_columns(events, identity=as_column(digests(events.select(_IDENTITY).columns).view(np.int64)))


def identify_markers(markers: Frame) -> Frame:
    said = markers.drop_columns("identity").columns
    return with_columns(markers, identity=as_column(digests(said).view(np.int64)))


def event_prints(events: Frame) -> Prints:
    return identity_prints(events) & ~_CONTENT_MASK | digests(events.select(_CONTENT).columns) & _CONTENT_MASK


def identity_prints(records: Frame) -> Prints:
    """A marker's print is its identity."""
    return numbers(records["identity"]).astype(np.uint64)


def id_prints(transactions: pa.Array) -> Prints:
    return digests([transactions])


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

    def has(self, *lots: Prints) -> list[Mask]:
        """A mask for each lot. They are searched together, since every search must map the files anew."""
        prints = np.concatenate(lots)
        order = prints.argsort()  # sorted needles are found much faster
        needles, found = prints[order], np.zeros(len(prints), np.bool_)
        for kept in map(read_prints, self._paths if len(prints) else ()):
            found[order[kept.take(kept.searchsorted(needles), mode="clip") == needles]] = True
        return np.split(found, np.cumsum([len(lot) for lot in lots[:-1]]))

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
