"""The key, the old key and the fault of one event, by the letter of docs/types.md."""

from collections.abc import Sequence
from typing import Any

from cdc_assets.contract.reasons import Reason
from cdc_assets.replay.reading.jsontext import canonical, content_digest, parse
from cdc_assets.replay.reading.layout import Layout
from cdc_assets.replay.reading.values.columns import Column
from cdc_assets.replay.records import Event

Image = dict[str, Any]

WRITES_A_ROW = frozenset(["snapshot", "insert", "update", "upsert", "update_after"])
_REMOVES_A_ROW = ("delete", "update_before")


def key_text(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else canonical(parts).decode()


def settle(event: Event, layout: Layout, new: Image | None, misfits: Sequence[str] = ()) -> None:
    """Fill in the event. `misfits` are the columns of its new image whose values do not fit."""
    old: Image | None = parse(event.before) if event.before else None
    removes = event.operation in _REMOVES_A_ROW
    has_row = removes or event.operation in WRITES_A_ROW
    missing: list[str] = []
    bad = list(misfits)
    if has_row:
        sources = _key_sources(event, layout, new or {}, old or {})
        missing = [name for name, _, value in sources if value is None]
        event.key = _read_key(sources, bad)
    if event.operation == "update" and old is not None:
        sources = _sources_in(old, layout.old_key, layout)
        if all(value is not None for _, _, value in sources):
            old_key = _read_key(sources, bad)
            event.old_key = old_key if event.key not in (None, old_key) else None

    if event.position is None:
        event.fault = Reason.NO_POSITION.value
    elif event.operation == "unknown":
        event.fault = Reason.UNKNOWN_OPERATION.value
    elif has_row and (old if removes else new) is None:
        event.fault = Reason.MISSING_IMAGE.value
    elif missing:
        event.fault, event.subject = Reason.MISSING_KEY.value, missing[0]
    elif bad:
        event.fault, event.subject = Reason.BAD_VALUE.value, min(bad)
    if event.key is None or event.position is None:
        event.variant = content_digest(event.transaction, event.before, event.after)


def _key_sources(event: Event, layout: Layout, new: Image, old: Image) -> list[tuple[str, Column, Any]]:
    from_old = _sources_in(old, layout.old_key, layout)
    if event.operation in _REMOVES_A_ROW:
        return from_old
    from_new = _sources_in(new, layout.new_key, layout)
    if event.operation != "update":
        return from_new
    is_given = [name in new and not layout.placeholders.match(new[name]) for name in layout.key]
    return [first if given else second for given, first, second in zip(is_given, from_new, from_old, strict=True)]


def _sources_in(image: Image, columns: list[Column], layout: Layout) -> list[tuple[str, Column, Any]]:
    """Each key column with its value, which is None if it is absent, null or unavailable."""
    return [
        (name, column, None if layout.placeholders.match(value) else value)
        for name, column, value in zip(layout.key, columns, map(image.get, layout.key), strict=True)
    ]


def _read_key(sources: list[tuple[str, Column, Any]], bad: list[str]) -> str | None:
    parts = []
    for name, column, value in sources:
        try:
            if value is not None:
                parts.append(column.key_part(value))
        except ValueError:
            bad.append(name)
    return key_text(parts) if len(parts) == len(sources) else None
