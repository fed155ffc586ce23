"""What a run costs the engine: its notes, and the bytes that it reads."""

import pytest

from cdc_assets.contract.observer import Observer
from cdc_assets_tests.properties.cases import everything
from cdc_assets_tests.support import Published, Workspace


class Costs(Observer):
    """The replay's notes start with its name."""

    def __init__(self):
        self.rebuilds, self.bytes_read = [], 0

    def stage(self, name, total_bytes=None):
        self.bytes_read += total_bytes if name == "Reading records" else 0

    def note(self, message):
        self.rebuilds += [message] if message.startswith("Rebuilding") else []

    def warn(self, message):
        pytest.fail(message)


def run_reading(space, paths, notes):
    """The run reads just these files, prints just these notes, and gives what a full run gives."""
    costs = Costs()
    result = space.project(costs).run()
    assert costs.rebuilds == [f"Rebuilding {note}." for note in notes]
    assert costs.bytes_read == sum(path.stat().st_size for path in paths)
    release = Published(result.release, result.is_new, result.is_incremental, result.rebuilt_tables)
    assert everything(release) == everything(Workspace(space.folder, space.rules | {"store": "full"}).run(full=True))
    return release
