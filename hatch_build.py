"""Compile each `native/` folder into the module `_native` beside it. Without a C++ compiler, build the rest."""

import os
import runpy
import tempfile
from pathlib import Path
from types import SimpleNamespace

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from pybind11.setup_helpers import Pybind11Extension
from setuptools import Distribution

ROOT = Path(__file__).parent
native = SimpleNamespace(**runpy.run_path(str(ROOT / "cdc_assets/contract/native.py")))


class NativeModules(BuildHookInterface):
    def initialize(self, version, build_data):
        self._scratch = tempfile.TemporaryDirectory()
        target = ROOT if version == "editable" else Path(self._scratch.name)
        extensions = [_extension(source) for source in sorted(ROOT.glob("cdc_assets/*/native/module.cpp"))]
        command = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
        command.build_lib, command.build_temp, command.parallel = str(target), self._scratch.name, len(extensions)
        command.ensure_finalized()
        modules = [Path(command.get_ext_filename(extension.name)) for extension in extensions]
        for module in modules:  # a failed build must not leave one of older sources
            (target / module).unlink(missing_ok=True)
            (target / module.with_name(native.STAMP)).unlink(missing_ok=True)
        command.run()

        for module in modules:
            if (target / module).exists():
                stamp = module.with_name(native.STAMP)
                (target / stamp).write_text(native.sources_digest(ROOT / module.parent))
                if version != "editable":
                    build_data["force_include"] |= {str(target / file): file.as_posix() for file in (module, stamp)}
                    build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version, build_data, artifact_path):
        self._scratch.cleanup()


def _extension(source):
    return Pybind11Extension(
        ".".join([*source.relative_to(ROOT).parts[:-2], "_native"]),
        [str(source)],
        cxx_std=17,
        extra_compile_args=[] if os.name == "nt" else ["-O3"],
        optional=not native.is_switched_on("CDC_REQUIRE_NATIVE"),
    )
