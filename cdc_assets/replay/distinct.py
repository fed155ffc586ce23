"""From the delivered copies of some keys of one table to its distinct events, and those that are sound."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from cdc_assets.contract.reasons import Reason
from cdc_assets.contract.reports import Problem
from cdc_assets.replay.findings import problem_of
from cdc_assets.replay.job import Job, least
from cdc_assets.replay.records import DELETES, Event, Shape

_FRAMINGS = ("framed", "alone", "loose")


@dataclass
class Sifted:
    distinct: list[Event] = field(default_factory=list)
    clear: list[Event] = field(default_factory=list)
    """Sound and unambiguous."""
    ambiguous: list[Event] = field(default_factory=list)
    faulty: list[tuple[Event, Problem]] = field(default_factory=list)
    """Conflicts, and events that are invalid in themselves."""


def sift(job: Job, copies: list[Event], shapes: dict[int, Shape], is_load: bool) -> Sifted:
    """Only events with one position and key can repeat, conflict or tie, and most have no such neighbour."""
    alone: dict[object, Event] = {}
    crowds: dict[object, list[Event]] = {}
    for event in copies:
        spot = (event.position, event.key, event.variant)
        if (first := alone.setdefault(spot, event)) is not event:
            crowds.setdefault(spot, [first]).append(event)
    for crowded in crowds:
        del alone[crowded]
    sifted = Sifted(distinct=list(alone.values()))
    sifted.clear = [event for event in sifted.distinct if event.fault is None]
    if len(sifted.clear) < len(sifted.distinct):
        sifted.faulty = [(event, _own_problem(job, event)) for event in sifted.distinct if event.fault is not None]
    for crowd in crowds.values():
        _sift_crowd(job, crowd, shapes, is_load, sifted)
    return sifted


def _own_problem(job: Job, event: Event) -> Problem:
    return problem_of(job, Reason(event.fault or ""), event, event.subject)


def _sift_crowd(job: Job, crowd: list[Event], shapes: dict[int, Shape], is_load: bool, sifted: Sifted) -> None:
    def digest(event: Event) -> str:
        return job.reader.variant(event, shapes.get(event.shape))

    identities: defaultdict[str, list[Event]] = defaultdict(list)
    for event in crowd:
        identities[event.operation].append(event)
    sound = []
    for operation, copies in identities.items():
        variants = [_merge(same, shapes) for same in _by_content(copies, digest)]
        sifted.distinct += variants
        if len(variants) > 1 and not (is_load and operation == "snapshot"):
            listed = [(each, problem_of(job, Reason.CONFLICTING_COPY, each, variant=digest(each))) for each in variants]
            unwaived = [event for event, problem in listed if not job.has_waiver(problem)]
            variants = unwaived if len(unwaived) == 1 else []
            sifted.faulty += [(event, problem) for event, problem in listed if event not in variants]
        sifted.faulty += [(event, _own_problem(job, event)) for event in variants if event.fault is not None]
        sound += [event for event in variants if event.fault is None]
    if len(sound) == 1:
        sifted.clear += sound
        return
    ties = Counter((event.commit, event.operation in DELETES) for event in sound if event.operation != "snapshot")
    for event in sound:
        if event.operation != "snapshot" and ties[event.commit, event.operation in DELETES] > 1:
            sifted.ambiguous.append(event)
            sifted.faulty.append((event, problem_of(job, Reason.AMBIGUOUS_ORDER, event)))
        else:
            sifted.clear.append(event)


def _by_content(copies: list[Event], digest: Callable[[Event], str]) -> list[list[Event]]:
    if copies[0].variant is not None:
        return [copies]
    by_bytes: defaultdict[object, list[Event]] = defaultdict(list)
    for event in copies:
        by_bytes[event.transaction, event.shape, event.before, event.after].append(event)
    if len(by_bytes) == 1:
        return [copies]
    by_value: defaultdict[str, list[Event]] = defaultdict(list)
    for same in by_bytes.values():
        by_value[digest(same[0])] += same
    return list(by_value.values())


def _merge(copies: list[Event], shapes: dict[int, Shape]) -> Event:
    """The one event that these copies stand for."""
    if copies.count(copies[0]) == len(copies):
        return copies[0]

    def preference(event: Event) -> tuple[object, ...]:
        shape = shapes.get(event.shape) or Shape(0, (), ())
        return not shape.describes, *shape.tie_break, event.fault or "", event.subject or "", event.after, event.before

    chosen = min(copies, key=preference)
    for copy in copies:
        chosen.time = least(chosen.time, copy.time)
        chosen.framing = min(chosen.framing, copy.framing, key=_FRAMINGS.index)
    return chosen
