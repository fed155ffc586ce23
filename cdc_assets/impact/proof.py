"""Prove one batch: recompute its candidate keys, compare them with the mart, and repair them if asked."""

from functools import cached_property
from pathlib import Path

from cdc_assets.contract.errors import UsageError
from cdc_assets.impact.journal import Batch, Journal, State
from cdc_assets.impact.mart_table import REBUILD, MartTable, query_columns
from cdc_assets.impact.outcomes import Counts, Outcome
from cdc_assets.impact.routes.router import Router
from cdc_assets.impact.session import ProofFailed, Session
from cdc_assets.release.pointer import current_id
from cdc_assets.release.reader import open_release

_ADOPT = "If the mart was rebuilt by other means, `cdc-assets impact baseline` adopts it."


class BaselineStale(ProofFailed):
    """The mart is not where this batch starts, so its rows would say nothing about the batch."""


class Proof:
    """One attempt at one batch. Afterwards `counts` has what it found, even if it failed."""

    def __init__(self, session: Session, journal: Journal, state: State, batch: Batch) -> None:
        self._session = session
        self._journal = journal
        self._state = state
        self._batch = batch
        position = state.batches.index(batch)
        self._earlier = state.batches[:position]
        self._later = state.batches[position + 1 :]
        self.counts: Counts | None = None

    def run(self, apply: bool, full: bool) -> tuple[Outcome, str]:
        batch = self._batch
        is_live = batch in self._state.live_batches
        if full and not is_live:
            raise UsageError(f"The mart has moved past batch {batch.batch_id}.", "Use --full on the latest batch.")
        try:
            self._refuse_out_of_turn()
            self._session.attach_mart(writable=apply)
            if is_live:
                self._prove(apply, full)
            else:
                self._recheck(apply)
        except BaselineStale as stale:
            return Outcome.BASELINE_STALE, str(stale)
        except ProofFailed as failure:
            # A refused repair does not undo a finished proof, but missed keys do.
            if batch.is_open or (self.counts and self.counts.missed):
                batch.status, batch.counts = "failed", None
                self._journal.save(self._state)
            return Outcome.FAILED, str(failure)
        batch.status = "completed"
        batch.applied |= apply
        self._journal.save(self._state)
        return Outcome.COMPLETED, self._summary(apply)

    def _refuse_out_of_turn(self) -> None:
        if self._state.definition != self._session.definition.digest:
            raise BaselineStale(
                "The mart's query, key or table has changed since its baseline.",
                f"`cdc-assets impact baseline` adopts the mart if it has the new query's rows. {REBUILD}",
            )
        if skipped := [batch.batch_id for batch in self._earlier if batch.is_open]:
            raise BaselineStale(f"The earlier batch {skipped[0]} is not proven yet.", "Prove and apply it first.")

    def _prove(self, apply: bool, full: bool) -> None:
        session, batch, mart = self._session, self._batch, self._mart
        router = self._router
        query_columns(session)  # a query that no longer runs has no routes either, and its own error says more
        router.refuse_missing()
        self._refuse_stale_rows()
        old = open_release(self._journal.store, batch.from_release)
        keys = router.candidates(batch.sources, self._journal.files(batch.batch_id), old, mart.key)
        new_rows = self._compute("new", batch.to_release, keys)
        is_whole = keys is None
        keys = keys or session.keep("candidates", f"from {mart.keys_of(mart.name, new_rows)}")
        held, changed, counts = self._compare(keys, new_rows)
        if full:
            whole = new_rows if is_whole else self._compute("whole", batch.to_release, None)
            counts.missed = session.count(mart.outside(mart.differing(mart.held("all", None), whole), keys))
        if counts.missed:
            raise ProofFailed(
                f"A full recomputation differs from the mart in {counts.missed:,} keys that the routes did not reach.",
                "Mend the routes, which `cdc-assets impact inspect` shows, and prove again. If they are right, "
                f"something else has written to the mart. {_ADOPT}",
            )
        if apply and counts.changed:
            self._refuse_strange_rows(held, changed, self._compute("old", batch.from_release, changed))
        mart.save(keys, self._file(batch, "keys"))
        mart.save(new_rows, self._file(batch, "rows"))
        self._record(counts)
        if apply:
            self._repair(mart.differing(held, new_rows, exactly=True), new_rows)

    def _recheck(self, apply: bool) -> None:
        """Compare a batch that later proofs have built on, from its kept rows. Its releases may be gone."""
        *_, counts = self._compare(*self._kept(self._batch))
        if apply and counts.changed:
            raise ProofFailed(
                f"{counts.changed:,} rows of the mart are not as batch {self._batch.batch_id} left them.",
                f"Later batches build on it, so applying it could move the mart backwards. {_ADOPT} {REBUILD}",
            )

    def _compare(self, keys: str, new_rows: str) -> tuple[str, str, Counts]:
        """The mart's rows for `keys`, the keys among them that differ from `new_rows`, and their counts."""
        session = self._session
        held = self._mart.held("held", keys)
        changed = session.keep("changed_keys", f"from {self._mart.differing(held, new_rows)}")
        total, differing = session.count(keys), session.count(changed)
        self.counts = Counts(candidates=total, changed=differing, unchanged=total - differing)
        return held, changed, self.counts

    def _record(self, counts: Counts) -> None:
        """Save the counts before the repair, after which the mart can no longer tell what the batch changed."""
        known = self._batch.counts
        if known and known.candidates == counts.candidates and not counts.changed:
            counts = known.model_copy(update={"missed": counts.missed})
        if known and known.candidates == counts.candidates and counts.missed is None:
            counts = counts.model_copy(update={"missed": known.missed})
        self._batch.counts = counts
        self._journal.save(self._state)

    def _refuse_strange_rows(self, held: str, changed: str, old_rows: str) -> None:
        mart = self._mart
        if strange := self._session.count(mart.differing(mart.among(held, changed), old_rows)):
            raise ProofFailed(
                f"{strange:,} rows of the mart match neither the old state of batch {self._batch.batch_id} nor its "
                "new one, so nothing was applied.",
                f"{_ADOPT} {REBUILD}",
            )

    def _repair(self, keys: str, rows: str) -> None:
        self._mart.repair(self._session.keep("repaired", f"from {keys}"), rows)

    def _refuse_stale_rows(self) -> None:
        """Look in the mart for the rows of earlier batches. What the journal says was applied counts for nothing."""
        session, mart = self._session, self._mart
        earlier = [batch for batch in self._earlier if batch.status == "completed"]
        if not earlier:
            return
        kept = [self._kept(batch) for batch in earlier]
        mentions = " union all ".join(f"select *, {n} as _cdc_batch from {keys}" for n, (keys, _) in enumerate(kept))
        latest = session.keep(
            "latest", f"select * exclude (_cdc_batch), max(_cdc_batch) as _cdc_batch from ({mentions}) group by all"
        )
        expected = " union all ".join(
            f"from {mart.among(rows, f'(from {latest} where _cdc_batch = {n})')}" for n, (_, rows) in enumerate(kept)
        )
        held = mart.held("earlier", latest)
        lacking = session.keep("lacking", f"from {mart.differing(held, f'({expected})')}")
        # A mart that was rebuilt from a later release has these batches in it too.
        ahead = [batch.to_release for batch in (self._batch, *self._later) if batch in self._state.live_batches]
        for release in dict.fromkeys([*ahead, current_id(self._journal.store) or ahead[-1]]):
            if not session.count(lacking):
                return
            differing = mart.differing(mart.among(held, lacking), self._compute("ahead", release, lacking))
            lacking = session.keep("lacking", f"from {differing}")
        if count := session.count(lacking):
            first = session.db.execute(f"select min(_cdc_batch) from {mart.among(latest, lacking)}").fetchall()[0][0]
            batch = earlier[first]
            remedy = f"Apply it with `cdc-assets impact prove --batch-id {batch.batch_id} --apply`. {_ADOPT}"
            raise BaselineStale(
                f"The mart lacks {count:,} rows' changes from earlier batches, starting with {batch.batch_id}.",
                remedy if batch in self._state.live_batches else f"{_ADOPT} {REBUILD}",
            )

    def _compute(self, name: str, release_id: str, keys: str | None) -> str:
        router = self._router
        release = router.release if release_id == router.release.id else open_release(self._journal.store, release_id)
        self._session.show(release, router.narrowed(release, keys, self._mart.key) if keys else None)
        return self._mart.compute(name, keys)

    def _kept(self, batch: Batch) -> tuple[str, str]:
        """A completed batch's candidate keys, and the rows that it gives them."""
        mart = self._mart
        return mart.load(self._file(batch, "keys"), mart.key), mart.load(self._file(batch, "rows"), mart.columns)

    def _file(self, batch: Batch, name: str) -> Path:
        return self._journal.files(batch.batch_id) / f"{name}.parquet"

    def _summary(self, apply: bool) -> str:
        assert self.counts
        found = f"{self.counts.changed:,} of {self.counts.candidates:,} candidate keys change."
        if not self.counts.changed:
            return found
        if apply:
            return f"{found} The mart is repaired."
        command = f"cdc-assets impact prove --batch-id {self._batch.batch_id} --apply"
        return f"{found} The mart is as it was; `{command}` repairs it."

    @cached_property
    def _mart(self) -> MartTable:
        return MartTable(self._session)

    @cached_property
    def _router(self) -> Router:
        return Router(self._session, open_release(self._journal.store, self._batch.to_release))
