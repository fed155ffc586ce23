"""Runs the replay's reader alone."""

import hashlib
from itertools import chain

import pytest
import zstandard

from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.compiled import compiled
from cdc_assets.replay.forms import EVENTS, MARKERS
from cdc_assets.replay.reading.reader import open_reader

_IS_ALLOWED = compiled() is not None
needs_compiled = pytest.mark.skipif(not _IS_ALLOWED, reason="the compiled module is not built")


def use_compiled(patch, is_wanted):
    patch.setenv("CDC_PURE_PYTHON", "" if is_wanted and _IS_ALLOWED else "1")


def reader_of(rules):
    return open_reader(Rules.model_validate(rules))


def batches_of(folder, rules, data, path="a.jsonl"):
    blob = folder / "blob"
    blob.write_bytes(zstandard.compress(data))
    return list(reader_of(rules).read([KeptFile(1, path, hashlib.sha256(data).hexdigest(), len(data), blob)]))


def events_of(batches):
    return [event for batch in batches for event in chain(batch.events, *map(EVENTS.unpack, batch.event_frames))]


def markers_of(batches):
    return [each for batch in batches for each in chain(batch.markers, *map(MARKERS.unpack, batch.marker_frames))]


def unreadable_of(batches):
    return [digest for batch in batches for _, digest in batch.unreadable]
