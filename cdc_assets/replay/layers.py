"""A table's files across runs: a base, then a layer for each batch."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from cdc_assets.contract.reports import Rows
from cdc_assets.contract.work import Workers
from cdc_assets.replay.columns import Layout
from cdc_assets.replay.job import SLOTS, add_counts
from cdc_assets.replay.kept import Kept
from cdc_assets.replay.publishing import Part, PartTask, publish_parts

_PART_BYTES = 4 * 2**20
"""The stored rows that one task publishes."""


class Layer(Struct):
    parts: list[Part]
    level: int = 0
    """How many times its rows have been merged."""

    @property
    def piece_count(self) -> int:
        return sum(part.piece_count for part in self.parts)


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


def merging(empty: PartTask, sources: list[Kept]) -> list[PartTask]:
    """The tasks that merge files of rows, a range of slots each."""
    width = -(-SLOTS // (sum(file.size for file in sources) // _PART_BYTES + 1))
    return [replace(empty, sources=sources, slots=range(start, start + width)) for start in range(0, SLOTS, width)]


def add_layers(stacks: dict[str, Stack], tasks: list[PartTask], workers: Workers, begun: dict[str, Layer]) -> None:
    """Publish the tasks' parts as one new layer of each of their tables. Some of those layers may be `begun`."""
    bundles: list[list[PartTask]] = []
    room = 0
    for task in tasks:
        if room <= 0:
            bundles.append([])
            room = _PART_BYTES // 2
        bundles[-1].append(task)
        room -= sum(file.size for file in task.sources) + sum(path.stat().st_size // 8 for path in task.ended)
    layers = dict(begun)
    results = (result for bundle in workers.map(publish_parts, bundles) for result in bundle)
    for task, (part, ended) in zip(tasks, results, strict=True):
        layers.setdefault(task.table, Layer([])).parts.append(part)
        stacks[task.table].ended += ended
    for table, layer in layers.items():
        stacks[table].layers.append(layer)
