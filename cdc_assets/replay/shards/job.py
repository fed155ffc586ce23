"""What every task is handed, and how work is shared out."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.rules.problems import Policy

Item = TypeVar("Item")
Label = TypeVar("Label")


@dataclass(frozen=True)
class Job:
    policy: Policy
    folder: Path
    read_together: Sequence[KeptFile] = ()
    resplits: Mapping[str, int] = field(default_factory=dict)
    """As the state has them."""

    def new_file(self, suffix: str) -> Path:
        """No name is used twice, so a task can be repeated, and a file never changes once the state names it."""
        return self.folder / f"{uuid.uuid4().hex}.{suffix}"


def bundles(items: Sequence[Item], sizes: Sequence[int], limit: int) -> list[list[Item]]:
    """Neighbours together, as far as their sizes add up to no more than the limit."""
    groups: list[list[Item]] = []
    room = 0
    for item, size in zip(items, sizes, strict=True):
        if size > room or not groups:
            groups.append([])
            room = limit
        groups[-1].append(item)
        room -= size
    return groups


def grouped(items: Iterable[Item], labels: Iterable[Label]) -> dict[Label, list[Item]]:
    groups: defaultdict[Label, list[Item]] = defaultdict(list)
    for item, label in zip(items, labels, strict=True):
        groups[label].append(item)
    return groups


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()
