"""Compare a built table or report with its pin."""

import uuid
from pathlib import Path

from cdc_assets.contract.reports import Rows
from cdc_assets.contract.sql import identifier, literal, parquet_scan
from cdc_assets.formats.pinned import read_pinned
from cdc_assets.verify.comparer import Comparer, schema_of
from cdc_assets.verify.diff import diff
from cdc_assets.verify.pins import PINNED_REPORTS
from cdc_assets.verify.verdict import Verdict

PINNED = "matches_pinned"


def check_pin(comparer: Comparer, subject: str, pin: Path, built: Rows, scratch: Path) -> Verdict:
    """A pin needs all of its table's source columns. Audit and report columns are compared where it has them."""
    connection = comparer.connection
    types = dict(schema_of(connection, built.files[0]))
    pinned = read_pinned(pin, types)
    required = [] if subject in PINNED_REPORTS else [name for name in types if not name.startswith("_cdc_")]
    has_columns = bool(pinned.column_names)  # an empty file of JSON lines cannot name any
    faults = [f"it has no column {name}" for name in required if has_columns and name not in pinned.column_names]
    faults += [f"only it has the column {name}" for name in pinned.column_names if name not in types]
    if faults:
        return Verdict(PINNED, subject, "failed", f"the columns of {pin.name} differ: {'; '.join(faults)}")

    columns = pinned.column_names or list(types)
    typed = ", ".join(f"{identifier(name)}::{types[name]} as {identifier(name)}" for name in columns)
    connection.register(
        "pinned", pinned if has_columns else connection.sql(f"from {parquet_scan(built.files)} limit 0")
    )
    scratch.mkdir(parents=True, exist_ok=True)
    file = scratch / f"{uuid.uuid4().hex}.parquet"
    connection.execute(f"copy (select {typed} from pinned) to {literal(str(file))}")
    # Digests are remembered for whole rows, so a comparison of some columns gets a comparer of its own.
    return diff(Comparer(connection, comparer.remote), PINNED, subject, built, Rows([file]), columns)
