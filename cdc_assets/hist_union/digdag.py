"""Digdag's side of the generated files: their names, its `${}` templates, and the workflow."""

import hashlib
import json
import re
from collections.abc import Iterable

WORKFLOW_FILE = "hist_union_runner.dig"
CREATE_LOG_FILE = "create_inc_log.sql"
LOG_SCHEMA = '"${lkup_db}"'

_PLAIN_STEM = re.compile(r"\w[\w-]{0,99}", re.ASCII)
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def stem_of(name: str) -> str:
    """`name` itself if it is safe as a file, task or asset name; otherwise its safe letters and a hash of the whole."""
    if _PLAIN_STEM.fullmatch(name) and not _WINDOWS_DEVICE.fullmatch(name):
        return name
    letters = re.sub(r"\W+", "_", name, flags=re.ASCII)[:80]
    return f"{letters}_{hashlib.sha256(name.encode()).hexdigest()[:10]}"


def escaped(text: str) -> str:
    """`text` as a template that yields it. Digdag runs `${...}` as JavaScript, even in quotes, and halves `$$`."""
    return re.sub(r"\$(?=[${])", "${'$'}", text)


def workflow(stems: Iterable[str], log_schema: str, database: str) -> str:
    lines = [
        "# Written by `cdc-assets hist-union generate`, with one task for each file under queries/.",
        "timezone: UTC",
        "",
        "_export:",
        "  lkup_db: " + _yaml_text(log_schema.replace('"', '""')),  # the queries put it between double quotes
        "  td:",
        "    database: " + _yaml_text(escaped(database)),
        "    engine: presto",
        "",
        "+create_inc_log:",
        f"  td>: {CREATE_LOG_FILE}",
        "",
        "+hist_union_tasks:",
        "  _parallel: true",
    ]
    for stem in sorted(stems):
        lines += ["", f"  +{stem}_histunion:", f"    td>: queries/{stem}.sql"]
    return "\n".join(lines) + "\n"


def _yaml_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
