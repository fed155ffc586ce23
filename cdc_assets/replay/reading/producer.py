"""What the readers of all producers share: stretches of a file in, batches out."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.reading.files.lines import with_lines_split
from cdc_assets.replay.reading.files.stretch import Damaged, Stretch
from cdc_assets.replay.reading.files.stretches import stretches_of
from cdc_assets.replay.reading.jsontext import NOT_A_RECORD, content_digest
from cdc_assets.replay.reading.layout import Layout
from cdc_assets.replay.reading.positions import Logs, split_log
from cdc_assets.replay.reading.usual_images import UsualLayout, judge_events
from cdc_assets.replay.records import START, Batch, Event, Position

ReadRecord = Callable[[bytes], None]
"""Adds one record to the batch, or raises one of NOT_A_RECORD before it has added anything."""

BATCH_WEIGHT = 24 * 2**20
"""About the memory that reading a batch takes."""
_RECORD_OVERHEAD_BYTES = 200
_JUDGED_TOGETHER = 1_000  # more would not stay in the processor's cache


def damaged(file: KeptFile, table: str | None) -> Batch:
    return Batch(record_count=1, unreadable=[(table, file.sha256[:15])])


class Producer(ABC):
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.logs = Logs(rules.source.log_starts)
        self.batch = Batch()
        """It stays open from one file to the next, since a batch has a cost of its own."""
        self.usual_layout = lru_cache(maxsize=2048)(UsualLayout)
        self._text_size = 0
        self._waiting: dict[Layout, list[Event]] = defaultdict(list)
        """The batch's events in scope that are still to be judged."""

    def read_all(self, files: Iterable[KeptFile]) -> Iterator[Batch]:
        self.open_batch()
        for file in files:
            yield from self.read(file)
        if (batch := self.close_batch()).record_count:
            yield batch

    @abstractmethod
    def read(self, file: KeptFile) -> Iterator[Batch]:
        """Some of the file's records may stay in the open batch."""

    @abstractmethod
    def position_from_text(self, text: str, log: int) -> Position | None: ...

    def position(self, text: str, log: int = 0) -> Position:
        position = self.position_from_text(*split_log(text, log))
        if position is None:
            raise ValueError(f"'{text}' is not a position")
        return position

    def load_position(self) -> Position:
        """Where a snapshot row stands if it carries no position."""
        boundary = self.rules.source.boundary
        return (boundary and self.position_from_text(*split_log(boundary, 0))) or START

    def batches(
        self,
        file: KeptFile,
        reader_for: Callable[[Stretch], ReadRecord],
        stretches: Iterable[Stretch] | None = None,
        table: str | None = None,
    ) -> Iterator[Batch]:
        """`table` is the one that the file's unreadable records are counted under."""
        try:
            for stretch in stretches or stretches_of(file, self.rules.limits):
                self._text_size += stretch.size
                self._read_each(with_lines_split(self.take_usual(stretch), self.rules.limits), reader_for, table)
                if self._text_size + _RECORD_OVERHEAD_BYTES * self.batch.record_count >= BATCH_WEIGHT:
                    yield self.close_batch()
                    self.open_batch()
        except Damaged:
            yield damaged(file, table)

    def open_batch(self) -> None:
        self.batch, self._text_size = Batch(), 0
        self._waiting.clear()

    def close_batch(self) -> Batch:
        for layout, events in self._waiting.items():
            judge_events(events, layout, self.usual_layout(layout), self.batch)
        return self.batch

    def take_usual(self, stretch: Stretch) -> Stretch:
        """Take the records for which there is a shorter way into the batch. Returns the others."""
        return stretch

    def _read_each(self, stretch: Stretch, reader_for: Callable[[Stretch], ReadRecord], table: str | None) -> None:
        batch = self.batch
        batch.record_count += len(stretch.records) + len(stretch.refused)
        batch.unreadable.extend((table, digest) for digest in stretch.refused)
        if not stretch.records:
            return
        read_record = reader_for(stretch)
        for text in stretch.records:
            try:
                read_record(text)
            except NOT_A_RECORD:
                batch.unreadable.append((table, stretch.digest(text)))
        for layout in [layout for layout, events in self._waiting.items() if len(events) >= _JUDGED_TOGETHER]:
            judge_events(self._waiting.pop(layout), layout, self.usual_layout(layout), batch)

    def add_event(self, event: Event, layout: Layout | None) -> None:
        """An event out of scope has no layout."""
        if layout is None:
            event.variant = content_digest(event.transaction, event.before, event.after)
            self.batch.events.append(event)
        else:
            self._waiting[layout].append(event)
