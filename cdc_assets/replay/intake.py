"""The first round: read files, survey them, and spill their records so that each transaction's lie in one shard."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from cdc_assets.contract.work import KeptFile, without_cycle_search
from cdc_assets.replay import shuffle
from cdc_assets.replay.columnar.buffers import of_texts
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import (
    Ints,
    Mask,
    above,
    distinct_values,
    firsts,
    flags,
    found_in,
    given,
    numbers,
    scalar,
    where,
)
from cdc_assets.replay.forms import EVENTS, MARKERS, OPERATION
from cdc_assets.replay.job import Job, Redo, add_counts, slots_of
from cdc_assets.replay.kept import Kept
from cdc_assets.replay.points import Point, all_at
from cdc_assets.replay.records import Batch, Event, Marker
from cdc_assets.replay.seen import (
    Prints,
    Seen,
    event_prints,
    id_prints,
    identify_events,
    identify_markers,
    identity_prints,
    keep_prints,
)
from cdc_assets.replay.sharding import weigh_tables
from cdc_assets.replay.shuffle import Shuffle
from cdc_assets.replay.spill import read_frame
from cdc_assets.replay.survey import Survey

SHARD_BYTES = 64 * 2**20
"""The text that one shard of transactions holds, and the least that one task reads."""
_TASKS_WANTED, _MOST_SHARDS_A_TASK = 32, 8
"""Tasks grow with the export, since each leaves files that every later one must open."""
_FILES_A_TASK = 2000
_PACKED_TOGETHER = 2_000  # more would not stay in the processor's cache
_RECORD_BYTES = 150
"""In a frame, and without images."""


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
    shard_count: int
    past: Past | None
    takes_held: bool


@dataclass
class Intake:
    survey: Survey = field(default_factory=Survey)
    events: list[Path] = field(default_factory=list)
    markers: list[Path] = field(default_factory=list)
    size: int = 0
    """About the memory that all of those take as frames."""
    weights: dict[str, int] = field(default_factory=dict)
    """About the memory that each table's events take."""
    seen: list[Kept] = field(default_factory=list)


