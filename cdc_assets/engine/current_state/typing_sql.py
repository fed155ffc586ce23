"""The SQL that turns one table's `row_images` into typed rows. It is generated, since it names every column.

Its input is `row_images` joined to `slots`: for each shape, where each published column is among an image's cells.
"""

import json
from dataclasses import dataclass

from cdc_assets.contract.caveats import Doubt
from cdc_assets.contract.sql import identifier, literal
from cdc_assets.engine.current_state.columns import PublishedColumn, doubtful_values
from cdc_assets.engine.staging.normal import Column, Shape
from cdc_assets.engine.staging.published_types import cell_sql

MERGED_SHAPE = 0
"""The shape of an image that a merge wrote: one cell for each published column."""

UNTYPED = "?"

_SLOTS = {
    "table_name": "VARCHAR",
    "shape_id": "BIGINT",
    "slot": ["BIGINT"],
    "shape_types": ["VARCHAR"],
    "unavailable": ["BOOLEAN"],
    "left_out": ["BOOLEAN"],
}
_KEPT = (
    "record_id, table_name, key, apply_order, is_live, is_kept_deleted, is_version, transaction_id, operation, "
    "committed_at, commit_text, ended_text, removing_transaction_id, removing_operation, removed_at, source_name"
)

Slots = list[dict[str, object]]


def slots_of(table: str, names: list[str], shapes: dict[int, Shape], merged_names: list[str]) -> Slots:
    """For each shape, where each of `names` is among its cells, and whether a partial image leaves it out."""
    merged = Shape("", tuple(Column(name, None) for name in merged_names))
    rows = []
    for shape_id, shape in (shapes | {MERGED_SHAPE: merged}).items():
        slots = {column.name: slot for slot, column in enumerate(shape.columns, 1) if not column.is_unavailable}
        types = [column.type or UNTYPED for column in shape.columns]
        unavailable = {column.name for column in shape.columns if column.is_unavailable}
        left_out = [name in unavailable or not (name in slots or shape.omits_nulls) for name in names]
        lists = [slots.get(name) for name in names], types, [name in unavailable for name in names], left_out
        rows.append(dict(zip(_SLOTS, (table, shape_id, *lists), strict=True)))
    return rows


def slots_sql(slots: Slots) -> str:
    return f"select unnest(from_json({literal(json.dumps(slots))}, {literal(json.dumps([_SLOTS]))}), max_depth := 2)"


def with_cells(images: str, more: str = "") -> str:
    cells = """from_json(image, '["VARCHAR"]') as cells"""
    return f"select *, {cells}{more} from {images} join slots using (table_name, shape_id)"


def with_held_values(images: str, is_load: bool) -> str:
    """As `with_cells`, and with two more lists. They keep the SQL for each column short, and so quick to plan.

    `types` has the type under which each cell is held, and `passes_on` whether a column is left to the row before.
    """
    of_load = "when operation = 'snapshot' then null" if is_load else ""
    types = f"case {of_load} when shape_id = {MERGED_SHAPE} then string_split(held_types, ';') else shape_types end"
    passes_on = "case when not is_partial then null when operation = 'update' then left_out else unavailable end"
    return with_cells(images, f", {types} as types, {passes_on} as passes_on")


