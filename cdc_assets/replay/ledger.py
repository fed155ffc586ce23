"""The ledger: one row of text for each distinct event."""

from typing import get_args

import pyarrow as pa

from cdc_assets.contract.reports import LEDGER_COLUMNS
from cdc_assets.replay.job import Job
from cdc_assets.replay.reading.values.buffers import of_texts
from cdc_assets.replay.records import Event, Operation

_OPERATIONS = get_args(Operation)
_CODES = {operation: code for code, operation in enumerate(_OPERATIONS)}


def ledger_rows(job: Job, table: str, events: list[Event]) -> pa.Table:
    spell = job.reader.spell
    columns = [
        of_texts([table]).take(_indexes(bytes(len(events)))),
        of_texts([spell(event.position) if event.position else None for event in events]),
        of_texts([event.key for event in events]),
        of_texts(_OPERATIONS).take(_indexes(bytes([_CODES[event.operation] for event in events]))),
    ]
    return pa.Table.from_arrays(columns, list(LEDGER_COLUMNS))


def _indexes(codes: bytes) -> pa.Array:
    return pa.Array.from_buffers(pa.uint8(), len(codes), [None, pa.py_buffer(codes)])
