"""Builds the front end into the wheel, so that an installed Coverslip needs no Node."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class FrontendHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # the Makefile builds it, and again whenever a source changes
            return
        npm = shutil.which("npm")
        if npm is None:
            raise RuntimeError("Building Coverslip needs Node.js 20.19 or later, with npm on the PATH.")
        for arguments in (["ci"], ["run", "build"]):
            subprocess.run([npm, *arguments], cwd=Path(self.root) / "frontend", check=True)
