"""Merge what has piled up, so that the replay's files do not grow in number with its runs."""

import pyarrow as pa
import pyarrow.parquet as pq

from cdc_assets.contract.work import Workers
from cdc_assets.replay.job import Job
from cdc_assets.replay.kept import Kept, keep_parquet
from cdc_assets.replay.layers import Layer, Stack, add_layers, merging
from cdc_assets.replay.publishing import PartTask
from cdc_assets.replay.seen import keep_prints, read_prints
from cdc_assets.replay.state import State

PILE = 8
"""This many layers of one level, or small files of one kind, are merged."""
_REBASE_SHARE = 0.15
"""Once the layers hold this share of a table's rows, they are merged into its base."""
_SMALL_FILE_BYTES = 2**17


def compact(job: Job, state: State, workers: Workers) -> None:
    tasks, merged = [], {}
    for table, stack in state.stacks.items():
        stack.ended = _merge_small_files(job, stack.ended, workers)
        if count := _count_due(stack.layers):
            due = Stack(stack.layout, stack.layers[-count:])
            del stack.layers[-count:]
            empty = PartTask(job, table, stack.layout, state.survey.shapes)
            tasks += merging(empty, due.row_files) + ([] if stack.layers else [empty])
            merged[table] = Layer([], due.layers[-1].level + 1)
    add_layers(state.stacks, tasks, workers, merged)
    state.ledger = _merge_small_files(job, state.ledger, workers)
    state.seen = _merge_small_files(job, state.seen, workers)


def _count_due(layers: list[Layer]) -> int:
    """How many of the newest layers to merge."""
    if len(layers) <= PILE:
        return 0
    if sum(layer.piece_count for layer in layers[1:]) > _REBASE_SHARE * layers[0].piece_count:
        return len(layers)
    return PILE if len({layer.level for layer in layers[-PILE:]}) == 1 else 0


def _merge_small_files(job: Job, files: list[Kept], workers: Workers) -> list[Kept]:
    small = [file for file in files if file.size < _SMALL_FILE_BYTES][-2 * PILE :]
    if len(small) <= PILE:
        return files
    [merged] = workers.map(_concatenate, [(job, small)])
    return [file for file in files if file not in small] + merged


def _concatenate(task: tuple[Job, list[Kept]]) -> list[Kept]:
    job, files = task
    paths = [job.folder / file.name for file in files]
    if paths[0].suffix == ".seen":
        return keep_prints(job, [read_prints(path) for path in paths])
    return [keep_parquet(job.new_file("parquet"), pa.concat_tables(pq.ParquetFile(path).read() for path in paths))]
