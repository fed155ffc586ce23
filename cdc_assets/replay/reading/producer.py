"""What the readers of all producers share: stretches of a file in, batches out."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.forms import EVENTS
from cdc_assets.replay.reading import usual_images
from cdc_assets.replay.reading.files.stretch import Damaged, Stretch, in_batches
from cdc_assets.replay.reading.files.stretches import stretches_of
from cdc_assets.replay.reading.images import judge
from cdc_assets.replay.reading.jsontext import NOT_A_RECORD, content_digest
from cdc_assets.replay.reading.layout import Layout
from cdc_assets.replay.reading.positions import Logs, split_log
from cdc_assets.replay.records import START, Batch, Event, Position

ReadRecord = Callable[[bytes], None]
"""Adds one record to the batch, or raises one of NOT_A_RECORD before it has added anything."""


def damaged(file: KeptFile, table: str | None) -> Batch:
    return Batch(record_count=1, unreadable=[(table, file.sha256[:15])])


class Producer(ABC):
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.logs = Logs(rules.source.log_starts)
        self.batch = Batch()
        self._waiting: dict[Layout, list[Event]] = defaultdict(list)
        """The batch's events in scope, which are judged together at its end."""
        self._packed: dict[Layout, list[Frame]] = defaultdict(list)
        """More of them."""

    @abstractmethod
    def read(self, file: KeptFile) -> Iterator[Batch]: ...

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
            for together in in_batches(stretches or stretches_of(file, self.rules.limits)):
                yield self._read_batch(together, reader_for, table)
        except Damaged:
            yield damaged(file, table)

    def _read_batch(
        self, stretches: list[Stretch], reader_for: Callable[[Stretch], ReadRecord], table: str | None
    ) -> Batch:
        self.batch = batch = Batch(record_count=sum(len(each.records) + len(each.refused) for each in stretches))
        for stretch, texts in zip(stretches, self.read_usual(stretches), strict=True):
            batch.unreadable.extend((table, digest) for digest in stretch.refused)
            read_record = reader_for(stretch)
            for text in texts:
                try:
                    read_record(text)
                except NOT_A_RECORD:
                    batch.unreadable.append((table, stretch.digest(text)))
            self._pack_waiting()
        self._judge_waiting()
        return batch

    def read_usual(self, stretches: Sequence[Stretch]) -> list[Sequence[bytes]]:
        """Add to the batch the records for which there is a shorter way. Returns the others of each stretch."""
        return [stretch.records for stretch in stretches]

    def add_event(self, event: Event, layout: Layout | None) -> None:
        """An event out of scope has no layout."""
        if layout is None:
            event.variant = content_digest(event.transaction, event.before, event.after)
            self.batch.events.append(event)
        else:
            self._waiting[layout].append(event)

    def _pack_waiting(self) -> None:
        """While the events are still in the processor's cache."""
        for layout in [layout for layout, events in self._waiting.items() if len(events) > usual_images.FEW_IMAGES]:
            self._packed[layout].append(EVENTS.pack(self._waiting.pop(layout)))

    def _judge_waiting(self) -> None:
        for layout, frames in self._packed.items():
            rest = EVENTS.pack(self._waiting.pop(layout, []))
            usual_images.judge_frame(EVENTS.join([*frames, rest]), layout, self.batch)
        for layout, events in self._waiting.items():
            judge(events, layout, self.batch)
            self.batch.events += events
        self._packed.clear()
        self._waiting.clear()
