"""When a table's candidates first give each column, and when one first has it unavailable."""

from collections.abc import Sequence

from msgspec import Struct

from cdc_assets.replay.points import NEVER, order_of
from cdc_assets.replay.records import Event, Shape


class Supply(Struct):
    """The least order, by column. Supplies of shards, and of runs, add up to that of the table."""

    given: dict[str, bytes] = {}
    wanted: dict[str, bytes] = {}

    def note(self, candidates: Sequence[Event], shapes: dict[int, Shape]) -> None:
        """The candidates must be in the order in which they apply."""
        firsts = {(event.shape, event.unavailable): event for event in reversed(candidates) if event.shape}
        for (shape, unavailable), event in firsts.items():
            order = order_of(event)
            given = {name: order for name in shapes[shape].names if name not in unavailable}
            self.add(Supply(given, dict.fromkeys(unavailable, order)))

    def add(self, other: "Supply") -> None:
        for total, more in ((self.given, other.given), (self.wanted, other.wanted)):
            for name, order in more.items():
                total[name] = min(order, total.get(name, NEVER))

    def shortages(self) -> dict[str, bytes]:
        """The columns that are wanted no later than they are given, each with the order where it first is given."""
        return {name: given for name, wanted in self.wanted.items() if wanted <= (given := self.given.get(name, NEVER))}
