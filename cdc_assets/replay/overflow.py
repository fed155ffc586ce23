"""For a shard that does not fit in memory, as that of a hot key: read it in lots, and sort its changes on disk."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np

from cdc_assets.replay.candidates import applying_order
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import scalar
from cdc_assets.replay.forms import EVENTS, OPERATION
from cdc_assets.replay.job import Job, slots_of
from cdc_assets.replay.records import Event
from cdc_assets.replay.shuffle import Shard, Shuffle
from cdc_assets.replay.spill import Items, discard, spill_items

LOT_BYTES = 14 * 2**20
"""Of spilled events. Unpacked, they take some three times that in memory."""
_LOTS_THAT_FIT = 4
WINDOW_EVENTS = 20_000


def fits_in_one_lot(shard: Shard) -> bool:
    return shard.size < _LOTS_THAT_FIT * LOT_BYTES


def in_lots(job: Job, shard: Shard) -> Iterator[Frame]:
    """The events at one position are in one lot, and so are all snapshot rows."""
    if fits_in_one_lot(shard):
        yield shard.whole()
        return
    count, shuffle = shard.size // LOT_BYTES + 1, Shuffle(job.new_scratch_file())
    for events in shard.frames():
        lots = slots_of(events["position"].fill_null(scalar(b""))) % count
        shuffle.deal(events, np.where(OPERATION.among(events["operation"], ["snapshot"]), 0, lots))
    paths = shuffle.close()
    for lot in range(count):
        yield Shard(paths, lot, EVENTS.schema).whole()
    discard(paths)


class Changes:
    """Gathers sorted runs of one table's changes, and gives them back as one sequence."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._newest: list[Event] = []
        self._spilled: list[Path] = []

    def add(self, run: list[Event]) -> None:
        self._spilled += spill_items(self._job.new_scratch_file(), self._newest)
        self._newest = run

    def windows(self) -> Iterator[list[Event]]:
        """In order, and cut only between commits."""
        if not self._spilled:
            yield self._newest
            return
        runs: list[Iterable[Event]] = [self._newest, *(Items([path], Event) for path in self._spilled)]
        window: list[Event] = []
        for _, events in groupby(heapq.merge(*runs, key=applying_order), attrgetter("commit")):
            window += events
            if len(window) >= WINDOW_EVENTS:
                yield window
                window = []
        yield window
        discard(self._spilled)
