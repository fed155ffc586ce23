"""`run`: land, rebuild, verify and publish."""

from pathlib import Path
from typing import Annotated

import typer

from cdc_assets.cli.terminal import RulesArgument, print_table, say
from cdc_assets.contract.reasons import Status
from cdc_assets.contract.rules_file import DEFAULT_RULES
from cdc_assets.project.api import Project

NOT_ALL_COMPLETE = 3


def run(
    rules: RulesArgument = DEFAULT_RULES,
    expected: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Pinned tables that the release must equal.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 3 if any table is not complete.")] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Rebuild and verify from the kept files, reusing nothing.")
    ] = False,
    engine: Annotated[str | None, typer.Option(help="duckdb or spark, in place of the one in the rules.")] = None,
) -> None:
    """Land new files, rebuild the tables, verify them and publish."""
    result = Project(rules).run(expected=expected, full=full, engine=engine)
    states = result.release.report_rows("table_state")
    say(f"Release {result.release.id}")
    print_table(["table", "status", "reason"], [(s["table_name"], s["status"], s["reason"]) for s in states])
    if strict and any(state["status"] != Status.COMPLETE for state in states):
        raise typer.Exit(NOT_ALL_COMPLETE)
