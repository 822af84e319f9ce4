"""The build hook that adds the generated Protobuf modules to a wheel."""

import runpy
import tempfile
from pathlib import Path
from typing import Any, override

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ProtobufHook(BuildHookInterface):  # type: ignore[type-arg]
    @override
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        generate_modules = runpy.run_path(f"{self.root}/generate_protos.py")["generate_modules"]
        if version == "editable":
            generate_modules(Path(self.root))
            return
        # The directory is removed when the hook is destroyed, after the build.
        self.output_directory = tempfile.TemporaryDirectory()
        modules = generate_modules(Path(self.output_directory.name))
        build_data["force_include"][str(modules)] = "zipper_client/v1"
