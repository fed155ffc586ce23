"""Which shard folds which key. Keys that a key change ties together are folded in one."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import encode, sizes
from cdc_assets.replay.job import Job
from cdc_assets.replay.records import Shape
from cdc_assets.replay.spill import Items, spill_items

SHARD_WEIGHT = 48 * 2**20
"""About the memory that the events of one shard take. A larger one folds more slowly, outside the processor's cache."""
_EVENT_BYTES, _VALUE_BYTES = 600, 8
"""What an event, and each value that is published of it, take beyond the images."""

Knot = tuple[str, list[str]]
"""A table, and keys of it whose rows depend on each other."""
Route = tuple[str, str, str]
"""A table, a key, and the key whose shard it goes to."""


def weigh_tables(events: Frame, shapes: dict[int, Shape]) -> dict[str, int]:
    """About the memory that folding each table's events takes. The shapes of held events may be missing."""
    (of_table, tables), (of_shape, numbers) = encode(events["table"]), encode(events["shape"])
    widths = np.array(
        [len(shapes[number].names) if number in shapes else 0 for number in numbers.to_pylist()], np.int64
    )
    each = sizes(events["before"]) + sizes(events["after"]) + (_EVENT_BYTES + _VALUE_BYTES * widths)[of_shape]
    return dict(zip(tables.to_pylist(), np.bincount(of_table, each).astype(np.int64).tolist(), strict=True))


def spread_tables(weights: dict[str, int]) -> dict[str, range]:
    """A large table gets several shards, and small ones share one."""
    spread, count, room = {}, 0, 0
    for table, weight in sorted(weights.items(), key=lambda each: (-each[1], each[0])):
        width = -(-weight // SHARD_WEIGHT)
        if weight > room:
            count, room = count + width, SHARD_WEIGHT
        room -= weight
        spread[table] = range(count - width, count)
    return spread


@dataclass(frozen=True)
class KnotTask:
    job: Job
    knots: list[Path]


def route_knots(task: KnotTask) -> list[Path]:
    leaders: dict[str, dict[str, str]] = {}
    knots = Items(task.knots, cast(type[Knot], Knot))
    for table, keys in knots:
        leader_of = leaders.setdefault(table, {})
        leader = _find(leader_of, keys[0])
        for key in keys[1:]:
            if (other := _find(leader_of, key)) != leader:
                leader_of[other] = leader
    routes = [(table, key, _find(leader_of, key)) for table, leader_of in leaders.items() for key in leader_of]
    return spill_items(task.job.new_scratch_file(), routes)


def _find(leader_of: dict[str, str], key: str) -> str:
    path = []
    while key in leader_of:
        path.append(key)
        key = leader_of[key]
    for follower in path:
        leader_of[follower] = key
    return key


def read_routes(paths: list[Path]) -> dict[str, dict[str, str]]:
    routes: dict[str, dict[str, str]] = {}
    for table, key, leader in Items(paths, cast(type[Route], Route)):
        routes.setdefault(table, {})[key] = leader
    return routes
