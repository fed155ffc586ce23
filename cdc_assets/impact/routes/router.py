"""The route of each table that a mart reads, stated or derived, and the candidate keys that they lead to."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from cdc_assets.contract.errors import RulesError
from cdc_assets.contract.sql import identifier
from cdc_assets.impact.changes import images
from cdc_assets.impact.definition import EVERY_KEY
from cdc_assets.impact.mart_table import key_among, query_columns
from cdc_assets.impact.outcomes import SourceChanges
from cdc_assets.impact.query import qualified
from cdc_assets.impact.routes.derive import derive
from cdc_assets.impact.routes.render import route_sql, rows_behind_sql
from cdc_assets.impact.session import ProofFailed, Session, column_list, explained, scan
from cdc_assets.release.reader import Release

_MEND = "Mend it under 'routes' in the mart's rules."


@dataclass(frozen=True)
class Route:
    origin: Literal["stated", "derived", "missing"]
    sql: str | None
    reason: str | None = None
    """Why none could be derived."""


class Router:
    """Routes by the columns that the tables have in `release`."""

    def __init__(self, session: Session, release: Release) -> None:
        self._session = session
        self.release = release
        definition = session.definition
        session.show(release)
        tables = [*definition.sources, *definition.query.seeds]
        self._columns = {table: list(session.columns(qualified(table))) for table in tables}
        self._derived = derive(definition.query, definition.rules.key, self._columns, session.db)
        self.routes = {table: self._route(table) for table in definition.sources}

    def _route(self, table: str) -> Route:
        definition = self._session.definition
        if table in definition.stated_routes:
            stated = definition.stated_routes[table]
            return Route("stated", stated.text if stated else EVERY_KEY)
        if table in self._derived.links:
            return Route("derived", route_sql(self._derived.links[table], definition.rules.key))
        return Route("missing", None, self._derived.doubts[table])

    def refuse_missing(self) -> None:
        missing = {table: route.reason for table, route in self.routes.items() if route.origin == "missing"}
        if missing:
            definition = self._session.definition
            raise RulesError(
                "\n".join(f"No route can be derived for {table}, because {why}." for table, why in missing.items()),
                f"Under marts.{definition.name}.routes, give each such table a query from its `changed` rows to the "
                f"{', '.join(definition.rules.key)} that they can touch, or `{EVERY_KEY}` if they can touch any.",
            )

    @classmethod
    def checked(cls, session: Session, release: Release) -> "Router":
        """Also bind the query, its key and every route, so that a mistake shows before a batch depends on it."""
        try:
            router = cls(session, release)
            key = key_among(session, query_columns(session))
            for table, route in router.routes.items():
                if route.sql not in (None, EVERY_KEY):
                    session.db.execute(f"create or replace temp view changed as from {scan(release, table)}")
                    with explained(f"The route for {table}", _MEND):
                        router._keys_sql(table, key)
        except ProofFailed as mistake:
            raise RulesError(mistake.what, mistake.remedy) from None
        return router

    def candidates(
        self, sources: Mapping[str, SourceChanges], folder: Path, old: Release, key: Mapping[str, str]
    ) -> str | None:
        """A table of the keys that a batch from `old` to this release could touch, or None if it could touch any."""
        session = self._session
        changed = [table for table, changes in sources.items() if changes.is_pending]
        if any(sources[table].retyped or self.routes[table].sql == EVERY_KEY for table in changed):
            return None
        typed = ", ".join(f"null::{kind} as {identifier(name)}" for name, kind in key.items())
        reached = session.keep("reached", f"select {typed} limit 0")
        for release in (old, self.release):
            session.show(release)
            for table in changed:
                if release is old and not self._differs(table, old):
                    continue
                rows = session.keep("changed", images(session, table, folder))
                session.db.execute(f"create or replace temp view changed as from {rows}")
                with explained(f"On release {release.id}, the route for {table}", _MEND):
                    session.db.execute(f"insert into {reached} {self._keys_sql(table, key)}")
        return session.keep("candidates", f"select distinct * from {reached}")

    def _differs(self, table: str, old: Release) -> bool:
        """Whether the route of `table` reads anything that is not the same in `old`."""
        definition = self._session.definition
        known = [*definition.sources, *definition.route_tables]
        if stated := definition.stated_routes.get(table):
            read = stated.tables([*known, "changed"])
        else:
            links = self._derived.links[table]
            read = {name for link in links for alias, name in link.tables.items() if alias != link.changed}
        return any(old.files("tables", name) != self.release.files("tables", name) for name in read & set(known))

    def _keys_sql(self, table: str, key: Mapping[str, str]) -> str:
        """The route's columns in the key's order: by name if it has the key's names, and otherwise by position."""
        route = f"(\n{self.routes[table].sql}\n)"
        given = list(self._session.columns(route))
        if {name.lower() for name in key} <= {name.lower() for name in given}:
            given = list(key)
        elif len(given) != len(key):
            raise ProofFailed(f"The route for {table} gives {given}, but the mart's key is {list(key)}.", _MEND)
        return f"select distinct {column_list(given)} from {route}"

    def narrowed(self, release: Release, keys: str, key: Mapping[str, str]) -> dict[str, str]:
        """For each table where it is known, a query for just the rows that can matter to `keys`.

        Only derived routes serve here. A wrong stated route may miss a key, but must never give a key a wrong row.
        """

        def read(table: str) -> str:
            return qualified(table) if table in self._session.definition.query.seeds else scan(release, table)

        if release is not self.release and any(
            list(self._session.columns(read(table))) != names for table, names in self._columns.items()
        ):
            return Router(self._session, release).narrowed(release, keys, key)
        behind = partial(rows_behind_sql, keys=keys, key=key, scan=read)
        return {table: query for table, links in self._derived.links.items() if (query := behind(links))}
