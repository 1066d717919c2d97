"""A tuned Slurm of one node, from Debian's packages, in namespaces that have only loopback. It needs root."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
WORK = Path(os.environ.get("SLURM_WORK", "/tmp/allotment-slurm"))


def measure(names: list[str]) -> dict[str, float]:
    """Sets it up, takes those of the measures that it has, and takes it down, so that it disturbs nothing after."""
    try:
        subprocess.run([HERE / "up.sh"], check=True, stdout=sys.stderr)
        variables = f"SLURM_WORK={WORK}", f"PYTHONPATH={HERE.parents[1]}"
        inside = [WORK / "in", *variables, sys.executable, "-m", "benchmarks.slurm.measures", *names]
        return json.loads(subprocess.run(inside, check=True, stdout=subprocess.PIPE).stdout)
    finally:
        subprocess.run([HERE / "down.sh", "--wipe"], check=True, stdout=sys.stderr)
