"""The engine and the replay each have a compiled module. It is optional, and changes no result."""

import os
from functools import cache
from importlib import import_module
from types import ModuleType


def native_module(package: str) -> ModuleType | None:
    """`package._native`, unless it was not built or CDC_PURE_PYTHON is set."""
    return None if os.environ.get("CDC_PURE_PYTHON") else _imported(f"{package}._native")


@cache
def _imported(name: str) -> ModuleType | None:
    try:
        return import_module(name)
    except ImportError:
        return None
