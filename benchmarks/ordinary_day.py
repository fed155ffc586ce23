"""What each event of a live export's ordinary day costs, in processor seconds, on stores of several sizes.

python benchmarks/ordinary_day.py [EVENTS ...]

Each step runs on all the stores in turn, since a shared machine's speed drifts.
"""

import json
import multiprocessing
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from exports import Database, Row, Shape, write_files, write_rules, write_truth
from main_job import RUN, check_release, row
from measuring import measure

BATCH_CHANGES, BACKLOG_CHANGES = 2_000, 40_000
SMALL = "small"
Step = tuple[str, list[bytes]]
"""What a run is called, and the lines that are new in it."""


def day_of(database: Database) -> Iterator[Step]:
    def batch(changes: int = BATCH_CHANGES) -> list[bytes]:
        return [line for line, _ in database.log(changes)]

    def on_small(operation: str, after: Row | None) -> list[bytes]:
        return [line for line, _ in database.transaction([(SMALL, operation, None, after)])]

    def by_topic(lines: list[bytes]) -> tuple[list[bytes], list[bytes]]:
        topic = f'"table":"{database.names[0]}"'.encode()
        return [line for line in lines if topic in line], [line for line in lines if topic not in line]

    yield "The first run", on_small("c", {"id": 1})
    yield "A batch", (sent := batch())
    yield "Redelivery after a restart", [_sent_later(line) for line in sent] + batch()
    late, others = by_topic(batch())
    yield "A topic lags", others
    yield "It catches up", late + batch()
    yield "A new column in a small table", on_small("c", {"id": 2, "added": "x"}) + batch()
    yield "A truncate of it", on_small("t", None) + batch()
    begin, lost, end = on_small("c", {"id": 3, "added": "y"})
    yield f"It loses a record, and {BACKLOG_CHANGES:,} changes follow", [begin, end, *batch(BACKLOG_CHANGES)]
    yield "A batch while it is blocked", batch()
    yield "The record heals it", [lost, *batch()]
    backlog, others = by_topic(batch(BACKLOG_CHANGES))
    yield f"A topic is missing from {BACKLOG_CHANGES:,} changes", others
    late, others = by_topic(batch())
    yield "A batch while it is missing", others
    yield "It comes", backlog + late


def _sent_later(line: bytes) -> bytes:
    return json.dumps(json.loads(line) | {"ts_ms": 1_800_000_000_000}).encode()


def write_day(folder: Path, events: int) -> None:
    """`export/`, each step's file in `steps/`, and the rows that the day ends with in `truth/`."""
    database, snapshot_rows = Database(Shape()), events * 15 // 100
    write_files(folder / "export", database.log(events - snapshot_rows, snapshot_rows))
    (steps := folder / "steps").mkdir()
    for number, (name, lines) in enumerate(day_of(database)):
        (steps / f"{number:02} {name}.jsonl").write_bytes(b"\n".join(lines) + b"\n")
    database.rows[SMALL] = {3: {"id": 3, "added": "y"}}
    write_truth(folder / "truth", database)
    write_rules(folder, Shape())
    rules = json.loads((folder / "cdc.yml").read_text())
    rules["tables"][f"public.{SMALL}"] = {"key": ["id"]}
    (folder / "cdc.yml").write_text(json.dumps(rules))


def ordinary_day(sizes: list[int], scratch: Path) -> None:
    folders = [scratch / str(events) for events in sizes]
    for folder, events in zip(folders, sizes, strict=True):
        writer = multiprocessing.Process(target=write_day, args=(folder, events))  # which frees the source's rows
        writer.start()
        writer.join()
    row("Step", *(f"{events:,} events" for events in sizes), "Last to first")
    for step in sorted((folders[0] / "steps").iterdir()):
        seconds = []
        for folder in folders:
            (folder / "steps" / step.name).rename(folder / "export" / step.name)
            seconds.append(measure(RUN, folder).cpu_seconds)
        row(step.stem.partition(" ")[2], *(f"{each:.1f}" for each in seconds), f"{seconds[-1] / seconds[0]:.1f}")
    for folder in folders:
        check_release(folder, "truth")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        ordinary_day(list(map(int, sys.argv[1:])) or [1_000_000, 10_000_000], Path(scratch))
