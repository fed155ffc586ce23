"""The second round: assemble one shard's transactions, judge them, and deal their events out by key."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from cdc_assets.contract.work import without_cycle_search
from cdc_assets.replay import large_transactions
from cdc_assets.replay.assembly_task import Assembly, AssemblyTask
from cdc_assets.replay.calm_transactions import find_calm
from cdc_assets.replay.columnar.buffers import of_bytes
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import Mask, as_column, given, take, where
from cdc_assets.replay.commit_judge import CommitJudge
from cdc_assets.replay.dealing import Dealer, Placed, Spot, pair_spots_in
from cdc_assets.replay.forms import EVENTS, MARKERS, MEMBERS, OPERATION
from cdc_assets.replay.points import NOWHERE, Point
from cdc_assets.replay.records import Member
from cdc_assets.replay.shuffle import Shard
from cdc_assets.replay.transactions import Transactions

FEW_RECORDS = 200
"""For fewer than this, looking for calm transactions costs more than it saves."""
_CACHED_BYTES = 56 * 2**20
_UNPACKED_TOGETHER = 20_000


@without_cycle_search()
def assemble(task: AssemblyTask) -> Assembly:
    shard, assembly = Shard(task.events, task.shards, EVENTS.schema), Assembly()
    markers = Shard(task.markers, task.shards, MARKERS.schema).whole()
    way = _assemble_whole if shard.row_count <= large_transactions.MOST_MEMBERS else _assemble_condensed
    dealer = way(task, shard, markers, CommitJudge(task, assembly))
    assembly.events, assembly.knots, assembly.held.events = dealer.close()
    assembly.truncated = dealer.truncated
    return assembly


def _assemble_whole(task: AssemblyTask, shard: Shard, markers: Frame, judge: CommitJudge) -> Dealer:
    cached = list(shard.frames()) if shard.size <= _CACHED_BYTES else None
    pair_spots: set[Spot] = set()
    members = MEMBERS.join(_members(cached or shard.frames(), pair_spots))
    placed = Placed.nowhere(len(members))
    if len(members) + len(markers) >= FEW_RECORDS:
        calm = find_calm(members, markers, task.beginning, task.hold_from)
        judge.accept(calm)
        placed = Placed(calm.commits, calm.is_marked, placed.is_held)
        markers = calm.other_markers
    is_left = ~given(placed.commits)
    others = where(members, is_left)
    transactions = Transactions(MARKERS.unpack(markers))
    for member in _unpack(others):
        transactions.add(member)
    transactions.close()
    judge.judge(transactions)
    if len(others):
        placed = _place(others, is_left, transactions, placed, task.hold_from)
    dealer = Dealer(task.job, task.spread, task.routes, pair_spots)
    dealer.deal(cached or shard.frames(), placed)
    return dealer


def _assemble_condensed(task: AssemblyTask, shard: Shard, markers: Frame, judge: CommitJudge) -> Dealer:
    condenser, transactions = large_transactions.Condenser(markers), Transactions(MARKERS.unpack(markers))
    pair_spots: set[Spot] = set()
    for member, count in condenser.condense(task.job, _members(shard.frames(), pair_spots), shard.row_count):
        transactions.add(member, count)
    transactions.close()
    judge.judge(transactions)
    dealer = Dealer(task.job, task.spread, task.routes, pair_spots)
    for events in shard.frames():
        groups, rows = condenser.group(members := _members_of(events))
        every = np.ones(len(rows), np.bool_)
        placed = _place(take(members, rows), every, transactions, Placed.nowhere(len(rows)), task.hold_from)
        dealer.deal([events], Placed(take(placed.commits, groups), placed.is_marked[groups], placed.is_held[groups]))
    return dealer


def _members(frames: Iterable[Frame], pair_spots: set[Spot]) -> Iterator[Frame]:
    """On the way, adds the spots where an insert may need the row that a delete removed."""
    for events in frames:
        pair_spots |= pair_spots_in(events)
        yield _members_of(events)


def _members_of(events: Frame) -> Frame:
    """The changes without their images."""
    return where(MEMBERS.select(events), ~OPERATION.among(events["operation"], ["snapshot"]))


def _unpack(members: Frame) -> Iterator[Member]:
    for start in range(0, len(members), _UNPACKED_TOGETHER):
        yield from MEMBERS.unpack(members.slice(start, _UNPACKED_TOGETHER))


def _place(members: Frame, rows: Mask, transactions: Transactions, placed: Placed, hold_from: Point) -> Placed:
    """Fill in the rows of `placed` that belong to these members."""
    commits, is_marked, is_held = [], [], []
    for member in _unpack(members):
        transaction = transactions.of(member)
        commits.append(transaction.commit if member.position or transaction.ends else NOWHERE)
        is_marked.append(bool(transaction.ends) or transaction.awaits_end)
        is_held.append(transaction.commit >= hold_from)
    placed.is_marked[rows], placed.is_held[rows] = is_marked, is_held
    return placed._replace(commits=pc.replace_with_mask(placed.commits, as_column(rows), of_bytes(commits)))
