"""Where releases live, which one is current, and which ones other jobs still need."""

from collections.abc import Iterable
from pathlib import Path

from cdc_assets.contract.disk import write_atomically

MANIFEST_FORMAT = 1


def published(store: Path) -> Path:
    return store / "published"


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
