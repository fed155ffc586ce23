"""Finds out from its bytes what a kept file is, and has it split."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain

import zstandard

from cdc_assets.contract.export_rules import Limits
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.reading.files.compression import Allowance, compression_of, unpack
from cdc_assets.replay.reading.files.lines import split_lines
from cdc_assets.replay.reading.files.payloads import stretches_of_rows
from cdc_assets.replay.reading.files.spool import Text, blocks_of, searchable, spooled
from cdc_assets.replay.reading.files.stream import split_stream
from cdc_assets.replay.reading.files.stretch import Damaged, Stretch
from cdc_assets.replay.reading.files.text import as_text, container_of, take

SplitCsv = Callable[[Text], Iterator[Stretch]]

_AVRO, _PARQUET = b"Obj\x01", b"PAR1"


def stretches_of(
    file: KeptFile, limits: Limits, split_csv: SplitCsv | None = None, only_parquet: bool = False
) -> Iterator[Stretch]:
    """Raises Damaged before the first record, if at all."""
    allowance = Allowance(file.size * limits.decompression_ratio)
    with ExitStack() as stack:
        start, rest = take(blocks_of(stack.enter_context(zstandard.open(file.blob, "rb"))), 16)
        if compression := compression_of(start):
            unpacked = stack.enter_context(spooled(unpack(chain([start], rest), compression, allowance)))
            start, rest = take(blocks_of(unpacked), 16)
            if compression_of(start):
                raise Damaged
        blocks = chain([start], rest)
        # The two libraries are slow to import, and most exports need neither.
        if start.startswith(_PARQUET):
            from cdc_assets.replay.reading.files.parquet import parquet_rows

            yield from stretches_of_rows(*parquet_rows(stack.enter_context(spooled(blocks)), allowance), limits)
        elif only_parquet:
            raise Damaged
        elif start.startswith(_AVRO):
            from cdc_assets.replay.reading.files.avro import avro_rows

            yield from stretches_of_rows(*avro_rows(stack.enter_context(spooled(blocks)), allowance), limits)
        else:
            yield from _split_text(blocks, limits, split_csv)


def _split_text(blocks: Iterator[bytes], limits: Limits, split_csv: SplitCsv | None) -> Iterator[Stretch]:
    head, rest = as_text(blocks)
    container = container_of(head, reads_csv=split_csv is not None)
    if container == "lines":
        yield from split_lines(chain([head], rest), limits)
        return
    with searchable(chain([head], rest)) as text:
        yield from split_csv(text) if split_csv and container == "csv" else split_stream(text, limits)
