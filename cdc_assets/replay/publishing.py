"""Turns rows into Parquet with the published columns: in the fold where that can be done, or else in a last round."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from cdc_assets.contract.work import without_cycle_search
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import flags, where
from cdc_assets.replay.columns import Layout
from cdc_assets.replay.job import SLOTS, Job, add_counts
from cdc_assets.replay.kept import Kept, keep_parquet
from cdc_assets.replay.pieces import PIECES
from cdc_assets.replay.published_rows import PublishedRows
from cdc_assets.replay.records import Shape
from cdc_assets.replay.row_files import keep_pieces, read_pieces
from cdc_assets.replay.spill import read_frame


class Change(Struct):
    """Parquet files to add to a table or its history, and to take from it."""

    added: list[Kept] = []
    removed: list[Kept] = []


class Part(Struct):
    """Some keys of one layer of a table."""

    rows: list[Kept] = []
    piece_count: int = 0
    table: Change = msgspec.field(default_factory=Change)
    history: Change = msgspec.field(default_factory=Change)
    """The versions that are still valid."""
    row_count: int = 0
    unfilled: dict[str, int] = {}
    """Live rows without a value, for each column that must be filled. Like `row_count`, less those it replaces."""


@dataclass(frozen=True)
class PartTask:
    """With no sources, the part is an empty table."""

    job: Job
    table: str
    layout: Layout
    shapes: dict[int, Shape]
    sources: list[Kept] = field(default_factory=list)
    """Files of rows, oldest first."""
    slots: range | None = None
    """If given, these slots of the sources are merged into a new file."""
    ended: list[Path] = field(default_factory=list)


@without_cycle_search()
def publish_parts(tasks: list[PartTask]) -> list[tuple[Part, list[Kept]]]:
    """Each part, and the versions that its fold ended."""
    return [(_publish(task), _publish_ended(task)) for task in tasks]


def _publish(task: PartTask) -> Part:
    job = task.job
    pieces = read_pieces([job.folder / source.name for source in task.sources], task.slots or range(SLOTS))
    return publish_pieces(task, pieces, task.sources if task.slots is None else [keep_pieces(job, pieces)])


def publish_pieces(task: PartTask, pieces: Frame, stored: list[Kept]) -> Part:
    """The part whose pieces these are. They are in the `stored` files too."""
    job, part = task.job, Part(stored, len(pieces), Change(), Change())
    is_replaced = flags(pieces["is_replaced"])
    for side, sign, table_files, history_files in (
        (~is_replaced, 1, part.table.added, part.history.added),
        (is_replaced, -1, part.table.removed, part.history.removed),
    ):
        if not side.any() and (sign < 0 or task.sources or task.ended):
            continue
        rows = PublishedRows(job, task.layout, task.shapes, where(pieces, side))
        table_files.append(keep_parquet(job.new_file("parquet"), rows.table()))
        if job.rules.tables[task.table].history:
            history_files.append(keep_parquet(job.new_file("parquet"), rows.history()))
        part.row_count += sign * len(rows)
        add_counts(part.unfilled, {name: sign * rows.count_unfilled(name) for name in task.layout.must_be_filled})
    return part


def _publish_ended(task: PartTask) -> list[Kept]:
    if not task.ended:
        return []
    rows = PublishedRows(task.job, task.layout, task.shapes, read_frame(task.ended, PIECES))
    return [keep_parquet(task.job.new_file("parquet"), rows.history())]
