"""A hatch build hook that builds the console for the wheel, so that no built file is ever committed."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ConsoleBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # `make run` builds it in place, and only when its sources have changed.
        npm = shutil.which("npm")
        if npm is None:
            raise SystemExit("Building Allotment's console needs Node.js 20.19 or later, with npm on PATH.")
        web = Path(self.root, "web")
        if not (web / "node_modules").exists():
            subprocess.run([npm, "ci", "--include=dev"], cwd=web, check=True)
        subprocess.run([npm, "run", "build"], cwd=web, check=True)
