"""Compile each `native/` folder into the module `_native` beside it. Without a C++ compiler, build the rest."""

import os
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from pybind11.setup_helpers import Pybind11Extension
from setuptools import Distribution


class NativeModules(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root)
        self._scratch = tempfile.TemporaryDirectory()
        target = root if version == "editable" else Path(self._scratch.name)
        extensions = [_extension(source, root) for source in sorted(root.glob("cdc_assets/*/native/module.cpp"))]
        command = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
        command.build_lib, command.build_temp, command.parallel = str(target), self._scratch.name, len(extensions)
        command.ensure_finalized()
        modules = [Path(command.get_ext_filename(extension.name)) for extension in extensions]
        for module in modules:
            (target / module).unlink(missing_ok=True)  # a failed build must not leave one of older sources
        command.run()

        built = [module for module in modules if (target / module).exists()]
        if built and version != "editable":
            build_data["force_include"] |= {str(target / module): module.as_posix() for module in built}
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version, build_data, artifact_path):
        self._scratch.cleanup()


def _extension(source, root):
    name = ".".join([*source.relative_to(root).parts[:-2], "_native"])
    return Pybind11Extension(
        name,
        [str(source)],
        cxx_std=17,
        extra_compile_args=[] if os.name == "nt" else ["-O3"],
        optional=not os.environ.get("CDC_REQUIRE_NATIVE"),
    )
