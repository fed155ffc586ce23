"""What the jobs need from a database, whichever it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from cdc_assets.contract.errors import CdcError
from cdc_assets.contract.hist_union_rules import UnionNames
from cdc_assets.hist_union.dialects import Dialect
from cdc_assets.hist_union.layout import Schemas


class DatabaseError(CdcError):
    """The database could not be reached, or refused a statement."""


class Unsupported(DatabaseError):
    """The connector behind a table has no such statement."""


class Session(ABC):
    """One connection, for one thread."""

    dialect: Dialect

    @abstractmethod
    def execute(self, sql: str) -> Sequence[Sequence[Any]]:
        """Run one statement to its end, and return its rows."""

    @abstractmethod
    def writing(self, names: UnionNames) -> AbstractContextManager[None]:
        """Whatever protection the database offers while one union is loaded."""

    @abstractmethod
    def schemas(self, schema: str, tables: Sequence[str]) -> Schemas:
        """The columns of those of `tables` that exist."""

    def union_schemas(self, names: UnionNames) -> Schemas:
        return self.schemas(names.schema, [*names.sources, names.target, names.draft])


OpenSession = Callable[[], AbstractContextManager[Session]]
