"""How the structs of `records` are held as frames."""

from typing import get_args

from cdc_assets.replay.columnar.frames import BYTES, FLAG, NUMBER, TEXT, Choice, Field, Form, Packed
from cdc_assets.replay.records import Event, Framing, Listing, Marker, Member, Operation, Trace

OPERATION = Choice(get_args(Operation))
FRAMING = Choice(get_args(Framing))
UNAVAILABLE = Packed(tuple[str, ...], ())
COUNTS = Packed(tuple[tuple[str, int], ...], None)

_FIELDS: dict[str, Field | Choice | Packed] = {
    **dict.fromkeys(["table", "key", "transaction", "old_key", "variant", "fault", "subject", "series"], TEXT),
    **dict.fromkeys(["position", "link", "before", "after", "commit", "fallback"], BYTES),
    **dict.fromkeys(["time", "shape", "at_least", "identity", "total", "number"], NUMBER),
    **dict.fromkeys(["interleaved", "is_end", "needs_begin", "implied"], FLAG),
    "operation": OPERATION,
    "framing": FRAMING,
    "unavailable": UNAVAILABLE,
    "counts": COUNTS,
}

EVENTS = Form(Event, **_FIELDS)
MEMBERS = Form(Member, **_FIELDS)
LISTINGS = Form(Listing, **_FIELDS)
TRACES = Form(Trace, **_FIELDS)
MARKERS = Form(Marker, **_FIELDS)
