"""The few expressions that DuckDB and Trino spell differently."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from cdc_assets.contract.sql import identifier
from cdc_assets.hist_union.column_types import Kind, holds, shape_of
from cdc_assets.hist_union.layout import Column


class Dialect(ABC):
    _MARKS: ClassVar[Mapping[Kind, str]]

    def schema(self, name: str) -> str:
        return identifier(name)

    def table(self, schema: str, name: str) -> str:
        return f"{self.schema(schema)}.{identifier(name)}"

    def mark(self, value: str, column_type: str) -> str:
        """A watermark value as the bigint that `inc_log` keeps. Times become microseconds since 1970, in UTC."""
        kind = shape_of(column_type).kind
        if kind is Kind.INTEGER:
            return f"{'cast' if holds('bigint', column_type) else 'try_cast'}({value} as bigint)"
        if kind in (Kind.DECIMAL, Kind.FLOAT):
            return f"try_cast(floor({value}) as bigint)"
        return self._MARKS.get(kind, "cast(null as bigint)").format(value)

    def spell(self, column_type: str) -> str:
        """A type that the database reported, as it is written in a statement."""
        return column_type

    def null(self, column_type: str) -> str:
        return f"cast(null as {self.spell(column_type)})"

    def exact(self, value: str, column_type: str) -> str:
        """`value` in a form that equals only itself."""
        return value

    def can_except_all(self, columns: Sequence[Column]) -> bool:
        return True

    @abstractmethod
    def rename(self, schema: str, old: str, new: str) -> str: ...

    @abstractmethod
    def checksum(self, values: Sequence[str]) -> str:
        """An aggregate that ignores the order of rows and counts each copy of one."""


class DuckDbDialect(Dialect):
    _MARKS: ClassVar = {
        Kind.TIMESTAMP: "epoch_us({0})",
        Kind.ZONED_TIMESTAMP: "epoch_us({0})",
        Kind.TEXT: "coalesce(try_cast({0}::varchar as bigint), epoch_us(try_cast({0}::varchar as timestamptz)))",
    }

    def __init__(self, catalog: str) -> None:
        self._catalog = catalog

    def schema(self, name: str) -> str:
        # Without the catalog, a schema that is named like the database file is ambiguous.
        return f"{identifier(self._catalog)}.{identifier(name)}"

    def exact(self, value: str, column_type: str) -> str:
        # Under a column's own collation 'A' may equal 'a', and the wrong one would be loaded.
        return f'{value} collate "binary"' if column_type.lower() == "varchar" else value

    def rename(self, schema: str, old: str, new: str) -> str:
        return f"alter table {self.table(schema, old)} rename to {identifier(new)}"

    def checksum(self, values: Sequence[str]) -> str:
        return f"sum(hash({', '.join(values)}))"


class TrinoDialect(Dialect):
    _MARKS: ClassVar = {
        Kind.TIMESTAMP: "cast(to_unixtime(with_timezone(cast({0} as timestamp(6)), 'UTC')) * 1e6 as bigint)",
        Kind.ZONED_TIMESTAMP: "cast(to_unixtime({0}) * 1e6 as bigint)",
        Kind.TEXT: "coalesce(try_cast({0} as bigint), "
        "cast(to_unixtime(try_cast(regexp_replace({0}, '(?<=[0-9])T', ' ') as timestamp(6) with time zone)) * 1e6 "
        "as bigint))",
    }

    def null(self, column_type: str) -> str:
        # Trino reports a row's field names without their quotes, so the union is left to infer that type.
        return "null" if "row(" in column_type else super().null(column_type)

    def can_except_all(self, columns: Sequence[Column]) -> bool:
        # Trino sorts the rows for it, and fails on a type that has no order.
        return not any(re.search(r"\b(map|json)\b", column.type, re.IGNORECASE) for column in columns)

    def rename(self, schema: str, old: str, new: str) -> str:
        return f"alter table {self.table(schema, old)} rename to {self.table(schema, new)}"

    def checksum(self, values: Sequence[str]) -> str:
        return f"checksum(row({', '.join(values)}))"