def plan_intake(job: Job, files: Sequence[KeptFile], past: Past | None) -> list[IntakeTask]:
    # Dense or packed files hold more records a byte.
    text_sizes = [max(file.size, 20 * file.blob.stat().st_size) for file in files]
    total, room = sum(text_sizes), 0
    task_size = min(max(total // _TASKS_WANTED, SHARD_BYTES), _MOST_SHARDS_A_TASK * SHARD_BYTES)
    groups: list[list[KeptFile]] = []
    for file, size in zip(files, text_sizes, strict=True):
        if room <= 0 or len(groups[-1]) == _FILES_A_TASK:
            groups.append([])
            room = task_size
        groups[-1].append(file)
        room -= size
    takes_held, shard_count = bool(past and past.held), total // SHARD_BYTES + 1
    groups = groups or ([[]] if takes_held else [])
    return [IntakeTask(job, group, shard_count, past, takes_held and group is groups[-1]) for group in groups]


@without_cycle_search()
def take_in(task: IntakeTask) -> Intake | Redo:
    taker = _Taker(task)
    try:
        for is_copy in (False, True):
            for batch in task.job.reader.read([file for file in task.files if file.is_copy == is_copy]):
                taker.take_new(batch, is_copy)
        if task.past and task.takes_held:
            taker.take_held(task.past)
        return taker.finish()
    except Redo as redo:
        return redo  # a raised one would fail a cluster's whole job


class _Waiting:
    """Records wait for each other, since taking a frame has a cost of its own."""

    def __init__(self) -> None:
        self.size = 0
        self._events: list[Event] = []
        self._markers: list[Marker] = []
        self._event_frames: list[Frame] = []
        self._marker_frames: list[Frame] = []

    def add(self, batch: Batch) -> None:
        self._events += batch.events
        self._markers += batch.markers
        self._event_frames += batch.event_frames
        self._marker_frames += batch.marker_frames
        self.size += _RECORD_BYTES * batch.record_count
        self.size += sum([len(event.before) + len(event.after) for event in batch.events])
        self.size += sum(frame["before"].nbytes + frame["after"].nbytes for frame in batch.event_frames)
        if len(self._events) + len(self._markers) >= _PACKED_TOGETHER:
            self._pack()

    def frames(self) -> tuple[Frame, Frame]:
        self._pack()
        return EVENTS.join(self._event_frames), MARKERS.join(self._marker_frames)

    def _pack(self) -> None:
        self._event_frames.append(EVENTS.pack(self._events))
        self._marker_frames.append(MARKERS.pack(self._markers))
        self._events, self._markers = [], []


class _Taker:
    def __init__(self, task: IntakeTask) -> None:
        self._task, self._job = task, task.job
        self._intake = Intake()
        self._events, self._markers = Shuffle(task.job.new_scratch_file()), Shuffle(task.job.new_scratch_file())
        self._waiting = _Waiting()
        self._prints: list[Prints] = []

    def take_new(self, batch: Batch, is_copy: bool) -> None:
        self._intake.survey.note_batch(batch, is_copy)
        self._waiting.add(batch)
        if self._waiting.size >= shuffle.FRAME_BYTES // 2:  # so that a full batch is not copied
            self._take_waiting()

    def take_held(self, past: Past) -> None:
        events = read_frame([self._job.folder / file.name for file in past.held.events], EVENTS.schema)
        markers = read_frame([self._job.folder / file.name for file in past.held.markers], MARKERS.schema)
        self._refuse_settled_identities(past, events, event_prints(events))
        self._spill(events, markers)

    def finish(self) -> Intake:
        if self._waiting.size:
            self._take_waiting()
        intake = self._intake
        intake.survey.tables = set(intake.weights)
        intake.events, intake.markers = self._events.close(), self._markers.close()
        intake.size = self._events.size + self._markers.size
        intake.seen = keep_prints(self._job, self._prints)
        return intake

    def _take_waiting(self) -> None:
        events, markers = self._waiting.frames()
        self._waiting = _Waiting()
        events, markers = identify_events(events), identify_markers(markers)
        self._intake.survey.has_end_marker |= bool(flags(markers["is_end"]).any())
        if (is_implied := flags(markers["implied"])).any():  # every row may imply the same one
            markers = where(markers, ~is_implied | (firsts(numbers(markers["identity"])) == np.arange(len(markers))))
        prints = event_prints(events)
        if past := self._task.past:
            events, prints, markers = self._without_repeats(past, events, prints, markers)
        self._prints += [prints, identity_prints(markers), id_prints(_ids_in(events, markers))]
        self._spill(events, markers)

    def _without_repeats(
        self, past: Past, events: Frame, prints: Prints, markers: Frame
    ) -> tuple[Frame, Prints, Frame]:
        """Of the records of earlier runs. Raises Redo if what is left reaches back into those."""
        ids = _ids_in(events, markers)
        is_old, is_old_marker, is_old_id = Seen(self._job, past.seen).has(
            prints, identity_prints(markers), id_prints(ids)
        )
        self._count_repeats(where(events, is_old), where(markers, is_old_marker))
        events, prints, markers = where(events, ~is_old), prints[~is_old], where(markers, ~is_old_marker)
        self._refuse_settled_identities(past, events, prints)
        settled_ids = where(ids, is_old_id & ~found_in(ids, of_texts(list(past.held.ids))))
        if found_in(_ids_in(events, markers), settled_ids).any():
            raise Redo("a new record belongs to a transaction of an earlier batch")
        return events, prints, markers

    def _count_repeats(self, events: Frame, markers: Frame) -> None:
        for table, count in Counter(events["table"].to_pylist()).items():
            self._intake.survey.count(table, "repeat", count)
        self._intake.survey.count(None, "repeat", int((~flags(markers["implied"])).sum()))

    def _refuse_settled_identities(self, past: Past, events: Frame, prints: Prints) -> None:
        if OPERATION.among(events["operation"], ["snapshot"]).any():
            raise Redo("the batch has new snapshot rows")
        if OPERATION.among(events["operation"], ["truncate"]).any():
            raise Redo("the batch truncates a table")
        if events["position"].null_count:
            raise Redo("a new event has no log position")
        is_early = ~above(all_at(events["position"]), past.frontier)
        if Seen(self._job, past.seen).has_other_copy(prints[is_early]):
            raise Redo("a new event may conflict with its copy in an earlier batch")

    def _spill(self, events: Frame, markers: Frame) -> None:
        if (is_snapshot := OPERATION.among(events["operation"], ["snapshot"])).any():
            self._intake.survey.note_snapshot_rows(events, is_snapshot, self._job.reader)
        add_counts(self._intake.weights, weigh_tables(events, self._intake.survey.shapes))
        self._events.deal(events, self._shards(events, is_snapshot))
        self._markers.deal(markers, self._shards(markers, np.zeros(len(markers), np.bool_)))

    def _shards(self, records: Frame, is_snapshot: Mask) -> Ints:
        """By transaction id, or else by position, since a pair shares that. Snapshot rows may go anywhere."""
        if self._task.shard_count == 1:
            return np.zeros(len(records), np.int64)
        names = records["transaction"]
        if names.null_count:
            names = pc.coalesce(names.cast(pa.binary()), records["position"]).fill_null(scalar(b""))
        slots = slots_of(names)
        is_free = is_snapshot | ~(given(records["transaction"]) | given(records["position"]))
        return np.where(is_free, numbers(records["identity"]), slots) % self._task.shard_count


def _ids_in(events: Frame, markers: Frame) -> pa.Array:
    return distinct_values(pa.concat_arrays([events["transaction"], markers["transaction"]]))
