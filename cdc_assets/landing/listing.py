"""List an export's files, on this machine or through fsspec, without reading them."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from cdc_assets.contract.errors import CdcError, ExportError, RulesError
from cdc_assets.contract.rules import Rules
from cdc_assets.landing.selection import is_selected

_WILDCARD = re.compile(r"[*?\[]")
_VERSION_FIELDS = ("ETag", "etag", "generation", "LastModified", "last_modified", "updated", "mtime", "created")


class MissingExport(RulesError):
    """`export.location` names nothing."""


class Listed(NamedTuple):
    path: str
    """Relative to the export."""
    version: str
    """Changes whenever the file's bytes may have."""
    size: int
    address: str


class Export(Protocol):
    def files(self) -> list[Listed]:
        """The selected files, by path."""

    def open(self, file: Listed) -> IO[bytes]: ...

    def look_again(self, file: Listed) -> Listed:
        """The file as it is now. Raises FileNotFoundError if it has gone."""


def open_export(rules: Rules) -> Export:
    return _RemoteExport(rules) if "://" in rules.source.location else _LocalExport(rules)


class _LocalExport:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules

    def files(self) -> list[Listed]:
        location = Path(self._rules.source.location)
        root = next(folder for folder in (location, *location.parents) if folder.exists())
        pattern = location.relative_to(root).as_posix()
        if root != location and not _WILDCARD.search(location.relative_to(root).parts[0]):
            raise MissingExport(f"The export {location} does not exist.", "Check `export.location` in the rules.")
        starts = [location] if root == location else list(root.glob(pattern))
        prefix = os.path.join(root if root.is_dir() else root.parent, "")  # noqa: PTH118 (for the final separator)
        with export_errors(str(location)):
            found = {address: status for start in starts for address, status in self._walk(start)}
        listed = (_listed(address.removeprefix(prefix), address, status) for address, status in found.items())
        return sorted(file for file in listed if is_selected(file.path, self._rules.source))

    def open(self, file: Listed) -> IO[bytes]:
        return Path(file.address).open("rb")

    def look_again(self, file: Listed) -> Listed:
        return _listed(file.path, file.address, Path(file.address).stat())

    def _walk(self, start: Path) -> Iterator[tuple[str, os.stat_result]]:
        """Follows links, enters no folder twice, and stays out of the store and the pins."""
        own = [folder.stat() for folder in (self._rules.store, self._rules.expected) if folder and folder.exists()]
        entered = {(status.st_dev, status.st_ino) for status in own}
        addresses = [str(start)]
        while addresses:
            address = addresses.pop()
            try:
                status = os.stat(address)  # noqa: PTH116 (a Path for each of many files is slow)
                if stat.S_ISREG(status.st_mode):
                    yield address, status
                elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in entered:
                    entered.add((status.st_dev, status.st_ino))
                    addresses += sorted(entry.path for entry in os.scandir(address) if not entry.name.startswith("."))
            except FileNotFoundError:  # moved since its folder was read, or a link to nothing
                continue


def _listed(path: str, address: str, status: os.stat_result) -> Listed:
    printable = path.replace(os.sep, "/").encode(errors="surrogateescape").decode(errors="backslashreplace")
    return Listed(printable, f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}", status.st_size, address)


class _RemoteExport:
    def __init__(self, rules: Rules) -> None:
        import fsspec

        self._rules = rules
        self._url = rules.source.location
        try:
            self._filesystem, self._location = fsspec.url_to_fs(
                self._url, skip_instance_cache=True, use_listings_cache=False
            )
        except (ImportError, ValueError) as error:
            remedy = "For S3 install the extra `s3`; for another store, its fsspec package."
            raise RulesError(f"Cannot open {self._url}: {error}.", remedy) from None

    def files(self) -> list[Listed]:
        is_glob = bool(_WILDCARD.search(self._location))
        root = _WILDCARD.split(self._location)[0].rpartition("/")[0] if is_glob else self._location.rstrip("/")
        with export_errors(self._url):
            found: dict[str, Any] = {}
            with suppress(FileNotFoundError):
                found = (self._filesystem.glob if is_glob else self._filesystem.find)(self._location, detail=True)
            for folder in [name for name, facts in found.items() if is_glob and facts["type"] == "directory"]:
                found |= self._filesystem.find(folder, detail=True)
            # A prefix without objects is an empty export; a bucket that is not there is a mistake.
            top = root.partition("/")[0] or root
            if not found and not self._filesystem.exists(top):
                raise MissingExport(f"The export {self._url} does not exist.", "Check `export.location` in the rules.")
        listed = (
            _described(name.removeprefix(f"{root}/") if name != root else name.rpartition("/")[2], name, facts)
            for name, facts in found.items()
            if facts["type"] == "file" and not name.endswith("/")
        )
        return sorted(file for file in listed if is_selected(file.path, self._rules.source))

    def open(self, file: Listed) -> IO[bytes]:
        opened: IO[bytes] = self._filesystem.open(file.address, "rb")
        return opened

    def look_again(self, file: Listed) -> Listed:
        return _described(file.path, file.address, self._filesystem.info(file.address))


def _described(path: str, address: str, facts: dict[str, Any]) -> Listed:
    version = next((facts[field] for field in _VERSION_FIELDS if facts.get(field)), "")
    return Listed(path, f"{facts['size']}:{version}", facts["size"], address)


@contextmanager
def export_errors(place: str) -> Iterator[None]:
    """Each storage client has exceptions of its own, and some quote the request, credentials and all."""
    try:
        yield
    except CdcError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        secrets = (v for name, v in os.environ.items() if re.search("KEY|SECRET|TOKEN|PASSWORD", name) and len(v) > 5)
        for secret in secrets:
            cause = cause.replace(secret, "***")
        remedy = "Check that it can be reached, and the credentials in the environment. What has landed is kept."
        raise ExportError(f"Cannot read {place}: {cause.rstrip('.')}.", remedy) from None
