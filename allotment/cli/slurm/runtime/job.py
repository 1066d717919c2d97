"""What was submitted, where this attempt runs, and the variables and file names that follow from the two."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, TypedDict

from .flags import UsageError

BUNDLE = Path(__file__).parents[1]
RESUMED = "ALLOT_SBATCH_RESUMED"
"""Set if the script has run in this run directory before."""
_NO_INDEX = "4294967294"
"""Slurm's %a outside an array."""


class Submitted(TypedDict):
    arguments: list[str]
    environment: dict[str, str]
    variables: dict[str, str]
    """The SLURM_ variables that are known at submission."""
    input: str
    output: str
    error: str
    append: bool
    requeue: bool
    step_defaults: dict[str, str]
    """The job's flags that srun inherits."""
    ignore_unsupported: bool


def submitted() -> Submitted:
    found: Submitted = json.loads((BUNDLE / "job.json").read_bytes())
    return found


def attempt_folder() -> Path:
    return BUNDLE / f"attempt-{os.environ['ALLOT_JOB_ID']}-{os.environ['ALLOT_ATTEMPT']}"


def is_node_variable(name: str) -> bool:
    """Whether a variable must be this node's, whatever a script or srun has passed on."""
    return bool(re.fullmatch("ALLOT_(?!URL$).*|(CUDA|NVIDIA)_VISIBLE_DEVICES|HOSTNAME|SLURMD_NODENAME", name))


def devices() -> list[str]:
    """The job's GPUs on this node, whatever the script has done to CUDA_VISIBLE_DEVICES."""
    return [each for each in os.environ["ALLOT_SBATCH_GPUS"].split(",") if each]


def spread(tasks: int, nodes: int) -> list[int]:
    return [tasks // nodes + (node < tasks % nodes) for node in range(nodes)]


def compressed_counts(counts: Sequence[int]) -> str:
    """Such as 4(x2),3."""
    runs = ((count, len(list(same))) for count, same in groupby(counts))
    return ",".join(f"{count}(x{times})" if times > 1 else str(count) for count, times in runs)


def file_name(pattern: str, env: Mapping[str, str]) -> str:
    """`env` is that of the script or of a task."""
    if "\\" in pattern:
        return pattern.replace("\\", "")
    job, step = env["SLURM_JOB_ID"], env.get("SLURM_STEP_ID")
    numbers = {
        "j": job,
        "J": f"{job}.{step}" if step else job,
        "A": env.get("SLURM_ARRAY_JOB_ID", job),
        "a": env.get("SLURM_ARRAY_TASK_ID", _NO_INDEX),
        "n": env["SLURM_NODEID"],
        "t": env["SLURM_PROCID"],
    }
    texts = {"%": "%", "s": step or "batch", "x": env["SLURM_JOB_NAME"], "u": env["SLURM_JOB_USER"]}
    texts["N"] = env["SLURMD_NODENAME"]

    def filled(found: re.Match[str]) -> str:
        width = min(int(found[1] or 0), 10)
        return numbers[found[2]].zfill(width) if found[2] in numbers else texts.get(found[2], found[0])

    return re.sub("%([0-9]{0,9})(.)", filled, pattern)


def open_output(name: str, append: bool) -> BinaryIO:
    """A job that resumes, or is continued, must not wipe what was written before."""
    keep = append or RESUMED in os.environ
    try:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | (0 if keep else os.O_TRUNC)
        return open(os.open(name, flags, 0o666), "ab")
    except OSError as error:
        raise UsageError(f"Cannot write {os.path.abspath(name)}: {error.strerror}.") from None


def say(program: str, text: str) -> None:
    print(f"{program}: {text}", file=sys.stderr, flush=True)
