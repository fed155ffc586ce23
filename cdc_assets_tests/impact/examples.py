"""A copy of an example, and the commands that the manual runs in it."""

import json
import shutil
import subprocess
from pathlib import Path

import duckdb

from cdc_assets_tests.support.workspace import COMMAND

EXAMPLES = Path(__file__).parents[2] / "examples"


class Example:
    def __init__(self, name, to):
        made = shutil.ignore_patterns(".cdc", "target", "*.duckdb", "*.parquet")
        self.folder = shutil.copytree(EXAMPLES / name, to / name, ignore=made)

    def cli(self, words, exits=0):
        done = subprocess.run([*COMMAND, *words.split()], cwd=self.folder, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (exits, False), done.stdout + done.stderr
        return done.stdout + done.stderr

    def json(self, words, exits=0):
        return json.loads(self.cli(f"impact {words} --json", exits))

    def rows(self, table):
        with duckdb.connect(self.folder / "marts.duckdb") as db:
            return db.execute(f"from {table} order by all").fetchall()
