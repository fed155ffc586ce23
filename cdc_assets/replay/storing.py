"""Keeps the rows that a shard's fold changed, and publishes them at once where their layout can be foreseen."""

import pyarrow as pa

from cdc_assets.replay.columnar.frames import Frame, with_columns
from cdc_assets.replay.columnar.vectors import scalar
from cdc_assets.replay.columns import Layout, add_uses, lay_out
from cdc_assets.replay.fold_task import Folded, FoldTask
from cdc_assets.replay.publishing import PartTask, publish_pieces
from cdc_assets.replay.records import START
from cdc_assets.replay.row_files import keep_pieces
from cdc_assets.replay.survey import Survey


def store_rows(task: FoldTask, table: str, pieces: Frame, folded: Folded) -> None:
    if not len(pieces):
        return
    if not any(shape.describes for shape in task.shapes.values()):
        # A position only orders a value against a describing schema of the same commit.
        pieces = with_columns(pieces, position=pa.repeat(scalar(START), len(pieces)))
    stored = folded.rows[table] = keep_pieces(task.job, pieces)
    layout = _own_layout(task, table, folded)
    if not layout.valid_after:  # each shard would find another moment
        part = publish_pieces(PartTask(task.job, table, layout, task.shapes, [stored]), pieces, [stored])
        folded.parts[table] = layout, part


def _own_layout(task: FoldTask, table: str, folded: Folded) -> Layout:
    """As if the table had no other shard. Mostly those change nothing, and then the rows need not be read again."""
    applied = dict(task.earlier_uses[table])
    add_uses(applied, folded.accounts[table].applied)
    layout, _ = lay_out(task.job, Survey(shapes=task.shapes, needs=task.needs), table, applied, {})
    return layout
