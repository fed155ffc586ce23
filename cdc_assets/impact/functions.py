"""What DuckDB's functions do to rows, as far as a proof depends on it."""

import re
from functools import cache

from sqlglot import exp

from cdc_assets.release.database import connect

_CALL = re.compile(r'(\w+)"?\s*\(')
_UNREPEATABLE = re.compile(
    r"random|setseed|uuid(v[47])?|gen_random_uuid|(next|curr|set)val|now|today|ago|getvariable|txid_current"
    r"|transaction_timestamp|(get_)?current_\w+|localtime(stamp)?"
)
_ORDER_DEPENDENT = {"any_value", "arbitrary", "array_agg", "first", "group_concat", "last", "list", "listagg"}


def name_of(function: exp.Func) -> str:
    """The name by which DuckDB knows `function`, where sqlglot may have its own."""
    if isinstance(function, exp.Anonymous):
        return function.name.lower()
    if isinstance(function, exp.Binary):  # an operator, whose text starts with its operand
        return ""
    return re.split(r"\W", function.sql("duckdb", comments=False), maxsplit=1)[0].lower()


def is_unrepeatable(function: exp.Func) -> bool:
    """Whether two runs over the same rows can give different values."""
    name = name_of(function)
    is_age_from_today = name == "age" and len(function.expressions) == 1
    return is_age_from_today or _UNREPEATABLE.fullmatch(name) is not None


def depends_on_row_order(function: exp.Func) -> bool:
    is_ordered = function.find(exp.Order) or isinstance(function.parent, exp.Window | exp.WithinGroup)
    return name_of(function) in _ORDER_DEPENDENT and not is_ordered


def is_row_wise(expression: exp.Expr) -> bool:
    """Whether `expression` gives one value, from the columns of one row alone."""
    if expression.find(exp.AggFunc, exp.Window, exp.Query, exp.Explode, exp.Unnest, exp.Star, exp.TableColumn):
        return False
    return not any(name_of(function) in _across_rows() for function in expression.find_all(exp.Func))


@cache
def _across_rows() -> frozenset[str]:
    """Aggregates and row makers. sqlglot does not know them all, and some are macros over others."""
    with connect() as db:
        functions = db.execute(
            "select distinct function_name, function_type, macro_definition from duckdb_functions() "
            "where function_type in ('aggregate', 'macro')"
        ).fetchall()
    names = {"unnest", "unlist"} | {name for name, kind, _ in functions if kind == "aggregate"}
    macros = [(name, set(_CALL.findall(body))) for name, kind, body in functions if kind == "macro"]
    while found := {name for name, calls in macros if calls & names} - names:
        names |= found
    return frozenset(names)
