"""Summaries, verdicts and health as Dagster metadata. Rows go in tables, where a value is never read as Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from cdc_assets.project.summaries import Summary

_CELL_CHARACTERS = 120
_COLUMNS_SHOWN = 40


def of_summary(summary: Summary) -> dict[str, Any]:
    schema = dg.TableSchema([dg.TableColumn(name, kind) for name, kind in summary.columns.items()])
    metadata = {"dagster/row_count": summary.row_count, **summary.figures, "dagster/column_schema": schema}
    rows = summary.preview.iloc[:, :_COLUMNS_SHOWN].to_dict("records")
    return metadata | ({"preview": as_table(rows)} if rows else {})


def as_table(rows: Sequence[Mapping[str, object]]) -> dg.TableMetadataValue:
    """There is at least one row, and all have the same columns."""
    records = [dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in rows[0]]))


def _cell(value: object) -> str:
    text = "NULL" if value is None else str(value)  # Dagster would show a null as an empty string
    return text if len(text) <= _CELL_CHARACTERS else f"{text[: _CELL_CHARACTERS - 1]}…"
