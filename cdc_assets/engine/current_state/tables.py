"""Choose each table's columns and write its files, keeping the earlier files that no event touches."""

import re
from collections.abc import Callable
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from cdc_assets.contract.caveats import is_doubt
from cdc_assets.contract.checksums import FileChecksum
from cdc_assets.contract.reasons import Disposition
from cdc_assets.contract.work import Result, Task
from cdc_assets.engine.build import Build
from cdc_assets.engine.current_state.columns import ShapeUse, TableLayout, doubtful_values, plan_columns
from cdc_assets.engine.current_state.incremental_snapshots import incremental_doubts
from cdc_assets.engine.current_state.partitioning import partition_row_images
from cdc_assets.engine.current_state.tasks import (
    OutputFolder,
    PartitionTask,
    RewriteTask,
    WrittenPartition,
    rewrite_files,
    write_lookalikes,
    write_partition,
)
from cdc_assets.engine.current_state.typing_sql import TypingSql
from cdc_assets.engine.results import TableFiles, paths
from cdc_assets.engine.workspace import count_rows

_SMALL_FILE_BYTES = 2_000_000


class _FileUpdate(NamedTuple):
    """How the files of a table's rows, or of its history, change."""

    table: str
    earlier: list[list[FileChecksum]]
    rewrites: list[RewriteTask]
    """One for each group of `earlier`."""
    added: list[Path]


def build_tables(build: Build, tables: list[str]) -> None:
    """All at once, so that small tables keep every core busy too."""
    progress = build.progress
    progress.partitions = progress.partitions or partition_row_images(build)
    layouts = {table: table_layout(build, table) for table in tables}
    kept = {table: files for table, files in build.checkpoint.tables.items() if table in layouts}
    touched = {
        table: layout
        for table, layout in layouts.items()
        if progress.partitions[table] or table not in kept or kept[table].columns != layout.columns
    }
    earlier = {table: files for table in touched if (files := checkpoint_files(build, table))}
    progress.tables |= kept | _write(build, touched, earlier)
    for table, layout in layouts.items():
        counts = zip(doubtful_values(layout.columns), progress.tables[table].unfilled_counts, strict=True)
        progress.caveats[table] |= layout.caveats | {f"{doubt}:{column.name}" for (column, doubt), n in counts if n}
        progress.caveats[table].update(incremental_doubts(build, table))


def checkpoint_files(build: Build, table: str) -> TableFiles | None:
    """None if they hold no row, since any columns can then replace theirs."""
    files = build.checkpoint.tables.get(table)
    return files if files and any(count_rows([file.path]) for file in (*files.rows, *files.history)) else None


def table_layout(build: Build, table: str) -> TableLayout:
    facts = build.progress.facts
    groups = [
        (facts.shapes[g.shape_id], g) for g in build.all_groups if g.table_name == table and g.shape_id is not None
    ]
    applied = [
        ShapeUse(shape, group.first_order, group.last_order, group.is_insert)
        for shape, group in groups
        if group.disposition == Disposition.APPLIED
    ]
    sound = [ShapeUse(shape, group.first_position, group.last_position) for shape, group in groups if group.is_sound]
    kinds = facts.kinds.get(table, {})
    is_load, is_merged = build.is_load and bool(applied), build.rules.is_merged(table)
    hidden = build.progress.hidden_defaults.get(table, {})
    layout = plan_columns(table, build.rules.tables[table], applied or sound, kinds, hidden, is_load, is_merged)
    if applied:
        return layout
    return TableLayout(layout.columns, {code for code in layout.caveats if not is_doubt(code)})


