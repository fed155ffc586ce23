"""Bring parts up to date with other rules for some tables, by reading only the files that hold those tables."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from cdc_assets.contract.reports import LINE_BITS
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile, Workers
from cdc_assets.engine.staging.arrays import is_among
from cdc_assets.engine.staging.normal import EVENTS, MARKS, UNREADABLE, Part, merge_facts, without_tables
from cdc_assets.engine.staging.part import PartFile, read_part
from cdc_assets.engine.staging.parts import KeptPart, PartIndex, new_folder, seal
from cdc_assets.engine.staging.read_under import Restaged
from cdc_assets.engine.workspace import count_rows


class Restaging(NamedTuple):
    kept: KeptPart
    files: list[KeptFile]
    """Those of its files that are read again."""
    tables: set[str]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def plan_restaging(
    index: PartIndex, parts: list[KeptPart], restaged: Restaged, files: Sequence[KeptFile]
) -> list[Restaging]:
    """For each of `parts` that these rules would read differently. Dumps see to their own."""
    names = {name for name, (table, _) in index.read_under.labels.items() if table in restaged.tables}
    plans = []
    for kept in parts:
        part = kept.part
        numbers = restaged.resplit_files.intersection(kept.file_numbers)
        if kept.is_dump or (not numbers and names.isdisjoint(part.facts.source_names)):
            continue
        numbers |= _file_numbers(part.events, restaged.tables & kept.tables)
        numbers |= _file_numbers(part.marks, {table for table, _ in restaged.labels})
        numbers |= _file_numbers(part.unreadable)  # a record may be unreadable only in scope
        if numbers:
            plans.append(Restaging(kept, [file for file in files if file.number in numbers], restaged.tables))
    return plans


def restage(
    parts: list[KeptPart],
    plans: list[Restaging],
    rules: Rules,
    folder: Path,
    workers: Workers,
    advance: Callable[[int], None],
) -> list[KeptPart]:
    """`parts`, with a new one in the place of each that has a plan."""
    by_folder = {kept.folder: kept for kept in parts}
    for plan, kept in zip(plans, workers.map(_restage, [(plan, rules, folder) for plan in plans]), strict=True):
        by_folder[plan.kept.folder] = kept
        advance(plan.size)
    return list(by_folder.values())


def _restage(task: tuple[Restaging, Rules, Path]) -> KeptPart:
    (kept, files, tables), rules, folder = task
    target, old = new_folder(folder), kept.part
    new = read_part(files, rules, target)
    numbers = [file.number for file in files]
    events = new.events + _copy_others(old.events, numbers, target / "other-events.parquet", EVENTS)
    marks = new.marks + _copy_others(old.marks, numbers, target / "other-marks.parquet", MARKS)
    unreadable = new.unreadable + _copy_others(old.unreadable, numbers, target / "other-unreadable.parquet", UNREADABLE)
    # The old counts include these files, and only a load can have gained or lost rows. All other facts are unions.
    gained = count_rows(events + unreadable) - count_rows(old.events + old.unreadable)
    new_facts = replace(new.facts, records=gained, controls=0, repeated_controls=0)
    part = Part(events, marks, unreadable, merge_facts([without_tables(old.facts, tables), new_facts]))
    return seal(target, kept.file_numbers, kept.copy_numbers, part)


def _file_numbers(staged: list[Path], tables: Collection[str] | None = None) -> set[int]:
    """Of the kept files that these rows came from, or only the rows of some tables."""
    numbers: set[int] = set()
    for file in staged if tables is None or tables else ():
        for rows in pq.ParquetFile(file).iter_batches(columns=["record_id", "table_name"], use_threads=False):
            chosen = rows if tables is None else rows.filter(is_among(rows["table_name"], list(tables)))
            numbers.update(np.unique(chosen["record_id"].to_numpy() >> LINE_BITS).tolist())
    return numbers


def _copy_others(staged: list[Path], numbers: list[int], path: Path, schema: pa.Schema) -> list[Path]:
    """The rows that came from none of these kept files."""
    copy = PartFile(path, schema)
    for file in staged:
        for rows in pq.ParquetFile(file).iter_batches(2**13, use_threads=False):
            others = rows.filter(~np.isin(rows["record_id"].to_numpy() >> LINE_BITS, numbers))
            copy.add(dict(zip(schema.names, others.columns, strict=True)))
    return copy.close()
