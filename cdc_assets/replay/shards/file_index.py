"""Where each table's events are in the kept files, so that one table can be read again without the others."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.rules.runs import Runs, joined_runs
from cdc_assets.replay.shards.blocks import SMALL_PAGES, read_blocks, write_blocks
from cdc_assets.replay.shards.job import Job


class FileIndex(Struct):
    numbers: dict[str, Runs] = {}
    """Of the files that may hold each table's events."""
    tags: list[Path] = []
    """They have the tag of each record, for the files that mix tables."""
    former: dict[str, set[str]] = {}
    """For each table, the others that some of its records were numbered and tagged for, under earlier rules."""

    def add(self, other: "FileIndex") -> None:
        for table, runs in other.numbers.items():
            self.numbers[table] = joined_runs(self.numbers.get(table, []) + runs, 1)
        self.tags += other.tags

    def note_file(self, table: str, number: int) -> None:
        self.add(FileIndex({table: [(number, number)]}))

    def note_move(self, old: str, new: str) -> None:
        """A source name now goes to another table."""
        self.former.setdefault(new, set()).update(self.with_former([old]))

    def with_former(self, tables: Collection[str]) -> set[str]:
        return set(tables).union(*(self.former.get(table, ()) for table in tables))

    def may_hold(self, file: KeptFile, tables: Collection[str]) -> bool:
        runs = (self.numbers.get(table, []) for table in tables)
        return any((n := bisect_right(each, (file.number, 2**63))) and file.number <= each[n - 1][1] for each in runs)


def write_tags(job: Job, by_file: Mapping[int, bytes]) -> list[Path]:
    if not by_file:
        return []
    with write_blocks(job.new_file("tags"), page_size=SMALL_PAGES) as blocks:
        for number, tags in by_file.items():
            blocks.add(number, (number, tags))
    return [blocks.path]


def read_tags(paths: Iterable[Path], numbers: Iterable[int] | None = None) -> dict[int, bytes]:
    """Of the files with these numbers, or of all."""
    return dict(read_blocks(paths, numbers, tuple[int, bytes]))
