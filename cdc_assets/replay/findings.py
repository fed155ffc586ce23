"""A problem together with the place where it stands."""

from msgspec import Struct

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.replay.job import Job
from cdc_assets.replay.points import Point
from cdc_assets.replay.records import Event

AT_BOOTSTRAP = None


class Finding(Struct, frozen=True, array_like=True):
    problem: Problem
    point: Point | None
    """A commit, AT_BOOTSTRAP, or NOWHERE if it affects no table."""


def problem_of(
    job: Job, reason: Reason, event: Event, subject: str | None = None, variant: str | None = None
) -> Problem:
    position = job.spell(event.position)
    variant = variant or event.variant
    return Problem(reason.value, event.table, event.transaction, position, event.key, event.operation, variant, subject)
