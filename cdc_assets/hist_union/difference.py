"""How a target differs from its sources, found without comparing every row.

The watermark's span is cut into buckets. One scan gives each bucket a count and a checksum on both sides, and only
the buckets that disagree are compared row by row.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from cdc_assets.hist_union.session import Session
from cdc_assets.hist_union.statements import Statements
from cdc_assets.hist_union.watermarks import Marks

_BUCKETS = 4096
_MAX_RANGES = 32  # keeps the filter short enough to plan and to push down


class MarkRange(NamedTuple):
    low: int
    high: int


@dataclass(frozen=True)
class Scope:
    """A set of watermark values."""

    ranges: list[MarkRange] = field(default_factory=list)
    has_null: bool = False

    def __bool__(self) -> bool:
        return self.has_null or bool(self.ranges)

    def covers(self, mark: int | None) -> bool:
        return self.has_null if mark is None else any(low <= mark <= high for low, high in self.ranges)

    def condition(self, mark: str) -> str:
        tests = [f"{mark} between {low} and {high}" for low, high in self.ranges]
        return " or ".join(tests + [f"{mark} is null"] * self.has_null)


@dataclass(frozen=True)
class Difference:
    scope: Scope
    """Where the missing rows are."""
    missing: int = 0
    """Rows that the target lacks."""
    late: int = 0
    """Missing rows at or under their source's watermark, or with none."""
    vanished: int = 0
    """Rows of the target that the sources no longer have."""
    edited: int = 0
    """Missing rows that share their watermark with a vanished one, and so may be new versions of it."""


class _Bucket(NamedTuple):
    low: int | None
    high: int | None
    in_sources: int
    in_target: int


def find_difference(session: Session, union: Statements, logged: Marks, counts_only: bool = False) -> Difference:
    """With `counts_only`, rows that share a watermark are taken to be the same if both sides have as many."""
    ((low, high),) = session.execute(union.render("mark_span"))
    width = 1 if low is None else (high - low) // _BUCKETS + 1
    checksum = union.dialect.checksum(["mark"] if counts_only else union.aliases)
    buckets = [_Bucket(*row) for row in session.execute(union.render("unequal_buckets", width=width, sum=checksum))]

    scope = _scope_of([bucket for bucket in buckets if bucket.in_sources], width)
    purged = sum(bucket.in_target for bucket in buckets if not scope.covers(bucket.low))
    if not scope:
        return Difference(scope, vanished=purged)
    hist_mark, inc_mark = (logged[source] for source in union.layout.names.sources)
    query = union.render("difference", scope=scope, marks={"hist": hist_mark, "inc": inc_mark})
    ((missing, late, vanished, edited),) = session.execute(query)
    return Difference(scope, missing, late, vanished + purged, edited)


def _scope_of(buckets: list[_Bucket], width: int) -> Scope:
    spans = sorted(MarkRange(low, high) for low, high, *_ in buckets if low is not None and high is not None)
    gaps = sorted((after.low - before.high, after) for before, after in pairwise(spans))
    breaks = {after for gap, after in gaps[1 - _MAX_RANGES :] if gap > width}
    ranges: list[MarkRange] = []
    for span in spans:
        ranges.append(span if span in breaks or not ranges else MarkRange(ranges.pop().low, span.high))
    return Scope(ranges, has_null=any(bucket.low is None for bucket in buckets))
