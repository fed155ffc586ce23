"""Finds out what a kept file is, and has it split."""

from collections.abc import Iterator

import zstandard

from cdc_assets.contract.export_rules import Limits
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.reading.files.lines import split_lines
from cdc_assets.replay.reading.files.stretch import BLOCK_SIZE, Stretch


def stretches_of(file: KeptFile, limits: Limits) -> Iterator[Stretch]:
    with zstandard.open(file.blob, "rb") as delivered:
        yield from split_lines(iter(lambda: delivered.read(BLOCK_SIZE), b""), limits)
