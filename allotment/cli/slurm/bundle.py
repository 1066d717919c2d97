"""The upload with which a script's job begins: the script as it is now, what was submitted with it, and the runtime."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from allotment.cli.slurm.runtime.job import Submitted
from allotment.client.connection import Connection
from allotment.client.uploads import upload

_FOLDER = ".sbatch"
_RUN = f'-I -S -B "$ALLOT_RUN_DIR/{_FOLDER}"'
COMMAND = ["sh", "-c", f"exec python3 {_RUN} sbatch"]

# bash reads this after a login shell's profile, which may have set PATH anew.
_BASH_ENV = f"""[ -f "${{SUBMITTED_BASH_ENV-}}" ] && . "$SUBMITTED_BASH_ENV"
case $PATH in *"$ALLOT_RUN_DIR/{_FOLDER}/bin"*) ;; *) PATH=$ALLOT_RUN_DIR/{_FOLDER}/bin:$PATH ;; esac
"""


def send_bundle(connection: Connection, script: str, job: Submitted, nodes: int) -> str:
    """The upload's id."""
    programs = {"script": script}
    for name in "srun", "scontrol", *(["hostname"] if nodes > 1 else []):
        programs[f"bin/{name}"] = f'#!/bin/sh\nexec "$ALLOT_SBATCH_PYTHON" {_RUN} {name} "$@"\n'
    files = {f"runtime/{path.name}": path.read_text("utf-8") for path in Path(__file__).parent.glob("runtime/*.py")}
    files |= {"__main__.py": "from runtime.main import main\n\nmain()\n", "bash_env": _BASH_ENV}
    files |= programs | {"job.json": json.dumps(job)}
    with TemporaryDirectory() as top:
        for name, text in files.items():
            (path := Path(top, _FOLDER, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode(errors="surrogateescape"))
            path.chmod(0o700 if name in programs else 0o600)
        return upload(connection, Path(top), [Path(_FOLDER, name) for name in sorted(files)])
