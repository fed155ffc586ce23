"""Once read, an old image serves only to compare differing copies of an event, and a sound export has none.

So a large intake keeps just a digest of each. If the images are wanted after all, the replay starts over with them.
"""

import numpy as np
import pyarrow as pa

from cdc_assets.replay.columnar.frames import Frame, with_columns
from cdc_assets.replay.columnar.vectors import as_column, digests, scalar, sizes
from cdc_assets.replay.job import Job
from cdc_assets.replay.records import Event, Shape


class OldImageWanted(Exception):
    """Copies of an event differ, and the intake left out the old image of one."""


def with_old_digests(events: Frame) -> Frame:
    images = events["before"]
    return with_columns(events, old_digest=as_column(np.where(sizes(images) > 0, digests([images]).view(np.int64), 0)))


def without_old_images(events: Frame) -> Frame:
    return with_columns(events, before=pa.repeat(scalar(b""), len(events)))


def variant_of(job: Job, shapes: dict[int, Shape], event: Event) -> str:
    """The digest of the event's content, compared by value."""
    if event.old_digest and not event.before:
        raise OldImageWanted
    return job.reader.variant(event, shapes.get(event.shape))
