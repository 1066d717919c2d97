"""Slurm's commands, run as its invented users, and jobs that write down when they start and end."""

import pwd
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.slurm import WORK

STAMPS = WORK / "jobs"
_SENDERS = [("amara", "vision"), ("carys", "speech"), ("dmitri", "speech"), ("eshe", "robotics")]
_STAMP = f"echo $EPOCHREALTIME > {STAMPS}/start.$SLURM_JOB_ID"
_SCRIPTS = {
    "true": "#!/bin/sh\nexec /bin/true",
    "quick": f"#!/bin/bash\n{_STAMP}",
    "hold": f"#!/bin/bash\n{_STAMP}; exec sleep 3000",
    # A length spread over a whole second keeps its end from falling in step with slurmctld's one-second tick.
    "chain": f"#!/bin/bash\n{_STAMP}; [ -e {STAMPS}/stop ] && exec sleep 3000\n"
    f"printf -v ms %03d $((RANDOM % 1000)); sleep 0.$ms; echo $EPOCHREALTIME > {STAMPS}/end.$SLURM_JOB_ID",
}


def run(*words: object, **options: Any) -> str:
    return subprocess.run(list(map(str, words)), check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def until(probe: Callable[[], Any], every_seconds: float = 0.02) -> Any:
    deadline = time.monotonic() + 180
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Slurm did not get there: line {probe.__code__.co_firstlineno}")
        time.sleep(every_seconds)
    return value


def _as(user: str) -> dict[str, Any]:
    account = pwd.getpwnam(user)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def _script(name: str) -> Path:
    if not (path := STAMPS / name).exists():
        path.write_text(f"{_SCRIPTS[name]}\n")
    return path


def sbatch(user: str, account: str, gpus: int, script: str, *flags: str) -> str:
    words = "--parsable", "-o/dev/null", f"-A{account}", f"--gres=gpu:h100:{gpus}", *flags, _script(script)
    return run("sbatch", *words, **_as(user)).strip()


def flood(clients: int, each: int, script: str, *, library: bool = False) -> tuple[list[str], float]:
    """Loops of `sbatch`, or programs on libslurm. Returns the acknowledged ids, and how many came in a second."""
    path, began, senders = _script(script), time.perf_counter(), []
    for user, account in (_SENDERS * 2)[:clients]:
        one = f"sbatch --parsable -J fill -o/dev/null -A {account} --gres=gpu:h100:1 {path}"
        loop = ["bash", "-ec", f"for ((i = 0; i < {each}; i++)); do {one}; done"]
        command = [str(WORK / "submit"), str(each), account, path.read_text()] if library else loop
        senders.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **_as(user)))
    ids = [id for sender in senders for id in sender.communicate()[0].split()]
    if len(ids) != clients * each:
        raise RuntimeError(f"Slurm acknowledged {len(ids)} of {clients * each} jobs.")
    return ids, len(ids) / (time.perf_counter() - began)


def started_at(id: str) -> float:
    path = STAMPS / f"start.{id}"
    return float(until(lambda: path.exists() and path.read_text(), 0.01))


def queued(*flags: str) -> list[str]:
    return run("squeue", "-h", "-o%i", *flags).split()


def statistic(name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", run("sdiag"))[0])


def settle() -> None:
    """Until its accounting has caught up."""
    until(lambda: statistic("DBD Agent queue size") == 0, 0.2)


def clear() -> None:
    def is_empty() -> bool:
        subprocess.run(["scancel", "-Q", "-p", "gpu"], check=False)
        return not queued()

    run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    until(is_empty, 0.5)
    settle()
    run("scontrol", "update", "PartitionName=gpu", "State=UP")
    for path in *STAMPS.glob("*.*"), *STAMPS.glob("stop"):
        path.unlink()
