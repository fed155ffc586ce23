"""The shipped example: rules, a small real export, two batches to drop in later, and pinned tables."""

from pathlib import Path

from cdc_assets.contract.disk import write_atomically
from cdc_assets.contract.errors import UsageError

_HERE = Path(__file__).parent
_RULES = "cdc.yml"
_PINS = "expected_tables"
_MARKER = ".cdc-example"


def copy_example(to: Path) -> Path:
    """Copy the example into the folder `to`, and return its rules file.

    In an earlier copy only missing files are written, so edited rules and dropped batches stay as they are.
    """
    try:
        if to.exists() and not (to / _MARKER).exists() and (not to.is_dir() or any(to.iterdir())):
            raise UsageError(f"{to} holds something other than the example.", "Name a new or empty folder.")
        to.mkdir(parents=True, exist_ok=True)
        (to / _MARKER).touch()
        for name, source in _files().items():
            if not (to / name).exists():
                write_atomically(to / name, source.read_bytes())
    except OSError as error:
        remedy = "Name a folder that you may write to."
        raise UsageError(f"Cannot copy the example to {to}: {error.strerror}.", remedy) from None
    return to / _RULES


def _files() -> dict[Path, Path]:
    """Name in the copy -> source. A wheel has the pins beside the export, and a checkout has them at the top."""
    pins = _HERE / _PINS if (_HERE / _PINS).is_dir() else _HERE.parents[1] / _PINS
    folders = (_HERE / "export", _HERE / "later", pins)
    files = {path.relative_to(folder.parent): path for folder in folders for path in folder.rglob("*")}
    return {name: path for name, path in files.items() if path.is_file()} | {Path(_RULES): _HERE / _RULES}
