"""Sorted 64-bit hashes of what a checkpoint covers, by which a later record is known to repeat or disturb it.

An event's fingerprint is 40 bits of its position and key, then 24 of all that it says, so its copies lie together.
The 40 bits also cover its table's rules, and how often its files were split anew. So the fingerprints that earlier
rules left behind match nothing.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec import Raw
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from cdc_assets.replay.events import Event, Marker
from cdc_assets.replay.shards.blocks import encode_each
from cdc_assets.replay.shards.job import Job

Hashes = NDArray[np.uint64]

_CONTENT = np.uint64(2**24 - 1)


def hashes(items: Iterable[bytes | Raw]) -> Hashes:
    return np.fromiter(map(xxh3_64_intdigest, items), np.uint64)


def of_texts(texts: Iterable[str]) -> Hashes:
    return hashes(map(str.encode, texts))


def of_events(job: Job, events: Sequence[Event], encoded: list[Raw] | None = None) -> Hashes:
    reading, resplits = job.policy.readings.get, job.resplits.get
    places = [
        (reading(e.table, e.table), resplits(e.source_table), e.position, e.key or e.variant, e.operation == "snapshot")
        for e in events
    ]
    spots = hashes(encode_each(places))
    return spots & ~_CONTENT | hashes(encoded or encode_each(events)) & _CONTENT


def of_markers(markers: Sequence[Marker]) -> Hashes:
    return hashes(encode_each(markers))


def distinct(parts: Sequence[Hashes]) -> Hashes:
    """Sorted. This is several times faster than `np.unique`."""
    every = np.sort(np.concatenate([hashes([]), *parts]))
    return np.append(every[:1], every[1:][every[1:] != every[:-1]])


def keep(job: Job, parts: Sequence[Hashes]) -> list[Path]:
    if not any(map(len, parts)):
        return []
    path = job.new_file("hashes")
    path.write_bytes(distinct(parts).astype("<u8").tobytes())
    return [path]


def load(path: Path) -> Hashes:
    return np.asarray(np.memmap(path, "<u8", mode="r"))


def find(files: Sequence[Path], wanted: Hashes, any_content: bool = False) -> NDArray[np.bool_]:
    """Which of the hashes the files have. With `any_content`, which events they have another or an equal copy of."""
    ignored = _CONTENT if any_content else np.uint64(0)
    order = wanted.argsort()  # sorted needles are found much faster
    needles, found = wanted[order] & ~ignored, np.zeros(len(wanted), np.bool_)
    for file in files if len(wanted) else ():
        kept = load(file)
        found[order] |= kept.take(kept.searchsorted(needles), mode="clip") & ~ignored == needles
    return found
