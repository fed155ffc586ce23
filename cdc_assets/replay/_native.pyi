"""The compiled module, as a protocol, since `compiled.compiled()` hands it out as a value."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias, type_check_only

import pyarrow as pa

from cdc_assets.replay.columnar.vectors import Digests, Ints
from cdc_assets.replay.reading.usual_images import Plan, UsualLayout
from cdc_assets.replay.reading.values.plain_forms import PlainForm

Buffer: TypeAlias = memoryview
"""Stands for any object with the buffer protocol."""
Built: TypeAlias = tuple[int, tuple[Buffer, ...]]
"""The length and the buffers of an Arrow array."""
UsedPlans: TypeAlias = list[tuple[Plan, list[int]]]

class DebeziumReader:
    """Gathers the usual records of one batch as columns."""

    def __init__(
        self,
        scope: list[str],
        record_size: int,
        nesting: int,
        find_origin: Callable[[bool, str, str, str, str, bytes], tuple[str, UsualLayout | None]],
        content_digest: Callable[[str | None, bytes, bytes], str],
        /,
    ) -> None:
        """`find_origin` gets whether it is PostgreSQL, the namespace, table, connector name, binlog and schema."""

    def take_lines(self, lines: bytes, /) -> tuple[int, bytes]:
        """How many it took, and the others."""

    def take_records(self, records: Sequence[bytes], schema: bytes, /) -> list[bytes]:
        """The others. All are within the limits."""

    def hand_over(self) -> tuple[dict[str, Built], dict[str, Built], UsedPlans]:
        """The columns of the events and of the markers."""

@type_check_only
class Module(Protocol):
    DebeziumReader: type[DebeziumReader]

    def judge_images(
        self, layout: UsualLayout, operations: Buffer, before: pa.Array, after: pa.Array, /
    ) -> tuple[dict[str, Built], UsedPlans]:
        """The columns that judging gives. An event that is left has no key."""

    def read_columns(
        self,
        images: pa.Array,
        names: list[str],
        forms: list[PlainForm],
        shapes: Ints,
        members: list[list[int | None]],
        codes: Ints,
        gaps: list[list[int]],
        /,
    ) -> list[tuple[Built, Buffer, Built]] | None:
        """For each column its plain values, and the rows and the JSON of the others. None if an image is refused.

        `members[shapes[row]]` has the column, if any, of each value of a terse image.
        `gaps[codes[row]]` are the columns that are unavailable in a row.
        """

    def as_blocks(self, columns: list[pa.Array], kinds: list[int], block_of_row: Ints, /) -> tuple[Buffer, Buffer]:
        """What `blocks.as_blocks` gives."""

    def as_columns(self, data: Buffer, offsets: Ints, kinds: list[int], /) -> list[Built]:
        """The columns of what `blocks.as_frame` gives."""

    def encode_texts(self, column: pa.Array, /) -> tuple[Buffer, Buffer]:
        """What `vectors._codes_and_first_rows` gives, for text or bytes."""

    def encode_numbers(self, column: pa.Array, /) -> tuple[Buffer, Buffer]:
        """Like `encode_texts`, for integers of 64 bits."""

    def ranks(self, column: pa.Array, /) -> Buffer:
        """What `vectors.ranks` gives."""

    def take_texts(self, column: pa.Array, indexes: Ints, /) -> Built:
        """What `vectors.take` gives, for text or bytes."""

    def hashes(self, column: pa.Array, seeds: Digests, /) -> Buffer:
        """What `vectors._hashes` gives."""
