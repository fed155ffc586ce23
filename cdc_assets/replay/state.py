"""What the replay has settled so far, and how that is saved, checked and found again."""

import hashlib
import io
import shutil
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from msgspec import Struct, field, msgpack

from cdc_assets.contract.disk import sync, write_atomically
from cdc_assets.contract.observer import Observer, rebuilding_damaged
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.account import Account
from cdc_assets.replay.findings import Finding
from cdc_assets.replay.intake import Held
from cdc_assets.replay.job import Job, Redo
from cdc_assets.replay.kept import Kept
from cdc_assets.replay.layers import Stack
from cdc_assets.replay.points import Point
from cdc_assets.replay.survey import Survey
from cdc_assets.replay.timeline import Course, Reach, Series

_STATE_FILE = "state"
_DIGEST_BYTES = 32


class _Damaged(Exception):
    def __init__(self, path: Path) -> None:
        self.path = path


class State(Struct):
    """It covers every record of `files`, apart from the fate of those in `held`."""

    files: set[tuple[int, str, bool]] = set()
    survey: Survey = field(default_factory=Survey)
    course: Course = field(default_factory=Course)
    series: dict[str, Series] = {}
    findings: set[Finding] = set()
    """Of transactions and events. Those that follow from the survey are found afresh."""
    accounts: dict[str, Account] = {}
    stops: dict[str, Point] = {}
    unjudged_from: dict[str, Point] = {}
    """Where each table would stop without the faults that depend on rows."""
    reaches: dict[str, Reach] = {}
    stacks: dict[str, Stack] = {}
    ledger: list[Kept] = []
    seen: list[Kept] = []
    held: Held = field(default_factory=Held)

    def kept_files(self) -> Iterator[Kept]:
        yield from (*self.ledger, *self.seen, *self.held.events, *self.held.markers)
        for stack in self.stacks.values():
            yield from stack.files()

    def copy(self) -> "State":
        return msgpack.decode(msgpack.encode(self), type=State)


def name_of(file: KeptFile) -> tuple[int, str, bool]:
    return file.number, file.sha256, file.is_copy


def save_state(job: Job, state: State) -> None:
    sync(job.folder)
    _write(job, _code_digest() + _rules_digest(job.rules) + msgpack.encode(state))


def forget_state(job: Job) -> None:
    """Leave a blank, before any other file is removed or written. Then no killed run can look like damage."""
    _write(job, b"")


def load_state(job: Job, observer: Observer) -> State | None:
    """None if there is none, or after a warning of damage. Raises Redo if other code or other rules made it."""
    try:
        return _load(job)
    except _Damaged as damage:
        observer.warn(rebuilding_damaged(damage.path))
        return None


def sweep(job: Job, wanted: Iterable[Kept]) -> None:
    """Remove scratch files, files that were replaced, and whatever a killed run left."""
    shutil.rmtree(job.scratch, ignore_errors=True)
    names = {_STATE_FILE, *(file.name for file in wanted)}
    for path in job.folder.iterdir():
        if path.name not in names and path.is_file():
            path.unlink()


def _load(job: Job) -> State | None:
    if not (content := _read(job)):
        return None
    fields = io.BytesIO(content)
    if fields.read(_DIGEST_BYTES) != _code_digest():
        raise Redo("another version of cdc-assets made the last run")
    if fields.read(_DIGEST_BYTES) != _rules_digest(job.rules):
        raise Redo("the rules have changed")
    state = msgpack.decode(fields.read(), type=State)
    for file in state.kept_files():
        if not file.is_intact(job.folder):
            raise _Damaged(job.folder / file.name)
    return state


def _write(job: Job, content: bytes) -> None:
    write_atomically(job.folder / _STATE_FILE, hashlib.sha256(content).digest() + content)


def _read(job: Job) -> bytes:
    path = job.folder / _STATE_FILE
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        if any(job.folder.glob("*.parquet")):  # every state has a ledger
            raise _Damaged(path) from None
        return b""
    checksum, content = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
    if checksum != hashlib.sha256(content).digest():
        raise _Damaged(path)
    return content


def _rules_digest(rules: Rules) -> bytes:
    that_matter = {"export", "tables", "rules", "audit_columns", "waivers", "limits"}
    settings = rules.model_dump_json(include=that_matter, exclude={"export": {"location", "include", "exclude"}})
    return hashlib.sha256(settings.encode()).digest()


@cache
def _code_digest() -> bytes:
    """Any change to the replay may change a verdict, or the form of the state."""
    sources = sorted(path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".cpp", ".hpp"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
