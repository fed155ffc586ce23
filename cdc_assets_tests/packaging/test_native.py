"""A compiled module is used only if it is of the sources beside it."""

import pytest

from cdc_assets.contract import native


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / tmp_path.name
    (folder / "native").mkdir(parents=True)
    (folder / "native/module.cpp").write_text("// first")
    (folder / "_native.py").touch()
    (folder / native.STAMP).write_text(native.sources_digest(folder))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CDC_PURE_PYTHON", "0")
    return folder


def test_a_fresh_module_is_used_unless_it_is_switched_off(package, monkeypatch):
    assert native.native_module(package.name).__name__ == f"{package.name}._native"
    assert native.why_not_native(package.name) is None
    monkeypatch.setenv("CDC_PURE_PYTHON", "1")
    assert native.native_module(package.name) is None


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        (native.STAMP, None, "needs a C++ compiler"),
        ("native/module.cpp", "// second", "sources have changed"),
        ("_native.py", "raise ImportError('no such symbol')", "no such symbol"),
    ],
    ids=["missing", "stale", "broken"],
)
def test_any_other_is_left_alone_with_a_reason(package, file, text, reason):
    (package / file).write_text(text) if text else (package / file).unlink()
    assert native.native_module(package.name) is None
    assert reason in native.why_not_native(package.name)
