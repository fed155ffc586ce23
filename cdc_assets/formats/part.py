"""Read a batch of kept files into a part.

A file is split into records of JSON text (`splitting.py`). The reader of `export.format` says what each record is, in
the terms of `reading.py`, and hands it to a `PartWriter`. The writer does all that formats have in common: keys, types,
faults, digests and Parquet. To add a format, describe it in `contract/built_in_layouts.py`. One that no layout fits
needs a `Reader` of its own, and a line in `producers.py`.
"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.formats.normal import Part
from cdc_assets.formats.part_writer import PartWriter
from cdc_assets.formats.producers import parse_position, producer_of


def read_part(files: Sequence[KeptFile], rules: Rules, folder: Path) -> Part:
    """Writes into `folder`, which must exist. Running it again gives the same part."""
    boundary = rules.source.boundary
    writer = PartWriter(rules, folder, "" if boundary is None else parse_position(boundary, rules))
    with _without_cycle_collection():
        producer_of(rules).read_files(files, rules, writer)
        return writer.finish()


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Parsed records hold no cycles, so looking for some only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
