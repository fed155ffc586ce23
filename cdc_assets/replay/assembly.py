"""The second round: assemble one shard's transactions, judge them, and deal their events out by key."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.replay.findings import AT_BOOTSTRAP, Finding
from cdc_assets.replay.intake import Held
from cdc_assets.replay.job import SLOTS, Job, Tallies, slot_of, without_cycle_search
from cdc_assets.replay.kept import keep
from cdc_assets.replay.points import NEVER, NOWHERE, Point, at
from cdc_assets.replay.records import DELETES, INSERTS, START, Event, Marker, Position
from cdc_assets.replay.sharding import Knot, read_routes
from cdc_assets.replay.snapshots import Beginning
from cdc_assets.replay.spill import Shard, Spill, spill_all
from cdc_assets.replay.timeline import NO_REACH, Commit, Course, Numbered, Reach, reaches_in
from cdc_assets.replay.transactions import Flaw, Transaction, Transactions

_CACHED_BYTES = 48 * 2**20
_FLUSH_EVENTS = 50_000


@dataclass(frozen=True)
class AssemblyTask:
    job: Job
    shard: int
    shard_count: int
    events: list[Path]
    markers: list[Path]
    beginning: Beginning
    spread: dict[str, range]
    neighbours: list[Path] = field(default_factory=list)
    """For end markers that nothing else places, the position that each stands just after."""
    routes: list[Path] = field(default_factory=list)
    hold_from: Point = NEVER


@dataclass
class Assembly:
    course: Course = field(default_factory=Course)
    findings: list[Finding] = field(default_factory=list)
    tallies: Tallies = field(default_factory=dict)
    """Of the markers."""
    reach: Reach = NO_REACH
    """Of a table that does not stop."""
    first_commit: Point = NEVER
    last_unended: Point = NOWHERE
    held: Held = field(default_factory=Held)
    events: list[Path] = field(default_factory=list)
    timeline: list[Path] = field(default_factory=list)
    links: list[Path] = field(default_factory=list)
    ends: list[Path] = field(default_factory=list)
    numbered: list[Path] = field(default_factory=list)
    truncated: set[str] = field(default_factory=set)
    has_unplaced: bool = False
    knots: list[Path] = field(default_factory=list)


@without_cycle_search()
def assemble(task: AssemblyTask) -> Assembly:
    shard = Shard(task.events, task.shard, Event)
    cached = list(shard.pieces()) if shard.size <= _CACHED_BYTES else None
    transactions = Transactions(Shard(task.markers, task.shard, Marker))
    pair_spots = _gather(cached or shard.pieces(), transactions)
    assembly = Assembly()
    _Judge(task, assembly).judge(transactions)
    _Dealer(task, assembly, pair_spots).deal(cached or shard.pieces(), transactions)
    return assembly


def _gather(pieces: Iterable[list[Event]], transactions: Transactions) -> set[tuple[str, Position | None]]:
    """Add each change to its transaction. Returns where an insert may need the row that a delete removed."""
    spots = set()
    for piece in pieces:
        for event in piece:
            if event.operation == "snapshot":
                continue
            if event.transaction is None:
                transactions.add_lone(event)
            else:
                transactions.named(event.transaction, event.position).add(event)
            if event.unavailable and event.operation in INSERTS:
                spots.add((event.table, event.position))
    transactions.close()
    return spots


class _Judge:
    def __init__(self, task: AssemblyTask, assembly: Assembly) -> None:
        self._task, self._job, self._assembly = task, task.job, assembly
        self._timeline: list[Commit] = []
        self._numbered: list[Numbered] = []
        self._links: set[Position | None] = set()
        self._ends: set[Position | None] = set()
        self._contradicted: set[Position] = set()

    def judge(self, transactions: Transactions) -> None:
        task, job, assembly = self._task, self._job, self._assembly
        neighbours = dict(Shard(task.neighbours, 0, tuple[str, Position]))
        settled, held = [], []
        for transaction in transactions:
            transaction.place(task.beginning, neighbours, job.proves_completeness)
            if transaction.commit >= task.hold_from:
                held.append(transaction)
            else:
                settled += transaction.begins
                settled += transaction.ends
                self._judge_one(transaction)
        self._count(settled)
        self._hold(held, transactions)
        for position in self._contradicted:
            problem = Problem(Reason.POSITION_RESET.value, position=job.spell(position))
            assembly.findings.append(Finding(problem, AT_BOOTSTRAP))
        self._timeline.sort(key=attrgetter("point"))
        [assembly.reach] = reaches_in(self._timeline, [NEVER])
        assembly.timeline = spill_all(job.new_scratch_file(), self._timeline)
        assembly.numbered = spill_all(job.new_scratch_file(), self._numbered)
        assembly.links, assembly.ends = self._spill_positions(self._links), self._spill_positions(self._ends)
        assembly.course.last_end = max(filter(None, self._ends), default=START)

    def _judge_one(self, transaction: Transaction) -> None:
        assembly, course, beginning = self._assembly, self._assembly.course, self._task.beginning
        commit = transaction.commit
        self._links |= transaction.named_commits()
        if transaction.ends:
            self._ends.add(transaction.ends[0].position)
            if commit > course.last_ended:
                course.last_ended = commit
        elif commit > assembly.last_unended:
            assembly.last_unended = commit
        if (markers := transaction.markers) and markers[0].series is not None:
            self._note_number(transaction, markers[0], markers[0].series)
        if commit > course.frontier:
            course.frontier = commit
        if commit < assembly.first_commit:
            assembly.first_commit = commit
        if transaction.time is not None and commit <= beginning.counted_times.last:
            self._contradicted.update(beginning.counted_times.contradicted_by(commit, transaction.time))
        if commit > beginning.cutoff:
            return
        touched, flaw = transaction.judge(beginning.boundaries)
        is_reached = not (transaction.awaits_end and self._job.proves_completeness)
        self._timeline.append(Commit(commit, transaction.committed_at, touched, len(transaction.links) + 1, is_reached))
        if flaw and (transaction.ends or not is_reached):
            self._list(transaction, flaw)
        if transaction.has_conflicting_markers():
            problem = Problem(Reason.CONFLICTING_MARKER.value, None, transaction.id, self._job.spell_point(commit))
            assembly.findings.append(Finding(problem, NOWHERE))

    def _note_number(self, transaction: Transaction, marker: Marker, series: str) -> None:
        position = (marker.position or transaction.top) if transaction.top and transaction.ends else START
        is_unplaced = not (transaction.has_position or marker.fallback)
        self._numbered.append(Numbered(series, marker.number, marker.transaction, position, is_unplaced))
        self._assembly.has_unplaced |= is_unplaced

    def _list(self, transaction: Transaction, flaw: Flaw) -> None:
        commit, findings, course = transaction.commit, self._assembly.findings, self._assembly.course
        position = self._job.spell_point(commit)
        if flaw.reason is Reason.GAP_IN_LOG:
            findings.append(Finding(Problem(flaw.reason.value, position=position), commit))
        for table in flaw.counts:
            if commit > self._task.beginning.boundaries[table]:
                findings.append(Finding(flaw.problem(table, transaction.id, position), commit))
        if flaw.is_unbounded and transaction.ends:
            course.last_unbounded = max(course.last_unbounded, commit)
        elif flaw.is_unbounded:
            course.open_commits.add(commit)

    def _count(self, markers: list[Marker]) -> None:
        said = [(m.is_end, m.transaction, m.position, m.counts, m.total) for m in markers if not m.implied]
        distinct = len(set(said))
        self._assembly.tallies = {(None, "control"): distinct, (None, "repeat"): len(said) - distinct}

    def _hold(self, held: list[Transaction], transactions: Transactions) -> None:
        markers = [marker for transaction in held for marker in (*transaction.begins, *transaction.ends)]
        self._assembly.held.markers = [keep(path) for path in spill_all(self._job.new_file("held"), markers)]
        for name in {transaction.id for transaction in held}:
            if name is not None and all(each.commit >= self._task.hold_from for each in transactions.sharing(name)):
                self._assembly.held.ids.add(name)

    def _spill_positions(self, positions: set[Position | None]) -> list[Path]:
        spill = Spill(self._job.new_scratch_file())
        for position in filter(None, positions):
            spill.shards[slot_of(position) % self._task.shard_count].append(position)
        return spill.close()


class _Dealer:
    """Gives each event its commit, and spills it to the shard that folds its key."""

    def __init__(self, task: AssemblyTask, assembly: Assembly, pair_spots: set[tuple[str, Position | None]]) -> None:
        self._task, self._assembly, self._pair_spots = task, assembly, pair_spots
        self._routes = read_routes(task.routes)
        self._spill = Spill(task.job.new_scratch_file())
        self._held: list[Event] = []
        self._knots: list[Knot] = []
        self._at_spot: defaultdict[tuple[str, Position | None], list[tuple[str, bool]]] = defaultdict(list)

    def deal(self, pieces: Iterable[list[Event]], transactions: Transactions) -> None:
        job, assembly, waiting = self._task.job, self._assembly, 0
        for piece in pieces:
            self._deal_piece(piece, transactions)
            if (waiting := waiting + len(piece)) >= _FLUSH_EVENTS:
                self._spill.flush()
                waiting = 0
        for (table, _), members in self._at_spot.items():
            if any(is_delete for _, is_delete in members):
                self._knots.append((table, [key for key, _ in members]))
        assembly.events = self._spill.close()
        assembly.knots = spill_all(job.new_scratch_file(), self._knots)
        assembly.held.events = [keep(path) for path in spill_all(job.new_file("held"), self._held)]

    def _deal_piece(self, events: list[Event], transactions: Transactions) -> None:
        hold_from, spread, shards = self._task.hold_from, self._task.spread, self._spill.shards
        has_ties = bool(self._pair_spots or self._routes)
        for event in events:
            if event.operation == "snapshot":
                event.commit = at(event.position or START)
            else:
                name = event.transaction
                transaction = transactions.lone(event) if name is None else transactions.named(name, event.position)
                if transaction.commit >= hold_from:
                    self._held.append(event)
                    continue
                event.commit = transaction.commit if event.position or transaction.ends else NOWHERE
                if event.framing == "loose" and (transaction.ends or transaction.awaits_end):
                    event.framing = "framed"  # from here on, loose means outside any marked transaction
            numbers, key = spread[event.table], event.key
            if len(numbers) == 1:
                shards[numbers.start].append(event)
            elif key is not None:
                if has_ties or event.old_key is not None:
                    key = self._tie(event, key)
                shards[numbers[slot_of(key.encode()) * len(numbers) // SLOTS]].append(event)
            elif event.operation == "truncate":
                self._assembly.truncated.add(event.table)
                for number in numbers:
                    shards[number].append(event)
            else:
                shards[numbers[slot_of((event.variant or "").encode()) % len(numbers)]].append(event)

    def _tie(self, event: Event, key: str) -> str:
        """Note the keys that the event depends on. Returns the key whose shard it goes to."""
        if event.old_key is not None:
            self._knots.append((event.table, [key, event.old_key]))
        spot = (event.table, event.position)
        if spot in self._pair_spots and event.operation in INSERTS | DELETES:
            self._at_spot[spot].append((key, event.operation in DELETES))
        return self._routes.get(event.table, {}).get(key, key)
