from collections.abc import Callable, Sequence

from cdc_assets.formats.native_plans import NativePlan

_Columns = dict[str, tuple[bytes, ...]]

class Sieve:
    """Reads Debezium's usual records from JSON lines, and holds them as columns of `normal.EVENTS` and `MARKS`."""

    def __init__(
        self,
        plan_of: Callable[[str, str, bytes, list[str]], NativePlan | None],
        placeholders: Sequence[bytes],
        digest: Callable[[bytes], int],
        longest: int,
        nesting: int,
        /,
    ) -> None: ...
    def sift(self, block: bytes, first_record_id: int, /) -> tuple[int, bytes, bytes]:
        """The fields of a `json_lines.Sifted`."""

    def drain(self) -> tuple[int, _Columns, _Columns, set[str]]:
        """The number of records that are held, their events and marks, and the names of their logs."""

    @property
    def waiting_bytes(self) -> int:
        """The size of the lines that are held."""
