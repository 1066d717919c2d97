"""The programs in the job's PATH, and the launcher."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from .flags import UsageError
from .job import BUNDLE, say
from .launcher import launch
from .placement import hostnames
from .srun import srun

_OWN_NAME = "-s", "--short", "-f", "--fqdn", "--long", "-i", "--ip-address", "-I", "--all-ip-addresses"


def scontrol(words: list[str]) -> int:
    if words[:1] != ["show"] or words[1:2] not in (["hostname"], ["hostnames"]):
        raise UsageError("Under Allotment, only `scontrol show hostnames` is offered.")
    print(*hostnames(",".join(words[2:]) or os.environ["SLURM_JOB_NODELIST"]), sep="\n", flush=True)
    return 0


def hostname(words: list[str]) -> int:
    """Scripts tell it to their other nodes, which may be unable to look up the name of a pod."""
    if any(word not in _OWN_NAME for word in words):
        elsewhere = [folder for folder in os.get_exec_path() if Path(folder).resolve() != (BUNDLE / "bin").resolve()]
        os.execvpe("hostname", ["hostname", *words], {**os.environ, "PATH": ":".join(elsewhere)})
    print(os.environ["SLURMD_NODENAME"], flush=True)
    return 0


def main() -> None:
    name, *words = sys.argv[1:]
    try:
        sys.exit(
            launch() if name == "sbatch" else {"srun": srun, "scontrol": scontrol, "hostname": hostname}[name](words)
        )
    except BrokenPipeError:  # as in `srun … | head -1`
        os._exit(128 + signal.SIGPIPE)
    except (UsageError, OSError) as error:
        say(name, str(error))
        sys.exit(1)
