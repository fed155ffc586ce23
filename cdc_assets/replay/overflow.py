"""For a shard that does not fit in memory, as that of a hot key: read it in lots, and sort its changes on disk."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path

from cdc_assets.replay.candidates import applying_order
from cdc_assets.replay.job import Job, slot_of
from cdc_assets.replay.records import Event
from cdc_assets.replay.spill import Shard, Spill, discard, spill_all

LOT_BYTES = 14 * 2**20
"""Of spilled events. They take some three times that in memory."""
_LOTS_THAT_FIT = 4
WINDOW_EVENTS = 20_000


def in_lots(job: Job, shard: Shard[Event]) -> Iterator[list[Event]]:
    """The events at one position are in one lot, and so are all snapshot rows."""
    count = shard.size // LOT_BYTES + 1
    if count <= _LOTS_THAT_FIT:
        yield list(chain.from_iterable(shard.pieces()))
        return
    spill = Spill(job.new_scratch_file())
    for number, event in enumerate(shard, 1):
        position = event.position if event.operation != "snapshot" else None
        spill.shards[slot_of(position or b"") % count].append(event)
        if number % WINDOW_EVENTS == 0:
            spill.flush()
    paths = spill.close()
    for lot in range(count):
        yield list(Shard(paths, lot, Event))
    discard(paths)


class Changes:
    """Gathers sorted runs of one table's changes, and gives them back as one sequence."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._newest: list[Event] = []
        self._spilled: list[Path] = []

    def add(self, run: list[Event]) -> None:
        self._spilled += spill_all(self._job.new_scratch_file(), self._newest)
        self._newest = run

    def windows(self) -> Iterator[list[Event]]:
        """In order, and cut only between commits."""
        if not self._spilled:
            yield self._newest
            return
        runs: list[Iterable[Event]] = [self._newest, *(Shard([path], 0, Event) for path in self._spilled)]
        window: list[Event] = []
        for _, events in groupby(heapq.merge(*runs, key=applying_order), attrgetter("commit")):
            window += events
            if len(window) >= WINDOW_EVENTS:
                yield window
                window = []
        yield window
        discard(self._spilled)
