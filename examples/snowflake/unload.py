"""Stand in for Snowflake: `python unload.py 1` and `python unload.py 2` each write one batch into export/.

The files have the columns and names that Snowflake documents for the SQL of `cdc-assets impact snowflake-sql unload`.
"""

import os
import sys
import time
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

WHOLE = pa.decimal128(38, 0)
COLUMNS = {
    "SHOP.ORDERS": {"ID": WHOLE, "CUSTOMER": pa.string(), "NOTE": pa.string()},
    "SHOP.ITEMS": {"ID": WHOLE, "ORDER_ID": WHOLE, "AMOUNT": pa.decimal128(12, 2)},
}
STREAM_COLUMNS = {"METADATA$ACTION": pa.string(), "METADATA$ISUPDATE": pa.bool_(), "METADATA$ROW_ID": pa.string()}

# Each table's rows before the first batch, after it, and after the second.
VERSIONS = {
    "SHOP.ORDERS": [
        [],
        [(1, "ada", ""), (2, "ben", ""), (3, "cleo", ""), (4, "dev", "")],
        [(1, "ben", ""), (2, "ben", ""), (3, "cleo", "gift"), (4, "dev", "")],
    ],
    "SHOP.ITEMS": [
        [],
        [(1, 1, Decimal("10.00")), (2, 2, Decimal("7.50")), (3, 3, Decimal("20.00")), (4, 4, Decimal("3.25"))],
        [(1, 1, Decimal("10.00")), (2, 2, Decimal("7.50")), (3, 3, Decimal("20.00")), (4, 4, Decimal("3.25"))],
    ],
}


def stream(before: list[tuple], after: list[tuple]) -> list[tuple]:
    """The net difference, in which an update is a delete and an insert that are both flagged."""
    kept = {row[0] for row in before} & {row[0] for row in after}
    actions = [(row, "DELETE") for row in before if row not in after]
    actions += [(row, "INSERT") for row in after if row not in before]
    return [(*row, action, row[0] in kept, f"{row[0]:040x}") for row, action in actions]


def unload(batch: int) -> None:
    for table, versions in VERSIONS.items():
        records = stream(versions[batch - 1], versions[batch])
        if not records:
            continue  # an empty stream gives no file
        schema = pa.schema(COLUMNS[table] | STREAM_COLUMNS | {"CDC_BATCH": WHOLE, "CDC_BATCH_ROWS": WHOLE})
        stamped = [(*record, 1_750_000_000_000 + batch, len(records)) for record in records]
        query_id = uuid.uuid5(uuid.NAMESPACE_URL, f"{table}/{batch}")
        path = Path(__file__).parent / "export" / table / f"data_{query_id}_0_0_0.snappy.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(list(map(list, zip(*stamped, strict=True))), schema=schema), path)
        os.utime(path, (time.time() - 3600,) * 2)  # finished long ago, so that a run need not wait for it to settle
        print(f"{table}: {len(records)} records")


if __name__ == "__main__":
    if sys.argv[1:] not in (["1"], ["2"]):
        sys.exit(__doc__)
    unload(int(sys.argv[1]))
