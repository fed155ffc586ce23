"""What became of a table's events. The accounts of shards, and of runs, add up."""

from msgspec import Struct, field

from cdc_assets.replay.columns import Uses, add_uses
from cdc_assets.replay.job import add_counts
from cdc_assets.replay.points import Point
from cdc_assets.replay.supply import Supply


class Account(Struct):
    dispositions: dict[str, int] = {}
    applied: Uses = {}
    sound: Uses = {}
    """They give the table its columns while nothing is applied."""
    candidates: Uses = {}
    inserted: Uses = {}
    """Like `candidates`, noted only where the rules need a precedent."""
    doubts: set[str] = set()
    skipped: set[Point] = set()
    """The commits at which a skip withheld changes."""
    supply: Supply = field(default_factory=Supply)

    def add(self, other: "Account") -> None:
        add_counts(self.dispositions, other.dispositions)
        add_uses(self.applied, other.applied)
        add_uses(self.sound, other.sound)
        add_uses(self.candidates, other.candidates)
        add_uses(self.inserted, other.inserted)
        self.doubts |= other.doubts
        self.skipped |= other.skipped
        self.supply.add(other.supply)
