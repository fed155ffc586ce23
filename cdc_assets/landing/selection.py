"""Which files of an export are its records, and which are the clutter that tools leave beside them."""

import re
from fnmatch import fnmatchcase

from cdc_assets.contract.export_rules import ExportRules

_CLUTTER = re.compile(
    r"""
    (^|/) (\. | _temporary/ | _spark_metadata/ | __MACOSX/ | ~\$)
    | (^|/) (_[^./]* | Thumbs\.db | desktop\.ini) $
    | (\.(crc|tmp|part|partial|inprogress|crdownload|ya?ml|_COPYING_) | _\$folder\$ | ~) $
    """,
    re.VERBOSE,
)


def is_selected(path: str, export: ExportRules) -> bool:
    """`path` is relative to the export."""
    return (
        not _CLUTTER.search(path)
        and (not export.include or any(_matches(path, pattern) for pattern in export.include))
        and not any(_matches(path, pattern) for pattern in export.exclude)
    )


def _matches(path: str, pattern: str) -> bool:
    """A pattern may name a file or a folder, from the top or at any depth. `*` crosses folders."""
    pattern = pattern.removeprefix("./").strip("/").replace("**/", "*")
    return any(fnmatchcase(path, form) for form in (pattern, f"*/{pattern}", f"{pattern}/*", f"*/{pattern}/*"))
