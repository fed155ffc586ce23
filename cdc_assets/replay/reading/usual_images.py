"""Judges a frame of events by matching their images with templates. It gives just what `images.judge` would."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.replay.columnar.frames import Frame, with_columns
from cdc_assets.replay.columnar.vectors import (
    Mask,
    above,
    as_column,
    encode,
    given,
    matches,
    numbers,
    only,
    same,
    take,
    where,
)
from cdc_assets.replay.forms import EVENTS, OPERATION, UNAVAILABLE
from cdc_assets.replay.reading.images import judge
from cdc_assets.replay.reading.jsontext import parse_all
from cdc_assets.replay.reading.keys import WRITES_A_ROW
from cdc_assets.replay.reading.layout import Layout
from cdc_assets.replay.reading.placeholder_search import find_placeholders
from cdc_assets.replay.reading.templates import Template, can_have_template
from cdc_assets.replay.records import DELETES, Batch

FEW_IMAGES = 150
"""For fewer than this, a template costs more than it saves."""
_TEMPLATES_TRIED = 4
_SAMPLE_SIZE = 12
_JUDGED_TOGETHER = 1_000  # their images are all parsed at once


def judge_frame(events: Frame, layout: Layout, batch: Batch) -> None:
    """Add the events to the batch, each with its shape, keys and fault."""
    tried: set[tuple[str, ...]] = set()
    for _ in range(_TEMPLATES_TRIED if layout.new_key == layout.old_key else 0):
        writers = np.flatnonzero(_writers(events))
        if len(writers) <= FEW_IMAGES:
            break
        sample = writers[:: len(writers) // _SAMPLE_SIZE + 2]
        seen = Counter(map(tuple, parse_all(take(events["after"], sample).to_pylist())))
        untried = [members for members, _ in seen.most_common() if members not in tried and _may_match(members, layout)]
        if not untried:
            break
        tried.add(members := untried[0])
        if None in layout.shape_of(members)[0].types:  # the sample shows which types the untyped columns need
            is_sample = np.zeros(len(events), np.bool_)
            is_sample[sample] = True
            _judge_each(where(events, is_sample), layout, batch)
            events = where(events, ~is_sample)
        events = _Matcher(members, layout, batch).take_usual(events)
    _judge_each(events, layout, batch)


def _may_match(members: tuple[str, ...], layout: Layout) -> bool:
    """Not if a schema describes more columns, which an update would have to carry."""
    return can_have_template(members, layout.key) and len(layout.shape_of(members)[0].names) == len(members)


def _writers(events: Frame) -> Mask:
    return OPERATION.among(events["operation"], WRITES_A_ROW) & above(events["after"], b"")


def _judge_each(frame: Frame, layout: Layout, batch: Batch) -> None:
    for start in range(0, len(frame), _JUDGED_TOGETHER):
        events = EVENTS.unpack(frame.slice(start, _JUDGED_TOGETHER))
        judge(events, layout, batch)
        batch.events += events


class _Matcher:
    def __init__(self, members: tuple[str, ...], layout: Layout, batch: Batch) -> None:
        self._members, self._layout, self._batch = members, layout, batch
        self._shape, columns = layout.shape_of(members)
        needs = defaultdict(set)
        for table, name, need in batch.needs:
            if table == layout.table:
                needs[name].add(need)
        typings = {name: column.typing for name, column in zip(members, columns, strict=True)}
        self._template = Template(typings, layout.key, needs)

    def take_usual(self, events: Frame) -> Frame:
        """Add the events that match to the batch. Returns the others."""
        template, after, before = self._template, events["after"], events["before"]
        is_new, new_keys = self._match(after, _writers(events), template.new)
        unavailable, is_doubtful = self._unavailable(after, is_new)
        is_delete = OPERATION.among(events["operation"], DELETES)
        may_move = OPERATION.among(events["operation"], ["update"]) & above(before, b"")
        is_old, old_keys = self._match(before, is_delete | may_move, template.old)
        is_delete &= is_old
        is_doubtful[is_delete] = self._unavailable(where(before, is_delete), is_delete[is_delete])[1]
        is_written = is_new & (~may_move | same(new_keys, old_keys))
        is_usual = (is_written | is_delete) & ~is_doubtful & given(events["position"])
        judged = with_columns(
            events,
            key=pc.coalesce(new_keys, old_keys),
            shape=as_column(is_new * np.int64(self._shape.id)),
            unavailable=unavailable,
        )
        self._report(where(judged, is_usual))
        return where(events, ~is_usual)

    def _match(self, images: pa.Array, rows: Mask, pattern: str) -> tuple[Mask, pa.Array]:
        """Which of these images match, and their keys."""
        is_match = rows & matches(images, pattern) if rows.any() else rows
        return is_match, only(self._template.keys_in(images), is_match)

    def _unavailable(self, images: pa.Array, rows: Mask) -> tuple[pa.Array, Mask]:
        """The unavailable columns of these images, and the images in which one may be hidden or be part of the key."""
        unavailable, is_doubtful = find_placeholders(images, rows, self._layout.placeholders.strings, self._members)
        codes, distinct = encode(unavailable)
        hits_key = np.array(
            [not set(names).isdisjoint(self._layout.key) for names in UNAVAILABLE.unpack(distinct)], np.bool_
        )
        return unavailable, is_doubtful | hits_key[codes]

    def _report(self, events: Frame) -> None:
        batch, layout = self._batch, self._layout
        batch.event_frames.append(events)
        if numbers(events["shape"]).any():
            batch.shapes[self._shape.id] = self._shape
            batch.caveats |= layout.caveats
        for names in UNAVAILABLE.unpack(events["unavailable"].unique()):
            batch.caveats.update((layout.table, f"literal_placeholder:{name}") for name in names)
