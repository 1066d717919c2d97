import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.require import require

CHECKOUT = Path(__file__).parents[2]
RELEASES = ["c669b78"]


class Release(NamedTuple):
    folder: Path

    @property
    def python(self):
        """Today's interpreter and libraries, with the release's code in place of today's."""
        return ["env", f"PYTHONPATH={self.folder}", "PYTHONSAFEPATH=1", sys.executable]


@pytest.fixture(scope="package", params=RELEASES)
def release(request, tmp_path_factory):
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", request.param], capture_output=True)
    require(f"the released commit {request.param} in git's history", archive.returncode == 0)
    found = Release(tmp_path_factory.mktemp("release"))
    subprocess.run(["tar", "-xC", found.folder], input=archive.stdout, check=True)
    imported = subprocess.check_output([*found.python, "-c", "import store; print(store.__file__)"], text=True)
    assert Path(imported).is_relative_to(found.folder)
    return found
