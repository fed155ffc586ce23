"""For a shard with more changes than fit in memory: one change stands for all that tell their transaction the same."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.frames import Frame, with_columns
from cdc_assets.replay.columnar.vectors import (
    ABSENT,
    Ints,
    any_by,
    as_column,
    encode_rows,
    firsts,
    flags,
    given,
    greatest_by,
    least_by,
    numbers,
    ranks,
    rows_of_greatest,
    take,
    where,
)
from cdc_assets.replay.forms import MEMBERS
from cdc_assets.replay.job import Job
from cdc_assets.replay.records import Member
from cdc_assets.replay.shuffle import Shard, Shuffle
from cdc_assets.replay.spill import discard

MOST_MEMBERS = 900_000
"""In memory at one time."""

_LOTS_THAT_FIT = 6
_NO_TIME = 2**63 - 1


class Condenser:
    def __init__(self, markers: Frame) -> None:
        self._ends = where(markers["position"], flags(markers["is_end"])).drop_null()

    def condense(self, job: Job, members: Iterable[Frame], count: int) -> Iterator[tuple[Member, int]]:
        """From at most `count` members to a few, each with the number of distinct events that it stands for."""
        lot_count, shuffle = _LOTS_THAT_FIT * count // MOST_MEMBERS + 1, Shuffle(job.new_scratch_file())
        for frame in members:
            shuffle.deal(frame, numbers(frame["identity"]) % lot_count)
        paths = shuffle.close()
        for lot in range(lot_count):
            yield from self._condense_lot(Shard(paths, lot, MEMBERS.schema).whole())
        discard(paths)

    def group(self, members: Frame, *alike: str) -> tuple[Ints, Ints]:
        """Like `encode_rows`, for groups that belong to one transaction, and that agree in these columns."""
        order = ranks(pa.concat_arrays([members["position"], self._ends]))
        own, ends = order[: len(members)], np.sort(order[len(members) :])
        ends_before = np.where(own > 0, ends.searchsorted(own), ABSENT)  # ids are reused
        lone_identities = as_column(numbers(members["identity"]), ~given(members["transaction"]))
        return encode_rows([*members.select(["transaction", *alike]).columns, as_column(ends_before), lone_identities])

    def _condense_lot(self, members: Frame) -> Iterator[tuple[Member, int]]:
        """All copies of an event are in one lot. Those that differ in what they tell stand for themselves."""
        groups, _ = self.group(members, "table", "framing", "link", "interleaved")
        first = firsts(numbers(members["identity"]))
        differs = any_by(first, groups != groups[first], len(members))[first]
        yield from ((member, 1) for member in MEMBERS.unpack(where(members, differs)))

        is_first = (first == np.arange(len(members)))[~differs]
        members, (distinct, groups) = where(members, ~differs), np.unique(groups[~differs], return_inverse=True)
        times = least_by(groups, numbers(members["time"], _NO_TIME), len(distinct), _NO_TIME)
        condensed = with_columns(
            take(members, rows_of_greatest(groups, ranks(members["position"]), len(distinct))),
            time=as_column(times, times != _NO_TIME),
            at_least=as_column(greatest_by(groups, numbers(members["at_least"]), len(distinct), 0)),
        )
        yield from zip(MEMBERS.unpack(condensed), np.bincount(groups[is_first]).tolist(), strict=True)
