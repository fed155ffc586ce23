"""Where releases live, which one is current, and which ones other jobs still need."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cdc_assets.contract.disk import write_atomically

MANIFEST_FORMAT = 1


def published(store: Path) -> Path:
    return store / "published"


def sealed(manifest: dict[str, Any]) -> dict[str, Any]:
    """With a checksum of everything else in it."""
    others = {key: value for key, value in manifest.items() if key != "seal"}
    return others | {"seal": hashlib.sha256(json.dumps(others, sort_keys=True).encode()).hexdigest()}


def is_sealed(manifest: dict[str, Any]) -> bool:
    return bool(manifest["seal"] == sealed(manifest)["seal"])


def current_id(store: Path) -> str | None:
    try:
        return (published(store) / "CURRENT").read_text(errors="replace").strip() or None
    except (FileNotFoundError, NotADirectoryError):
        return None


def point_at(store: Path, release_id: str) -> None:
    write_atomically(published(store) / "CURRENT", f"{release_id}\n".encode())


def hold_releases(store: Path, holder: str, release_ids: Iterable[str]) -> None:
    """Keep exactly these releases from pruning on behalf of `holder`, a plain file name."""
    write_atomically(store / "holds" / holder, "\n".join(sorted(release_ids)).encode())


def held_releases(store: Path) -> set[str]:
    return {release_id for hold in (store / "holds").glob("[!.]*") for release_id in hold.read_text().split()}
