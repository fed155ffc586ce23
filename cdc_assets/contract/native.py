"""The engine and the replay each have a compiled module. It is optional, and changes no result.

The build runs this file by itself, so it imports nothing of ours.
"""

import hashlib
import os
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

STAMP = "_native.sha256"
"""Beside a module, the digest of the sources that it was compiled from."""


def native_module(package: str) -> ModuleType | None:
    """`package._native`, if it can be used."""
    found = _find(package)
    return found if isinstance(found, ModuleType) else None


def why_not_native(package: str) -> str | None:
    found = _find(package)
    return found if isinstance(found, str) else None


def sources_digest(package_folder: Path) -> str:
    sources = sorted((package_folder / "native").glob("*.?pp"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def is_switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no")


def _find(package: str) -> ModuleType | str:
    return "CDC_PURE_PYTHON is set" if is_switched_on("CDC_PURE_PYTHON") else _load(package)


@cache
def _load(package: str) -> ModuleType | str:
    folder = Path(import_module(package).__path__[0])
    if not (folder / STAMP).exists():
        return "they were not built, which needs a C++ compiler when cdc-assets is installed"
    if (folder / STAMP).read_text() != sources_digest(folder):
        return "their sources have changed since cdc-assets was installed"
    try:
        return import_module(f"{package}._native")
    except ImportError as error:
        return f"one cannot be loaded ({error})"
