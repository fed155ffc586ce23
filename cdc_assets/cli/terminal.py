"""Printing for people and for programs. Text from an export or a rules file is shown, never interpreted."""

import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cdc_assets.contract.errors import CdcError

RulesArgument = Annotated[Path, typer.Argument(metavar="[RULES]", help="The rules file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPED_WIDTH = 10_000  # a pipe has no right edge, and a wrapped id cannot be searched for


def set_output(encoding: str | None = None) -> None:
    """Escape the characters that standard output cannot encode."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def console(stderr: bool = False) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PIPED_WIDTH
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def plain(value: object, style: str = "") -> Text:
    """`value` as text that cannot move the cursor, set a colour or reverse the line."""
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], "" if value is None else str(value)), style)


def say(message: object = "", style: str = "") -> None:
    console().print(plain(message, style), soft_wrap=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under headings, with whole numbers to the right. A `Text` cell keeps its style."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        is_count = any(type(row[index]) is int for row in rows)
        table.add_column(plain(heading), justify="right" if is_count else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    console().print(table)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))


def fail(error: CdcError) -> NoReturn:
    console(stderr=True).print(plain("Error: ", "bold red") + plain(error), soft_wrap=True)
    sys.exit(error.exit_code)
