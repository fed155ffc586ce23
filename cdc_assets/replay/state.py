"""What the replay has settled so far, and how that is saved, checked and found again."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from msgspec import Struct, field, msgpack

from cdc_assets.contract.disk import sync, write_atomically
from cdc_assets.contract.rules import Rules
from cdc_assets.contract.work import KeptFile
from cdc_assets.replay.account import Account
from cdc_assets.replay.findings import Finding
from cdc_assets.replay.intake import Held
from cdc_assets.replay.job import Job
from cdc_assets.replay.kept import Kept
from cdc_assets.replay.layers import Stack
from cdc_assets.replay.points import Point
from cdc_assets.replay.survey import Survey
from cdc_assets.replay.timeline import Course, Reach, Series

_STATE_FILE = "state"
_DIGEST_BYTES = 32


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
    body = msgpack.encode(state)
    sync(job.folder)
    write_atomically(job.folder / _STATE_FILE, _seal(job.rules, body) + body)


def load_state(job: Job) -> State | None:
    """None if there is none, if it or one of its files is damaged, or if other rules or other code made it."""
    try:
        data = (job.folder / _STATE_FILE).read_bytes()
    except FileNotFoundError:
        return None
    seal, body = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
    if seal != _seal(job.rules, body):
        return None
    state = msgpack.decode(body, type=State)
    return state if all(file.is_intact(job.folder) for file in state.kept_files()) else None


def sweep(job: Job, wanted: Iterable[Kept]) -> None:
    """Remove scratch files, files that were replaced, and whatever a killed run left."""
    shutil.rmtree(job.scratch, ignore_errors=True)
    names = {_STATE_FILE, *(file.name for file in wanted)}
    for path in job.folder.iterdir():
        if path.name not in names and path.is_file():
            path.unlink()


def _seal(rules: Rules, body: bytes) -> bytes:
    that_matter = {"export", "tables", "rules", "audit_columns", "waivers", "limits"}
    settings = rules.model_dump_json(include=that_matter, exclude={"export": {"location", "include", "exclude"}})
    return hashlib.sha256(_code_digest() + settings.encode() + body).digest()


@cache
def _code_digest() -> bytes:
    """Any change to the replay may change a verdict, or the form of the state."""
    sources = sorted(path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".cpp", ".hpp"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