def _write(build: Build, layouts: dict[str, TableLayout], earlier: dict[str, TableFiles]) -> dict[str, TableFiles]:
    output = OutputFolder(build.workspace.new_folder("tables"))
    output.path.mkdir()
    tasks = [_partition_tasks(build, output, table, layout, table in earlier) for table, layout in layouts.items()]
    written = dict(zip(layouts, _run_grouped(build, write_partition, tasks), strict=True))
    new_state = [[each.row_state for each in written[table] if each.row_state] for table in layouts]
    kept_state = iter(build.keep([file for own in new_state for file in own], build.folders.state_data, "rows"))
    row_state = {table: list(islice(kept_state, len(own))) for table, own in zip(layouts, new_state, strict=True)}

    before = {table: earlier.get(table) or TableFiles() for table in layouts}
    updates = [each for table in layouts for each in _file_updates(build, output, table, before[table], written[table])]
    rewritten = _run_grouped(build, rewrite_files, [update.rewrites for update in updates])
    files = [_keep(build, update, own) for update, own in zip(updates, rewritten, strict=True)]

    def unfilled_counts(table: str) -> list[int]:
        changes = [partition.unfilled_changes for partition in written[table]]
        return list(map(sum, zip_longest(before[table].unfilled_counts, *changes, fillvalue=0)))

    return {
        table: TableFiles(
            layouts[table].columns, rows, history, unfilled_counts(table), before[table].row_state + row_state[table]
        )
        for table, rows, history in zip(layouts, files[::2], files[1::2], strict=True)
    }


def _partition_tasks(
    build: Build, output: OutputFolder, table: str, layout: TableLayout, replaces_rows: bool
) -> list[PartitionTask]:
    rules, progress = build.rules, build.progress
    shapes = {shape_id: shape for shape_id, shape in progress.facts.shapes.items() if shape.table_name == table}
    own, keeps_deleted = rules.tables[table], rules.rules.deleted_rows == "keep"
    sql = TypingSql(table, layout.columns, own.key, list(rules.audit_columns), keeps_deleted, shapes, build.is_load)
    return [
        PartitionTask(output, sql, files, build.checkpoint.generation + 1, own.history, replaces_rows)
        for files in progress.partitions[table] or [[]]
    ]


def _file_updates(
    build: Build, output: OutputFolder, table: str, before: TableFiles, written: list[WrittenPartition]
) -> tuple[_FileUpdate, _FileUpdate]:
    key, replaced = build.rules.tables[table].key, [each.replaced for each in written if each.replaced]

    def update(files: list[FileChecksum], added: list[Path], is_history: bool) -> _FileUpdate:
        groups = _small_ones_together(files)
        rewrites = [RewriteTask(output, paths(group), key, replaced, is_history) for group in groups]
        if files and replaced and not key:
            whole = RewriteTask(output, paths(files), key, replaced, is_history)
            added = added + build.workspace.backend.sessions.map(write_lookalikes, [whole])
        return _FileUpdate(table, groups, rewrites, added)

    return (
        update(before.rows, [each.rows for each in written], is_history=False),
        update(before.history, [each.history for each in written if each.history], is_history=True),
    )


def _keep(build: Build, update: _FileUpdate, rewritten: list[Path | None]) -> list[FileChecksum]:
    """The earlier files less the replaced keys, then the new ones. An empty file stays only to give the columns."""
    untouched = [group[0] for group, file in zip(update.earlier, rewritten, strict=True) if file is None]
    filled = [file for file in [*rewritten, *update.added] if file and count_rows([file])]
    label = re.sub(r"[^A-Za-z0-9_]+", "_", update.table)[:60]
    return untouched + build.keep(filled if filled or untouched else update.added[:1], build.folders.data, label)


def _small_ones_together(files: list[FileChecksum]) -> list[list[FileChecksum]]:
    small = [file for file in files if file.size < _SMALL_FILE_BYTES]
    return [[file] for file in files if file.size >= _SMALL_FILE_BYTES] + ([small] if small else [])


def _run_grouped(
    build: Build, function: Callable[[DuckDBPyConnection, Task], Result], groups: list[list[Task]]
) -> list[list[Result]]:
    results = iter(build.workspace.backend.sessions.map(function, [task for group in groups for task in group]))
    return [list(islice(results, len(group))) for group in groups]
