"""A row, and what each kind of event does to the rows of a table."""

from collections import Counter

from msgspec import Struct

from cdc_assets.contract.reasons import Reason
from cdc_assets.replay.candidates import Images
from cdc_assets.replay.job import Job
from cdc_assets.replay.points import Point
from cdc_assets.replay.records import DELETES, INSERTS, Event, Position, Trace

Carried = tuple[tuple[Trace, frozenset[str]], ...]
Spot = tuple[Point, Position | None]


class Row(Struct, gc=False):
    """Values stay inside the events that gave them until the row is published."""

    written_by: Trace
    carried: Carried = ()
    """Earlier events, each with the columns that still hold its values."""
    removed_by: Trace | None = None
    """Set on a deleted row that the rules keep."""


Version = tuple[str, Row, Point]
"""A key, a row of it that history keeps, and the commit that ended it."""


class Table:
    """The rows of some keys of one table. Changes are noted in `journal`, so that a commit can be taken back."""

    def __init__(self, job: Job, images: Images) -> None:
        self.rows: dict[str, Row] = {}
        self.journal: list[tuple[str, Row | None]] = []
        """Each key that was changed, with the row that it had."""
        self._images = images
        self._is_strict = not job.upserts
        self._keeps_deleted = job.rules.rules.deleted_rows == "keep"
        self._pairs: dict[Spot, Row | None] = {}
        """The row that the delete of each pair removed."""

    def find_pairs(self, changes: list[Event]) -> None:
        """Note where, among the coming changes, an insert that leaves a value out is the only one beside one delete."""
        spots = {(each.commit, each.position) for each in changes if each.unavailable and each.operation in INSERTS}
        members = [each for each in changes if (each.commit, each.position) in spots] if spots else []
        inserts = Counter((each.commit, each.position) for each in members if each.operation in INSERTS)
        deletes = Counter((each.commit, each.position) for each in members if each.operation in DELETES)
        self._pairs = {spot: None for spot in spots if inserts[spot] == deletes[spot] == 1}

    def apply(self, event: Event) -> Reason | None:
        """Returns the event's fault, in which case nothing has changed."""
        key, operation = event.key, event.operation
        if key is None:
            for each in [each for each, row in self.rows.items() if row.removed_by is None]:
                self._remove(each, event)
            return None
        had = self.rows.get(key)
        live = had if had is not None and had.removed_by is None else None
        if operation in DELETES:
            return self._delete(key, live, event)
        earlier = live if event.old_key is None else self.live(event.old_key)
        if self._is_strict and operation != "upsert":
            if operation == "update" and earlier is None:
                return Reason.KEY_NOT_LIVE
            if live is not None and (operation != "update" or event.old_key is not None):
                return Reason.KEY_ALREADY_LIVE
        if self._pairs and operation in INSERTS:
            earlier = self._pairs.get((event.commit, event.position), earlier)
        if event.unavailable and self._images.wants_ungiven(event):
            return Reason.UNAVAILABLE_VALUE
        if earlier is None:
            if self._images.is_partial(event):
                return Reason.UNAVAILABLE_VALUE
            row = Row(Trace.of(event))
        else:
            row = self._rewrite(earlier, Trace.of(event))
            if event.old_key is not None:
                self._remove(event.old_key, event)
        self.journal.append((key, had))
        self.rows[key] = row
        return None

    def ended_versions(self, commit: Point) -> list[Version]:
        """The rows that were live when the journal began, of the keys in it."""
        had = dict(reversed(self.journal))
        return [(key, row, commit) for key, row in had.items() if row is not None and row.removed_by is None]

    def undo(self) -> None:
        for key, had in reversed(self.journal):
            if had is None:
                del self.rows[key]
            else:
                self.rows[key] = had
        self.journal.clear()

    def live(self, key: str) -> Row | None:
        row = self.rows.get(key)
        return row if row is not None and row.removed_by is None else None

    def _delete(self, key: str, live: Row | None, event: Event) -> Reason | None:
        if live is None:
            return Reason.KEY_NOT_LIVE if self._is_strict else None
        if (event.commit, event.position) in self._pairs:
            self._pairs[event.commit, event.position] = live
        self._remove(key, event)
        return None

    def _remove(self, key: str, event: Event) -> None:
        row = self.rows.pop(key)
        self.journal.append((key, row))
        if self._keeps_deleted:
            self.rows[key] = Row(row.written_by, row.carried, Trace.of(event))

    def _rewrite(self, earlier: Row, event: Trace) -> Row:
        """The new row takes what the event leaves out from the earlier one."""
        if not (event.unavailable or earlier.carried) and event.shape == earlier.written_by.shape:
            return Row(event)
        given, limit = self._images.given(event), self._images.passing(event)
        carried = []
        for source, names in ((earlier.written_by, self._images.given(earlier.written_by)), *earlier.carried):
            if kept := names - given if limit is None else names & limit:
                carried.append((source, kept))
        return Row(event, tuple(carried))
