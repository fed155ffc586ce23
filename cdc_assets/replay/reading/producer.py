"""What the readers of all producers share: stretches of a file in, batches out."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.reading.files.stretch import Damaged, Stretch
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
        self.waiting: dict[Layout, list[Event]] = defaultdict(list)
        """The batch's events in scope, which are judged together at its end."""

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
            for stretch in stretches or stretches_of(file, self.rules.limits):
                if stretch.records or stretch.refused:
                    yield self._read_stretch(stretch, reader_for(stretch), table)
        except Damaged:
            yield damaged(file, table)

    def _read_stretch(self, stretch: Stretch, read_record: ReadRecord, table: str | None) -> Batch:
        self.batch = batch = Batch(record_count=len(stretch.records) + len(stretch.refused))
        batch.unreadable.extend((table, digest) for digest in stretch.refused)
        batch.unreadable.extend((table, stretch.digest(text)) for text in self.read_records(stretch, read_record))
        for layout, events in self.waiting.items():
            judge(events, layout, batch)
        self.waiting.clear()
        return batch

    def read_records(self, stretch: Stretch, read_record: ReadRecord) -> Iterator[bytes]:
        """Yields those that are unreadable."""
        for text in stretch.records:
            try:
                read_record(text)
            except NOT_A_RECORD:
                yield text

    def add_event(self, event: Event, layout: Layout | None) -> None:
        """An event out of scope has no layout."""
        if layout is None:
            event.variant = content_digest(event.transaction, event.before, event.after)
        else:
            self.waiting[layout].append(event)
        self.batch.events.append(event)
