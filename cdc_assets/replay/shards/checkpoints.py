"""The replay's state between runs: a checkpoint for each range of commits, and in it a slice for each table."""

import hashlib
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field, msgpack

from cdc_assets.contract.checksums import DamagedRecord, FileChecksum, load_record, save_record
from cdc_assets.contract.disk import sync
from cdc_assets.records.resplitting import SplitRules
from cdc_assets.replay.positions import Point, Position
from cdc_assets.replay.rules.account import Account
from cdc_assets.replay.rules.commits import Commit
from cdc_assets.replay.rules.filtered import KeyEvidence
from cdc_assets.replay.rules.log import Course
from cdc_assets.replay.rules.partitioned import Sharers
from cdc_assets.replay.rules.survey import Survey
from cdc_assets.replay.shards.file_index import FileIndex
from cdc_assets.replay.shards.job import Job
from cdc_assets.replay.shards.partitions import Partitioned
from cdc_assets.replay.shards.row_digests import Digests
from cdc_assets.replay.shards.slices import Events

_STATE_FILE = "checkpoints"


class FullRefresh(Exception):
    """The replay must read every file again. The user is told the reason."""


class Published(Struct):
    """A part as Parquet: files to add to its table and the history, and files to take from them."""

    columns: str
    """A fingerprint of the table's `Columns`."""
    added: list[Path] = []
    removed: list[Path] = []
    versions_added: list[Path] = []
    versions_removed: list[Path] = []
    row_count: int = 0
    doubted: dict[str, int] = {}
    """The rows that give each doubt. Like `row_count`, less those it replaces."""


class Part(Struct):
    """The rows that a slice changed in some of its keys."""

    rows: Path
    size: int
    """About the memory that they take."""
    published: Published | None = None


class Folded(Struct):
    """What came of folding a slice."""

    basis: str = ""
    """A fingerprint of all that it was made from. While that is the same, it still holds."""
    overlap_end: int | None = None
    account: Account = field(default_factory=Account)
    parts: list[Part] = []
    ledger: list[Path] = []

    def add(self, other: "Folded") -> None:
        self.account.add(other.account)
        self.parts += other.parts
        self.ledger += other.ledger


class Slice(Struct):
    """One table's share of a checkpoint. All snapshot rows are in the first checkpoint."""

    events: Events = field(default_factory=Events)
    folded: Folded = field(default_factory=Folded)
    digests: list[Digests] = []
    """Of its rows in the snapshots that have several tables."""


class Checkpoint(Struct):
    """The transactions that commit above the checkpoint before it, through a point."""

    course: Course = field(default_factory=Course)
    slices: dict[str, Slice] = {}
    commits: list[Partitioned] = []
    fingerprints: list[Path] = []
    """Of events, markers and transaction ids."""
    open_ids: list[Path] = []
    """Of the ids that a record at any later position would still belong to."""
    markers: list[Path] = []
    """They are let go together with its events. Until then it can be ordered again."""
    answers: dict[str, list[Commit]] = {}
    """To the timeline's questions."""

    @property
    def through(self) -> Point:
        return self.course.last_commit

    @property
    def event_count(self) -> int:
        return sum(each.events.count for each in self.slices.values())

    def has_events(self, table: str) -> bool:
        return table not in self.slices or bool(self.slices[table].events.files)

    def only_events(self) -> "Checkpoint":
        return Checkpoint(slices=self.slices, fingerprints=self.fingerprints)

    def add(self, other: "Checkpoint") -> None:
        """Take in another partition of the same range, or the next range."""
        self.course.add(other.course)
        self.commits += other.commits
        self.fingerprints += other.fingerprints
        self.open_ids += other.open_ids
        self.markers += other.markers
        for table, each in other.slices.items():
            own = self.slices.setdefault(table, Slice())
            own.events.add(each.events)
            own.folded.add(each.folded)
            own.digests += each.digests


class TableRulesUsed(Struct):
    reading: str
    """As `Policy.readings` has it."""
    sources: list[str]
    private: str
    """Its private columns with all their names, and whose they are. Empty if it has none."""
    dumps: list[str]


class RulesUsed(Struct):
    """The rules, as far as they matter to the state."""

    common: str
    tables: dict[str, TableRulesUsed]
    waivers: set[str]
    has_masks: bool
    """Even those of a pattern that matches no table hide the digests of unreadable records."""
    splitting: SplitRules


class FileRead(NamedTuple):
    number: int
    sha256: str
    is_copy: bool
    dump: tuple[str, str] | None
    """The table and the position of its dump."""


class State(Struct):
    rules: RulesUsed | None = None
    files: set[FileRead] = set()
    """The kept files that it covers."""
    index: FileIndex = field(default_factory=FileIndex)
    resplits: dict[str, int] = {}
    """For each source name, how often new rules have split some file of it differently."""
    survey: Survey = field(default_factory=Survey)
    checkpoints: list[Checkpoint] = []
    sharers: dict[Position, Sharers] = {}
    sharers_basis: str = ""
    """A fingerprint of where the digests are that they were found from."""
    trials: dict[str, tuple[str, KeyEvidence]] = {}
    """For each table, with a fingerprint of what was weighed."""

    def slices_of(self, table: str) -> list[Slice]:
        return [each.slices[table] for each in self.checkpoints if table in each.slices]

    def parts_of(self, table: str) -> list[Part]:
        """Oldest first."""
        return [part for each in self.slices_of(table) for part in each.folded.parts]


def save_state(job: Job, state: State | None, known: Iterable[FileChecksum] = ()) -> None:
    """Then remove every file that it does not name. `known` saves reading files again."""

    def name(path: Path) -> str:
        names.add(path.name)
        return path.name

    names, checksums = set[str](), {file.path.name: file for file in known}
    body = state and msgpack.encode(state, enc_hook=name)
    files = [checksums.get(name) or FileChecksum.of(job.folder / name) for name in sorted(names)]
    sync(job.folder)
    save_record(job.folder / _STATE_FILE, (_code_digest(), files, body), job.folder)
    _remove_other_files(job, files)


def load_state(job: Job) -> tuple[State, list[FileChecksum]] | None:
    """Raises DamagedRecord with the name of a damaged file, and FullRefresh if other code made it."""
    path = job.folder / _STATE_FILE
    saved = load_record(path, tuple[str, Any, bytes | None], job.folder)
    if saved is None and any(job.folder.glob("*.hashes")):
        raise DamagedRecord(str(path))
    code, listed, body = saved or ("", [], None)
    if body is None:
        return None
    if code != _code_digest():
        raise FullRefresh("another version of cdc-assets made the last run")
    files = [FileChecksum(job.folder / name, *rest) for name, *rest in listed]
    for file in files:
        if not file.is_intact():
            raise DamagedRecord(str(file.path))
    _remove_other_files(job, files)
    paths = {file.path.name: file.path for file in files}
    return msgpack.decode(body, type=State, dec_hook=lambda _, name: paths[name]), files


def _remove_other_files(job: Job, wanted: Iterable[FileChecksum]) -> None:
    """Scratch files, files that were replaced, and whatever a killed run left."""
    names = {_STATE_FILE, *(file.path.name for file in wanted)}
    for path in job.folder.iterdir():
        if path.name not in names:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@cache
def _code_digest() -> str:
    """Any change to the replay, or to how files become records, may change a verdict or the form of the state."""
    package = Path(__file__).parents[2]
    sources = sorted(path for name in ("contract", "records", "replay") for path in (package / name).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
