"""A table's files across runs: a base, then a layer for each batch, merged as they pile up."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct

from cdc_assets.contract.reports import Rows
from cdc_assets.contract.work import Workers
from cdc_assets.replay.columns import Layout
from cdc_assets.replay.job import SLOTS, Job, add_counts
from cdc_assets.replay.kept import Kept, keep_parquet
from cdc_assets.replay.publishing import Part, PartTask, publish_parts
from cdc_assets.replay.seen import keep_prints, read_prints

PILE = 8
"""This many layers of one level, or small files of one kind, are merged."""
_REBASE_SHARE = 0.15
_PART_BYTES = 4 * 2**20
_SMALL_FILE_BYTES = 2**18


class Layer(Struct):
    parts: list[Part]
    level: int = 0
    """How many times its rows have been merged."""

    @property
    def entry_count(self) -> int:
        return sum(part.entry_count for part in self.parts)


class Stack(Struct):
    """The files of one table."""

    layout: Layout
    layers: list[Layer] = []
    ended: list[Kept] = []
    """The versions of its history that are no longer valid."""

    @property
    def parts(self) -> list[Part]:
        return [part for layer in self.layers for part in layer.parts]

    @property
    def row_files(self) -> list[Kept]:
        return [file for part in self.parts for file in part.rows]

    @property
    def row_count(self) -> int:
        return sum(part.row_count for part in self.parts)

    @property
    def unfilled(self) -> list[str]:
        counts: dict[str, int] = {}
        for part in self.parts:
            add_counts(counts, part.unfilled)
        return [name for name, count in counts.items() if count]

    def files(self) -> Iterator[Kept]:
        yield from self.ended
        for part in self.parts:
            yield from (*part.rows, *part.table.added, *part.table.removed, *part.history.added, *part.history.removed)

    def rows(self, folder: Path, *, history: bool = False) -> Rows:
        changes = [part.history if history else part.table for part in self.parts]
        added = [file for change in changes for file in change.added] + (self.ended if history else [])
        removed = [file for change in changes for file in change.removed]
        return Rows([folder / file.name for file in added], [folder / file.name for file in removed])

    def layers_to_merge(self) -> int:
        """How many of the newest layers are due."""
        if len(self.layers) <= PILE:
            return 0
        if sum(layer.entry_count for layer in self.layers[1:]) > _REBASE_SHARE * self.layers[0].entry_count:
            return len(self.layers)
        return PILE if len({layer.level for layer in self.layers[-PILE:]}) == 1 else 0


def merging(empty: PartTask, sources: list[Kept]) -> list[PartTask]:
    """The tasks that merge files of rows, a range of slots each."""
    width = -(-SLOTS // (sum(file.size for file in sources) // _PART_BYTES + 1))
    return [replace(empty, sources=sources, slots=range(start, start + width)) for start in range(0, SLOTS, width)]


def add_layers(stacks: dict[str, Stack], tasks: list[PartTask], workers: Workers, levels: dict[str, int]) -> None:
    """Publish the tasks' parts as one new layer of each of their tables."""
    bundles: list[list[PartTask]] = []
    room = 0
    for task in tasks:
        if room <= 0:
            bundles.append([])
            room = _PART_BYTES // 4
        bundles[-1].append(task)
        room -= sum(file.size for file in task.sources) + sum(path.stat().st_size // 8 for path in task.ended)
    layers: dict[str, Layer] = {}
    results = (result for bundle in workers.map(publish_parts, bundles) for result in bundle)
    for task, (part, ended) in zip(tasks, results, strict=True):
        layers.setdefault(task.table, Layer([], levels.get(task.table, 0))).parts.append(part)
        stacks[task.table].ended += ended
    for table, layer in layers.items():
        stacks[table].layers.append(layer)


def merge_small_files(job: Job, files: list[Kept], workers: Workers) -> list[Kept]:
    small = [file for file in files if file.size < _SMALL_FILE_BYTES][: PILE * PILE]
    if len(small) <= PILE:
        return files
    [merged] = workers.map(_concatenate, [(job, small)])
    return [file for file in files if file not in small] + merged


def _concatenate(task: tuple[Job, list[Kept]]) -> list[Kept]:
    job, files = task
    paths = [job.folder / file.name for file in files]
    if paths[0].suffix == ".seen":
        return keep_prints(job, [read_prints(path) for path in paths])
    return [keep_parquet(job.new_file("parquet"), pa.concat_tables(pq.ParquetFile(path).read() for path in paths))]
