"""The third round: list the distinct events of one shard of keys, and have each table fold its own."""

import numpy as np
import pyarrow.compute as pc

from cdc_assets.contract.work import without_cycle_search
from cdc_assets.replay.books import Books
from cdc_assets.replay.calm_keys import compare_copies
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import encode, groups_of, take, where
from cdc_assets.replay.distinct import sift
from cdc_assets.replay.fold_task import Folded, FoldTask
from cdc_assets.replay.forms import EVENTS, LISTINGS, OPERATION
from cdc_assets.replay.job import greatest
from cdc_assets.replay.ledger import keep_ledger
from cdc_assets.replay.overflow import fits_in_one_lot, in_lots
from cdc_assets.replay.records import START, Position
from cdc_assets.replay.shuffle import Shard
from cdc_assets.replay.storing import store_rows
from cdc_assets.replay.table_fold import TableFold

FEW_EVENTS = 400
"""For fewer of one table than this, looking for calm keys costs more than it saves."""


@without_cycle_search()
def fold_shard(task: FoldTask) -> Folded:
    folded = Folded()
    changed = _fold(task, folded)
    for table, pieces in changed.items():  # only now, so that the events have left the memory
        store_rows(task, table, pieces, folded)
    return folded


def _fold(task: FoldTask, folded: Folded) -> dict[str, Frame]:
    """Returns the pieces of each table's changed rows."""
    job = task.job
    folds = {table: TableFold(task, table, folded) for table in task.plans}
    shard = Shard(task.events, task.shard, EVENTS.schema)
    for lot in in_lots(job, shard):
        codes, tables = encode(lot["table"])
        listings = []
        for code, indexes in groups_of(codes):
            table, copies = tables[code].as_py(), lot if len(tables) == 1 else take(lot, indexes)
            may_be_calm = len(copies) >= FEW_EVENTS and fits_in_one_lot(shard)
            listings.append(_screen(task, Books(task, table, folded), folds.get(table), copies, may_be_calm))
        if listings:
            _note_snapshot_times(LISTINGS.join(listings), folded.snapshot_times)
            folded.ledger.append(keep_ledger(job, listings))
    return {table: fold.apply() for table, fold in folds.items()}


def _screen(task: FoldTask, books: Books, fold: TableFold | None, copies: Frame, may_be_calm: bool) -> Frame:
    """Returns the distinct events that this shard accounts for. A table out of scope has no fold."""
    events, calm = copies, LISTINGS.empty
    if may_be_calm:
        compared = compare_copies(copies)
        is_calm = fold.screen_calm(copies, compared) if fold else ~compared.has_rival & ~compared.is_exact
        events, calm = where(copies, ~is_calm & ~compared.is_exact), where(LISTINGS.select(copies), is_calm)
    sifted = sift(task.job, EVENTS.unpack(events), task.shapes, task.beginning.is_load)
    distinct = books.own_rows(LISTINGS.join([calm, LISTINGS.pack(sifted.distinct)]))
    books.add({"repeat": len(books.own_rows(copies)) - len(distinct)})
    if fold:
        fold.screen(sifted)
    else:
        books.add({"out_of_scope": len(distinct)})
    return distinct


def _note_snapshot_times(listings: Frame, times: dict[Position, int | None]) -> None:
    rows = np.flatnonzero(OPERATION.among(listings["operation"], ["snapshot"]))
    codes, positions = encode(take(listings["position"], rows))
    for code, indexes in groups_of(codes):
        position, time = positions[code].as_py() or START, pc.max(take(listings["time"], rows[indexes])).as_py()
        times[position] = greatest(times.get(position), time)
