"""What earlier checkpoints mean for new records: which are repeats, and whether one joins a transaction there."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from pathlib import Path

from cdc_assets.replay.events import Event, Marker
from cdc_assets.replay.positions import NEVER, NOWHERE, Point
from cdc_assets.replay.rules.snapshots import Beginning
from cdc_assets.replay.shards import fingerprints
from cdc_assets.replay.shards.checkpoints import Checkpoint
from cdc_assets.replay.shards.fingerprints import Hashes
from cdc_assets.replay.shards.job import Job
from cdc_assets.replay.shards.partitions import Record


class Past:
    def __init__(self, checkpoints: Sequence[Checkpoint]) -> None:
        self._covered = [(each.through, each.fingerprints, each.open_ids) for each in checkpoints]
        self.through = checkpoints[-1].through
        self.undisturbed = len(checkpoints)
        """How many of the checkpoints no new record has joined."""

    @property
    def is_disturbed(self) -> bool:
        return self.undisturbed < len(self._covered)

    def new_events(self, events: list[Event], beginning: Beginning, job: Job) -> list[Event]:
        """A dump's rows always count as new, since the fingerprints of a dump that left the rules stay."""
        marks = partial(fingerprints.of_events, job)
        rows = [event for event in events if event.operation == "snapshot"]
        changes = self._new([event for event in events if event.operation != "snapshot"], marks)
        known = zip(rows, fingerprints.find(self._covered[0][1], marks(rows)), strict=True)
        return changes + [row for row, is_known in known if not is_known or beginning.is_dump(row.table, row.position)]

    def new_markers(self, markers: list[Marker]) -> list[Marker]:
        return self._new(markers, fingerprints.of_markers)

    def _new(self, records: list[Record], marks: Callable[[list[Record]], Hashes]) -> list[Record]:
        """A record at or below the last checkpoint may join any transaction, and a later one only an open one."""
        early = [record for record in records if (record.position or NOWHERE) <= self.through]
        early = list(compress(early, ~fingerprints.find(self._files_from(_least(early)), marks(early))))
        new = early + [record for record in records if (record.position or NOWHERE) > self.through]
        least, early_ids, ids = _least(early), _ids(early), _ids(new)
        for index, (through, files, open_ids) in enumerate(self._covered[: self.undisturbed]):
            joins_early = through >= least and fingerprints.find(files, early_ids).any()
            if joins_early or fingerprints.find(open_ids, ids).any():
                self.undisturbed = index
                break
        return new

    def _files_from(self, position: Point) -> list[Path]:
        """No record stands above its commit."""
        return [file for through, files, _ in self._covered if through >= position for file in files]


def _least(records: Iterable[Record]) -> Point:
    return min((record.position or NOWHERE for record in records), default=NEVER)


def _ids(records: Iterable[Record]) -> Hashes:
    return fingerprints.of_texts({record.transaction for record in records if record.transaction})
