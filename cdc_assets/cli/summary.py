"""A release at a glance, as `run` and `status` print it."""

from collections import Counter
from typing import Any

from rich.text import Text

from cdc_assets.cli.terminal import plain, print_table, say
from cdc_assets.contract.caveats import Limit
from cdc_assets.contract.reasons import Disposition, Status
from cdc_assets.operate.problems import count_problems
from cdc_assets.release.reader import Release

_COLOURS = {Status.BLOCKED: "bold red", Status.PARTIAL: "yellow", Status.UNPROVEN: "blue", Status.COMPLETE: "green"}
_NAMES_SHOWN = 8


def status_text(status: str) -> Text:
    return plain(status, _COLOURS[Status(status)])


def print_summary(release: Release) -> None:
    states, tallies = release.report_rows("table_state"), release.report_rows("accounting")
    fields = ("row_count", "complete_through", "withheld_events", "reason")
    rows = [
        (state["table_name"], status_text(state["status"]), *(state[field] for field in fields)) for state in states
    ]
    say()
    print_table(["table", "status", "rows", "through", "withheld", "reason"], rows)

    records: Counter[str] = Counter()
    for tally in tallies:
        records[tally["disposition"]] += tally["record_count"]
    shares = [f"{records[name]:,} {name.replace('_', ' ')}" for name in reversed(Disposition) if records[name]]
    say(f"\nRecords: {records.total():,} = {' + '.join(shares)}" if shares else "\nThe export holds no record yet.")
    results = Counter(check["result"] for check in release.manifest["checks"])
    skipped = [check["subject"] for check in release.manifest["checks"] if check["result"] == "skipped"]
    say(
        f"Checks: {results['passed']} passed"
        + (f"; pins skipped, as they hold for other files: {_some(skipped)}" if skipped else "")
    )
    if problems := count_problems(release):
        say("Problems: " + ", ".join(f"{count:,} {reason}" for reason, count in problems.items()))
    for note in _notes(release, states, tallies, records):
        say(note, "yellow")


def _notes(
    release: Release, states: list[dict[str, Any]], tallies: list[dict[str, Any]], records: Counter[str]
) -> list[str]:
    notes = [
        f"The waiver of {w['problem']} matches no problem." for w in release.manifest["waivers"] if not w["matches"]
    ]
    notes += [
        f"{q['file']} is quarantined by {q['by']}: {q['why']}"
        if q["matches"]
        else f"The quarantine of {q['file']} matches no file."
        for q in release.manifest["quarantine"]
    ]
    silent = [state["table_name"] for state in states if Limit.NO_RECORDS in state["unproven"]]
    others = [tally["table_name"] for tally in tallies if tally["disposition"] == Disposition.OUT_OF_SCOPE]
    if silent and records:
        notes.append(
            f"No record came for {_some(silent)}."
            + (f" These came, and are not in the rules: {_some(others)}." if others else "")
        )
    if records[Disposition.UNREADABLE] and len(silent) == len(states) and not others:
        notes.append("No record could be read. Check `export.format`; `cdc-assets init` tells what an export holds.")
    return notes


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN]) + (
        f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    )
