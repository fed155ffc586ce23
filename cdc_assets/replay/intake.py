"""The first round: read files, survey them, and spill their records so that each transaction's lie in one shard."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

from msgspec import Raw, Struct

from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.job import Job, Redo, slot_of
from cdc_assets.replay.kept import Kept
from cdc_assets.replay.points import Point, at
from cdc_assets.replay.records import START, Batch, Event, Marker
from cdc_assets.replay.seen import Prints, Seen, event_prints, keep_prints, plain_prints
from cdc_assets.replay.spill import Shard, Spill, encode_each
from cdc_assets.replay.survey import Survey

SHARD_BYTES = 64 * 2**20
"""The text that one task reads, and that one shard of transactions holds."""
_FILES_A_TASK = 2000
_WAITING_RECORDS = 1_000
_WAITING_RECORDS_LATER = 30_000  # then every lot is looked up in all earlier prints
_FLUSH_BYTES = 12 * 2**20
_EVENT_OVERHEAD_BYTES = 500


class Held(Struct):
    """Records of the newest transactions, kept unsettled because the next batch may well complete them."""

    events: list[Kept] = []
    markers: list[Kept] = []
    ids: set[str] = set()
    """The ids that no settled transaction shares."""

    def __bool__(self) -> bool:
        return bool(self.events or self.markers)


@dataclass(frozen=True)
class Past:
    """What the new records must leave undisturbed."""

    frontier: Point
    seen: list[Kept]
    held: Held


@dataclass(frozen=True)
class IntakeTask:
    job: Job
    files: Sequence[KeptFile]
    """With none, the task takes in the held records."""
    shard_count: int
    past: Past | None


@dataclass
class Intake:
    survey: Survey = field(default_factory=Survey)
    events: list[Path] = field(default_factory=list)
    markers: list[Path] = field(default_factory=list)
    weights: dict[str, int] = field(default_factory=dict)
    """About the memory that each table's events take."""
    seen: list[Kept] = field(default_factory=list)


def plan_intake(job: Job, files: Sequence[KeptFile], past: Past | None) -> list[IntakeTask]:
    groups: list[list[KeptFile]] = []
    total = room = 0
    for file in files:
        if room <= 0 or len(groups[-1]) == _FILES_A_TASK:
            groups.append([])
            room = SHARD_BYTES
        size = max(file.size, 20 * file.blob.stat().st_size)  # dense or packed files hold more records a byte
        groups[-1].append(file)
        total, room = total + size, room - size
    if past and past.held:
        groups.append([])
    return [IntakeTask(job, group, total // SHARD_BYTES + 1, past) for group in groups]


def take_in(task: IntakeTask) -> Intake | Redo:
    taker = _Taker(task)
    try:
        for file in task.files:
            for batch in task.job.reader.read(file):
                taker.take_new(batch, file.is_copy)
        if task.past and not task.files:
            taker.take_held(task.past)
    except Redo as redo:
        return redo  # a raised one would fail a cluster's whole job
    return taker.finish()


class _Taker:
    def __init__(self, task: IntakeTask) -> None:
        self._task, self._job = task, task.job
        self._intake = Intake()
        self._events, self._markers = Spill(task.job.new_scratch_file()), Spill(task.job.new_scratch_file())
        self._waiting = Batch()
        self._prints: list[Prints] = []
        self._waiting_bytes = self._unflushed = 0
        self._enough = _WAITING_RECORDS_LATER if task.past else _WAITING_RECORDS

    def take_new(self, batch: Batch, is_copy: bool) -> None:
        """Records wait for each other, since taking a lot has a cost of its own."""
        self._intake.survey.note_batch(batch, is_copy)
        self._waiting.events += batch.events
        self._waiting.markers += batch.markers
        self._waiting.record_count += batch.record_count
        self._waiting_bytes += sum([len(event.before) + len(event.after) for event in batch.events])
        if self._waiting.record_count >= self._enough or self._waiting_bytes > _FLUSH_BYTES:
            self._take_waiting()

    def take_held(self, past: Past) -> None:
        events = list(Shard([self._job.folder / file.name for file in past.held.events], 0, Event))
        markers = list(Shard([self._job.folder / file.name for file in past.held.markers], 0, Marker))
        self._refuse_settled_identities(past, events)
        self._spill(events, encode_each(events), markers)

    def finish(self) -> Intake:
        self._take_waiting()
        intake = self._intake
        intake.survey.tables = set(intake.weights)
        intake.events, intake.markers = self._events.close(), self._markers.close()
        intake.seen = keep_prints(self._job, self._prints)
        return intake

    def _take_waiting(self) -> None:
        events, markers = self._waiting.events, self._waiting.markers
        self._waiting, self._waiting_bytes = Batch(), 0
        if implied := {marker for marker in markers if marker.implied}:  # every row may imply the same one
            markers = [*implied, *(marker for marker in markers if not marker.implied)]
        if past := self._task.past:
            events, markers = self._without_repeats(past, events, markers)
            self._refuse_settled_identities(past, events)
        named = {event.transaction for event in events} | {marker.transaction for marker in markers}
        ids = {name for name in named if name is not None}
        if past and Seen(self._job, past.seen).has(plain_prints(ids - past.held.ids)).any():
            raise Redo("a record has the id of a settled transaction")
        encoded = encode_each(events)
        self._prints += [event_prints(events, encoded), plain_prints(markers), plain_prints(ids)]
        self._spill(events, encoded, markers)

    def _without_repeats(
        self, past: Past, events: list[Event], markers: list[Marker]
    ) -> tuple[list[Event], list[Marker]]:
        seen, survey = Seen(self._job, past.seen), self._intake.survey
        is_old, is_old_marker = seen.has(event_prints(events)), seen.has(plain_prints(markers))
        for event in compress(events, is_old):
            survey.count(event.table, "repeat")
        survey.count(None, "repeat", sum(not marker.implied for marker in compress(markers, is_old_marker)))
        return list(compress(events, ~is_old)), list(compress(markers, ~is_old_marker))

    def _refuse_settled_identities(self, past: Past, events: list[Event]) -> None:
        early = []
        for event in events:
            if event.position is None or event.operation in ("snapshot", "truncate"):
                raise Redo("a snapshot row, a truncate or an event without a position came")
            if at(event.position) <= past.frontier:
                early.append(event)
        if Seen(self._job, past.seen).has_other_copy(event_prints(early)):
            raise Redo("an event may conflict with a settled one")

    def _spill(self, events: list[Event], encoded: list[Raw], markers: list[Marker]) -> None:
        shard_count, weights, shards = self._task.shard_count, self._intake.weights, self._events.shards
        transaction, shard = None, []
        for event, data in zip(events, encoded, strict=True):
            weights[event.table] = weights.get(event.table, 0) + len(data) + _EVENT_OVERHEAD_BYTES
            if event.operation == "snapshot":
                self._intake.survey.note_snapshot_row(event, event.position or START, self._job.reader)
                shards[slot_of(bytes(data)) % shard_count].append(data)
            elif event.transaction is None:
                shards[slot_of(event.position or bytes(data)) % shard_count].append(data)
            else:
                if event.transaction != transaction:
                    transaction = event.transaction
                    shard = shards[slot_of(transaction.encode()) % shard_count]
                shard.append(data)
        for marker in markers:
            self._markers.shards[slot_of(marker.transaction.encode()) % shard_count].append(marker)
        self._unflushed += sum(map(len, encoded)) + _EVENT_OVERHEAD_BYTES * len(markers)
        if self._unflushed > _FLUSH_BYTES:
            self._events.flush()
            self._markers.flush()
            self._unflushed = 0
