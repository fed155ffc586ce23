"""The ledger: one row of text for each distinct event."""

import numpy as np
import pyarrow as pa

from cdc_assets.contract.reports import LEDGER_COLUMNS
from cdc_assets.replay.columnar.buffers import of_texts
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import as_column, encode
from cdc_assets.replay.forms import LISTINGS, OPERATION
from cdc_assets.replay.job import Job
from cdc_assets.replay.kept import Kept, keep_parquet

_ENCODINGS = {
    "store_schema": False,  # or else Arrow would read the dictionaries back as such
    "write_batch_size": 2**16,
    "use_dictionary": ["table_name", "operation"],
    "column_encoding": dict.fromkeys(["position", "key"], "DELTA_LENGTH_BYTE_ARRAY"),
}


def keep_ledger(job: Job, listings: list[Frame]) -> Kept:
    events = LISTINGS.join(listings)
    codes, names = encode(events["table"])
    tables = pa.DictionaryArray.from_arrays(as_column(codes.astype(np.int32)), names)
    operations = pa.DictionaryArray.from_arrays(events["operation"], of_texts(OPERATION.words))
    columns = [tables, job.reader.spell_all(events["position"]), events["key"], operations]
    return keep_parquet(job.new_file("parquet"), pa.Table.from_arrays(columns, list(LEDGER_COLUMNS)), **_ENCODINGS)
