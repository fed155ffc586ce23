import sys

import pytest

from cdc_assets.cli.main import main


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process, in a folder, and returns what it printed."""

    def command(folder, *words, exits=0):
        monkeypatch.chdir(folder)
        monkeypatch.setattr(sys, "argv", ["cdc-assets", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capsys.readouterr()
        assert ending.value.code == exits, printed
        return printed.out if "--json" in words or "--csv" in words else printed.out + printed.err

    return command
