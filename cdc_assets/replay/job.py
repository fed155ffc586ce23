"""What every task is handed, and the few small things that all of them need."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from cdc_assets.contract.reports import Problem
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.columnar.vectors import Ints, digests
from cdc_assets.replay.points import Point, position_of
from cdc_assets.replay.reading.reader import open_reader
from cdc_assets.replay.records import Position, Reader

Counted = TypeVar("Counted")
Ordered = TypeVar("Ordered", int, bytes)
Tallies = dict[tuple[str | None, str], int]
"""Records by table and disposition."""

SLOTS = 2**32


class Redo(Exception):
    """What is settled no longer holds, so the replay must start from the first record. The user is told the reason."""


@dataclass(frozen=True)
class Job:
    rules: Rules
    folder: Path
    read_together: Sequence[KeptFile] = ()
    """All of the files, if how one of them reads depends on the others."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self.rules, self.folder, self.read_together)

    @cached_property
    def reader(self) -> Reader:
        return open_reader(self.rules, self.read_together)

    @cached_property
    def _waived_ids(self) -> frozenset[str]:
        return frozenset(waiver.problem for waiver in self.rules.waivers)

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    @property
    def proves_completeness(self) -> bool:
        return self.rules.rules.completeness == "proven"

    @property
    def upserts(self) -> bool:
        return self.rules.rules.not_live == "upsert" or self.rules.source.begins == "overlapping_snapshot"

    def has_waiver(self, problem: Problem) -> bool:
        return bool(self._waived_ids) and problem.problem_id in self._waived_ids

    def new_scratch_file(self) -> Path:
        return self.scratch / uuid.uuid4().hex

    def new_file(self, suffix: str) -> Path:
        """No name is used twice, so a task can be repeated and a published file never changes."""
        return self.folder / f"{uuid.uuid4().hex}.{suffix}"

    def spell(self, position: Position | None) -> str | None:
        return self.reader.spell(position) if position else None

    def spell_point(self, point: Point) -> str | None:
        return self.spell(position_of(point))


def slots_of(keys: pa.Array) -> Ints:
    """Hashes below SLOTS that are the same in every process. No key is null."""
    return (digests([keys]) >> np.uint64(32)).astype(np.int64)


def add_counts(total: dict[Counted, int], more: Mapping[Counted, int]) -> None:
    for name, count in more.items():
        total[name] = total.get(name, 0) + count


def least(one: Ordered | None, other: Ordered | None) -> Ordered | None:
    return other if one is None else one if other is None else min(one, other)


def greatest(one: Ordered | None, other: Ordered | None) -> Ordered | None:
    return other if one is None else one if other is None else max(one, other)
