"""How one table is folded. It rests on what other shards find, so a fold may have to be repeated."""

from dataclasses import dataclass

from cdc_assets.replay.blocking import Halts
from cdc_assets.replay.candidates import Precedent


@dataclass(frozen=True)
class Plan:
    unjudged: Halts
    """Where events are withheld unseen."""
    unapplied: Halts
    """Where faults that depend on rows have the table stop or skip. Such a commit is judged, and then taken back."""
    precedent: Precedent
