"""The table that a file's path names."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from cdc_assets.contract.rules import Rules

_PASSED_OVER = re.compile(r".*=.*|[0-9_-]+", re.DOTALL)
_SAYS_NOTHING = re.compile(r"[0-9]|(?:data|part|load|changes|batch)(?![a-z])", re.IGNORECASE)


def table_of_file(path: str, rules: Rules, table_folders: int) -> str | None:
    for table, files in rules.source.files.items():
        if any(fnmatchcase(path, glob) for glob in files.match):
            return table
    *folders, name = path.split("/")
    while folders and _PASSED_OVER.fullmatch(folders[-1]):
        folders.pop()
    if 0 < table_folders <= len(folders):
        return ".".join(folders[-table_folders:])
    if spelled := _table_spelled_in(path, rules.tables):
        return spelled
    return next(iter(rules.tables)) if len(rules.tables) == 1 and not folders and _SAYS_NOTHING.match(name) else None


def _table_spelled_in(path: str, tables: Iterable[str]) -> str | None:
    by_rank: dict[tuple[int, int], set[str]] = {}
    for table in tables:
        for spelling in _spellings(table):
            for found in spelling.finditer(path):
                by_rank.setdefault((found.end(1), len(found[1])), set()).add(table)
    best = by_rank[max(by_rank)] if by_rank else set()
    return best.pop() if len(best) == 1 else None


@lru_cache(maxsize=4096)
def _spellings(table: str) -> list[re.Pattern[str]]:
    words = list(map(re.escape, table.split(".")))
    names = ("[._/]".join(words[start:]) for start in range(len(words)))
    ending = r"(?:_CT)?(?:\Z|[/.]|[-_ ][0-9])"
    return [re.compile(rf"(?<![^/])(?=(?:cdc\.)?({name}){ending})", re.IGNORECASE) for name in names]
