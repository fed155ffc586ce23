"""A table's links as SQL: forwards from its changed rows to keys, and backwards from keys to the rows behind them."""

import re
from collections.abc import Callable, Mapping, Sequence

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB

from cdc_assets.contract.sql import identifier
from cdc_assets.impact.query import schema_and_table
from cdc_assets.impact.routes.chain import aliases_in, linked_to, names_in
from cdc_assets.impact.routes.derive import Link

_KEYS = "wanted keys"
_BARE = re.compile("[a-z_][a-z0-9_]*", re.IGNORECASE)


def route_sql(links: Sequence[Link], key: Sequence[str]) -> str:
    """A query in the form of a stated route, fit to be shown."""
    selects = dict.fromkeys(_route(link, key) for link in links)
    return "\nunion\n".join(selects) or f"select {', '.join(f'null as {_name(part)}' for part in key)} where false"


def _route(link: Link, key: Sequence[str]) -> str:
    values = ", ".join(f"{_sql(value)} as {_name(name)}" for value, name in zip(link.key, key, strict=True))
    tables = {alias: ".".join(map(_name, schema_and_table(table))) for alias, table in link.tables.items()}
    return f"select {values} {_joined(tables | {link.changed: 'changed'}, link.conditions)}"


def rows_behind_sql(links: Sequence[Link], keys: str, key: Mapping[str, str], scan: Callable[[str], str]) -> str | None:
    """A query for the rows of the links' table that can matter to the keys in the table `keys`; None for all rows.

    If no route leads from a row to one of the keys, removing the row cannot change them. So the mart's own query, run
    over the rows that are left, is exact for those keys. `key` gives the key's types and `scan` reads a whole table.
    """
    selects = [_rows_behind(link, keys, key, scan) for link in links]
    if not selects or None in selects:
        return None
    return " union ".join(dict.fromkeys(filter(None, selects)))  # source rows are distinct, so none is lost


def _rows_behind(link: Link, keys: str, key: Mapping[str, str], scan: Callable[[str], str]) -> str | None:
    conditions = [*link.conditions]
    for value, (name, kind) in zip(link.key, key.items(), strict=True):
        typed = exp.TryCast(this=value.copy(), to=exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=kind))
        conditions.append(exp.NullSafeEQ(this=typed, expression=exp.column(name, _KEYS, quoted=True)))
    elsewhere = [part for part in conditions if link.changed not in aliases_in(part)]
    reached = linked_to(_KEYS, elsewhere)
    ties = [part for part in conditions if _equates(part, link.changed, set(reached))]
    if not ties:
        return None
    passed = sorted(name for name in names_in(ties) if name[0] != link.changed)
    renamed = {name: exp.column(f"v{n}", _KEYS, quoted=True) for n, name in enumerate(passed)}
    values = ", ".join(f"{identifier(alias)}.{identifier(name)} as v{n}" for n, (alias, name) in enumerate(passed))
    tables = {alias: keys if alias == _KEYS else scan(link.tables[alias]) for alias in reached}
    behind = _joined(tables, [part for part in elsewhere if aliases_in(part) <= set(reached)])

    def rename(node: exp.Expr) -> exp.Expr:
        return renamed.get((node.table, node.name), node).copy() if isinstance(node, exp.Column) else node

    return (
        f"select * from {scan(link.tables[link.changed])} as {_name(link.changed)} "
        f"semi join (select {values} {behind}) as {_name(_KEYS)} on {_all([tie.transform(rename) for tie in ties])}"
    )


def _equates(condition: exp.Expr, alias: str, others: set[str]) -> bool:
    """Whether a hash join can match `alias` to `others` by `condition`."""
    if not isinstance(condition, exp.EQ | exp.NullSafeEQ):
        return False
    left, right = aliases_in(condition.left), aliases_in(condition.right)
    return any(one == {alias} and other and other <= others for one, other in ((left, right), (right, left)))


def _joined(tables: Mapping[str, str], conditions: Sequence[exp.Expr]) -> str:
    """A FROM clause that joins `tables` in order, with each condition as early as it can stand."""
    order = list(tables)
    placed: list[list[exp.Expr]] = [[] for _ in order]
    for condition in conditions:
        placed[max(map(order.index, aliases_in(condition)), default=0)].append(condition)
    clauses = [f"from {tables[order[0]]} as {_name(order[0])}"]
    for alias, on in zip(order[1:], placed[1:], strict=True):
        clauses.append(f"join {tables[alias]} as {_name(alias)} on {_all(on)}")
    return " ".join(clauses) + (f" where {_all(placed[0])}" if placed[0] else "")


def _all(conditions: Sequence[exp.Expr]) -> str:
    parts = [f"({_sql(part)})" if isinstance(part, exp.Connector) else _sql(part) for part in conditions]
    return " and ".join(parts or ["true"])


def _sql(expression: exp.Expr) -> str:
    expression = expression.copy()
    for name in expression.find_all(exp.Identifier):
        name.set("quoted", _name(name.name) != name.name)
    return expression.sql("duckdb", comments=False, normalize_functions="lower", copy=False)


def _name(name: str) -> str:
    is_keyword = name.upper() in DuckDB.Tokenizer.KEYWORDS or name.lower() in DuckDB.Generator.RESERVED_KEYWORDS
    return name if _BARE.fullmatch(name) and not is_keyword else identifier(name)
