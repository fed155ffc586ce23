"""Installed outside the checkout, the example runs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging
CHECKOUT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]


def wheel(folder):
    subprocess.run([*UV, "build", "--wheel", "--out-dir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


def wheel_without_a_compiler(folder):
    environment = os.environ | {"CC": "no-compiler", "CXX": "no-compiler", "CDC_REQUIRE_NATIVE": ""}
    subprocess.run([*UV, "build", "--wheel", "--out-dir", folder, CHECKOUT], check=True, env=environment)
    return next(folder.glob("*-none-any.whl"))


def git_url(_):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, wheel_without_a_compiler, git_url])
def test_the_demo_runs(tmp_path, source):
    environment = tmp_path / "environment"
    subprocess.run([*UV, "venv", "--python", sys.executable, environment], check=True)
    subprocess.run([*UV, "pip", "install", "--python", environment, source(tmp_path)], check=True)
    compiles = source is not wheel_without_a_compiler and shutil.which("g++")
    assert len(list(environment.glob("lib/*/site-packages/cdc_assets/*/_native.*.so"))) == (2 if compiles else 0)
    printed = subprocess.check_output([environment / "bin/cdc-assets", "demo"], cwd=tmp_path, text=True)
    assert "Problems: 2 incomplete_transaction" in printed
    assert (tmp_path / "cdc-demo/expected_tables/1-blocked/inputs.sha256").exists()
    subprocess.run([environment / "bin/cdc-assets", "report"], cwd=tmp_path / "cdc-demo", check=True)
