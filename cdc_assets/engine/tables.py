"""The fifth step, once for each table: choose its columns and write its files, keeping those that no event touches."""

import re
from pathlib import Path

from cdc_assets.contract.caveats import Doubt
from cdc_assets.contract.reasons import Disposition
from cdc_assets.contract.seal import Seal
from cdc_assets.engine.build import Build
from cdc_assets.engine.carry import Rewind, TableFiles, paths
from cdc_assets.engine.columns import Layout, Use, plan_columns
from cdc_assets.engine.rendering import Bench, SliceTask, SpliceTask, render_slice, splice
from cdc_assets.engine.typing_sql import TypingSql
from cdc_assets.engine.workspace import count_rows

_SMALL_FILE_BYTES = 2_000_000


def build_table(build: Build, table: str, memory_bytes: int) -> None:
    layout = _layout(build, table)
    earlier = build.earlier.tables.get(table)
    if earlier and not count_rows(paths([*earlier.rows, *earlier.history])):
        earlier = None
    if earlier and earlier.columns != layout.columns:
        raise Rewind(f"the columns of {table} changed")

    files = (
        earlier if earlier and not build.progress.slices[table] else _write(build, table, layout, earlier, memory_bytes)
    )
    build.progress.tables[table] = files
    needy = [column.name for column in layout.columns if column.needs_filling]
    unfilled = (name for name, count in zip(needy, files.unfilled_counts, strict=True) if count)
    build.progress.caveats[table] |= layout.caveats | {f"{Doubt.UNFILLED_COLUMN}:{name}" for name in unfilled}


def _layout(build: Build, table: str) -> Layout:
    facts = build.progress.facts
    groups = [
        (facts.shapes[g.shape_id], g) for g in build.all_groups if g.table_name == table and g.shape_id is not None
    ]
    applied = [
        Use(shape, group.first_turn or "", group.last_turn or "", group.operation in ("insert", "update_after"))
        for shape, group in groups
        if group.disposition == Disposition.APPLIED
    ]
    sound = [Use(shape, g.first_position or "", g.last_position or "") for shape, g in groups if g.is_sound]
    layout = plan_columns(table, build.rules.tables[table], applied or sound, facts.kinds.get(table, {}))
    return (
        layout
        if applied
        else Layout(layout.columns, {c for c in layout.caveats if not c.startswith(Doubt.ABSENT_COLUMN)})
    )


def _write(build: Build, table: str, layout: Layout, earlier: TableFiles | None, memory_bytes: int) -> TableFiles:
    rules, progress, workers = build.rules.tables[table], build.progress, build.workspace.backend.renderers
    bench = Bench(build.workspace.new_folder("table"), memory_bytes)
    bench.folder.mkdir()
    sql = TypingSql(
        layout.columns, rules.key, list(build.rules.audit_columns), build.rules.rules.deleted_rows == "keep"
    )
    shapes = {shape_id: shape for shape_id, shape in progress.facts.shapes.items() if shape.table_name == table}
    tasks = [
        SliceTask(bench, table, sql, shapes, files, build.earlier.generation + 1, rules.history, earlier is not None)
        for files in progress.slices[table] or [[]]
    ]
    slices = list(workers.map(render_slice, tasks))
    replaced_keys = [piece.replaced_keys for piece in slices if piece.replaced_keys]
    label = re.sub(r"[^A-Za-z0-9_]+", "_", table)[:60]

    def after_earlier(kept: list[Seal], written: list[Path], is_history: bool) -> list[Seal]:
        """The earlier files less the replaced keys, then the new files. Small files are merged on the way."""
        small = [seal for seal in kept if seal.size < _SMALL_FILE_BYTES]
        groups = [[seal] for seal in kept if seal.size >= _SMALL_FILE_BYTES] + ([small] if small else [])
        splices = [SpliceTask(bench, paths(group), rules.key, replaced_keys, is_history) for group in groups]
        spliced = list(workers.map(splice, splices)) if splices else []
        untouched = [group[0] for group, file in zip(groups, spliced, strict=True) if file is None]
        filled = [file for file in [*spliced, *written] if file and count_rows([file])]
        return untouched + build.keep(filled if filled or untouched else written[:1], build.folders.data, label)

    progress.row_state += build.keep(
        [piece.row_state for piece in slices if piece.row_state], build.folders.state / "data", "rows"
    )
    unfilled = [piece.unfilled_changes for piece in slices] + ([earlier.unfilled_counts] if earlier else [])
    return TableFiles(
        layout.columns,
        after_earlier(earlier.rows if earlier else [], [piece.rows for piece in slices], is_history=False),
        after_earlier(earlier.history if earlier else [], [p.history for p in slices if p.history], is_history=True),
        [sum(changes) for changes in zip(*unfilled, strict=True)],
    )