@dataclass(frozen=True)
class TypingSql:
    table: str
    columns: list[PublishedColumn]
    key: list[str]
    audit_columns: list[str]
    keeps_deleted: bool
    shapes: dict[int, Shape]
    """The table's."""
    is_load: bool

    def slots(self) -> str:
        names = [column.name for column in self.columns]
        return slots_sql(slots_of(self.table, names, self.shapes, names))

    def merged_images(self) -> str:
        """The images that share a base with a partial one, each made whole from the writes before it."""
        cells, types, fills = [], [], []
        given = [{c.name for c in shape.columns if not c.is_unavailable} for shape in self.shapes.values()]
        for number, column in enumerate(self.columns, 1):
            own_type = f"coalesce(types[slot[{number}]], '')"
            if all(column.name in names for names in given):
                cells.append(self._cell(number, column))
                types.append(own_type)
                continue
            is_given = f"passes_on[{number}] is not true"
            types.append(f"last_value(case when {is_given} then {own_type} end ignore nulls) over same_base")
            # A null is a value too, so while the window looks back it is '', and any other value has a prefix.
            tagged = f"case when {is_given} then coalesce('=' || {self._cell(number, column)}, '') end"
            cells.append(f"substr(nullif(last_value({tagged} ignore nulls) over same_base, ''), 2)")
        for number, is_unfilled in self._unfilled_flags():
            is_given = f"(not is_partial or slot[{number}] is not null)"
            fills.append(f"last_value(case when {is_given} then {is_unfilled} end ignore nulls) over same_base")
        return f"""
            select * from (
                select {_KEPT}, {MERGED_SHAPE} as shape_id, to_json([{", ".join(cells)}])::varchar as image,
                    {_joined(fills)} as unfilled, concat_ws(';', {", ".join(types)}) as held_types
                from ({with_held_values("row_images", self.is_load)}) where needs_merge
                window same_base as (partition by base_id order by apply_order rows unbounded preceding)
            ) where is_live or is_kept_deleted or is_version or record_id < 0"""

    def whole_images(self, has_merged: bool) -> str:
        """The images that were whole already, and `merged_images`."""
        flags = [is_unfilled for _, is_unfilled in self._unfilled_flags()]
        images = f"({with_cells('row_images')})" if flags else "row_images"
        whole = f"select {_KEPT}, shape_id, image, {_joined(flags)} as unfilled, held_types from {images}"
        return f"{whole} where not needs_merge union all select * from merged_images" if has_merged else whole

    def rows(self) -> str:
        audit = self._audit(
            "if(is_live, commit_text, ended_text)",
            "if(is_live, transaction_id, removing_transaction_id)",
            "if(is_live, operation, removing_operation)",
            "if(is_live, committed_at, removed_at)",
        )
        deleted = {"_cdc_deleted": "not is_live"} if self.keeps_deleted else {}
        return self._select(self._typed() | audit | deleted, "is_live or is_kept_deleted")

    def history(self) -> str:
        return self._select(self._version("ended_text"), "is_version")

    def replaced(self) -> str:
        """The keys whose earlier rows give way to those of `rows`. A bag has none, so it gives those rows whole."""
        if not self.key:
            return self._select(self._version("null::varchar"), "record_id < 0", "row_images")
        key = {name: value for name, value in self._typed().items() if name in self.key}
        return self._select(key, "is_live or is_kept_deleted or record_id < 0", "row_images")

    def unfilled_counts(self) -> str:
        """For each of `doubtful_values`, by how much the number of such live rows changes."""
        changes = [
            f"(select count(*) from whole where is_live and unfilled[{nth}] = '1')"
            f" - (select count(*) from row_images where record_id < 0 and unfilled[{nth}] = '1')"
            for nth, _ in enumerate(self._unfilled_flags(), 1)
        ]
        return f"select [{', '.join(changes)}]"

    def _select(self, values: dict[str, str], condition: str, images: str = "whole") -> str:
        # The inner names are positional, so that no source column can hide one of ours from a later expression.
        inner = ", ".join(f"{value} as value_{index}" for index, value in enumerate(values.values()))
        outer = ", ".join(f"typed.value_{index} as {identifier(name)}" for index, name in enumerate(values))
        return f"select {outer} from (select {inner} from ({with_cells(images)}) where {condition}) as typed"

    def _typed(self) -> dict[str, str]:
        return {c.name: cell_sql(c.type, self._text(number, c)) for number, c in enumerate(self.columns, 1)}

    def _version(self, valid_to: str) -> dict[str, str]:
        audit = self._audit("commit_text", "transaction_id", "operation", "committed_at")
        return self._typed() | audit | {"_cdc_valid_from": "commit_text", "_cdc_valid_to": valid_to}

    def _audit(self, position: str, transaction: str, operation: str, committed_at: str) -> dict[str, str]:
        values = {
            "_cdc_position": position,
            "_cdc_transaction": transaction,
            "_cdc_operation": f"replace(replace({operation}, 'update_after', 'update'), 'update_before', 'delete')",
            "_cdc_committed_at": f"make_timestamptz({committed_at})",
        }
        return {name: value for name, value in values.items() if name in self.audit_columns}

    def _unfilled_flags(self) -> list[tuple[int, str]]:
        """For each of `doubtful_values`: (column number, SQL for '1' if the source has another value than this)."""
        flags = []
        for nth, (column, doubt) in enumerate(doubtful_values(self.columns), 1):
            number = self.columns.index(column) + 1
            if doubt == Doubt.UNFILLED_COLUMN:
                is_doubtful = f"slot[{number}] is null or {self._is_void(column)}"
            else:
                is_doubtful = f"slot[{number}] is not null and apply_order <= {literal(column.stale_through or '')}"
            flags.append((number, f"coalesce(unfilled[{nth}], if({is_doubtful}, '1', '0'))"))
        return flags

    def _text(self, number: int, column: PublishedColumn) -> str:
        cell = self._cell(number, column)
        return f"replace(replace({cell}, 'true', '1'), 'false', '0')" if column.counts_booleans else cell

    def _cell(self, number: int, column: PublishedColumn) -> str:
        cell = f"cells[slot[{number}]]"
        return cell if column.void_before is None else f"if({self._is_void(column)}, null, {cell})"

    @staticmethod
    def _is_void(column: PublishedColumn) -> str:
        return "false" if column.void_before is None else f"apply_order < {literal(column.void_before)}"


def _joined(flags: list[str]) -> str:
    return f"concat({', '.join(flags)})" if flags else "null::varchar"
