"""The measures of `benchmarks/small_cluster.py`, taken of Slurm from inside its namespaces. Prints JSON."""

import json
import os
import random
import signal
import sys
import time
from itertools import pairwise
from statistics import median

from benchmarks.slurm import HERE, WORK
from benchmarks.slurm.rig import STAMPS, clear, flood, queued, run, sbatch, settle, started_at, statistic, until

_SQUEUE = "squeue -o '%i %u %a %q %T %b %r'"


def _submit_to_start_ms(user: str, account: str, gpus: int, script: str, *flags: str) -> float:
    time.sleep(random.random())  # At any point of slurmctld's tick.
    sent_at = time.time()
    return 1000 * (started_at(sbatch(user, account, gpus, script, *flags)) - sent_at)


def _command_ms(line: str) -> float:
    took = []
    for _ in range(15):
        began = time.perf_counter()
        run("sh", "-c", f"{line} > /dev/null")
        took.append(1000 * (time.perf_counter() - began))
    return median(took)


def start() -> dict[str, float]:
    took = []
    for _ in range(60):
        until(lambda: not queued())
        took.append(_submit_to_start_ms("amara", "vision", 1, "quick"))
    return {"start.sbatch_to_start_ms.p50": median(took)}


def reclaim() -> dict[str, float]:
    took = []
    for _ in range(3):
        clear()
        for borrower in [sbatch("farid", "shared", 8, "hold", "-qlow", "--requeue") for _ in range(8)]:
            started_at(borrower)
        takers = [("amara", "vision")] * 4 + [("carys", "speech")] * 3
        took += [_submit_to_start_ms(*taker, 8, "hold", "-qhigh") for taker in takers]
        if len(queued("-qlow", "-tPD")) != 7:
            raise RuntimeError("Each taker should have sent one borrower back to the queue.")
    return {"preempt.sbatch_claim_to_start_ms.p50": median(took)}


def trivial_jobs() -> dict[str, float]:
    rates = []
    for _ in range(3):
        settle()
        run("sdiag", "-r")
        began = time.perf_counter()
        flood(8, 63, "true", library=True)
        until(lambda: statistic("Jobs completed") >= 504, 0.2)
        rates.append(504 / (time.perf_counter() - began))
        until(lambda: not queued(), 0.2)
    return {"short.libslurm_jobs_per_s.median": median(rates)}


def long_queue() -> dict[str, float]:
    big, slot = (sbatch("farid", "shared", gpus, "hold") for gpus in (63, 1))
    started_at(big)
    started_at(slot)
    single, by_library = [], []
    for _ in range(5):
        settle()
        single.append(flood(8, 50, "chain")[1])
        settle()
        by_library.append(flood(8, 200, "chain", library=True)[1])
    settle()
    found = {
        "queue.submit_per_s.sbatch_x8.median": median(single),
        "queue.submit_per_s.libslurm_x8.median": median(by_library),
        "queue.squeue_full_ms.median": _command_ms(_SQUEUE),
        "queue.squeue_first50_ms.median": _command_ms(f"{_SQUEUE} | head -51"),
    }
    run("scancel", slot)
    until(lambda: len(list(STAMPS.glob("end.*"))) > 60, 1)
    (STAMPS / "stop").touch()
    time.sleep(1.5)
    runs = sorted((started_at(end.suffix[1:]), float(end.read_text())) for end in STAMPS.glob("end.*"))
    return found | {"queue.handoff_ms.p50": median(1000 * (later[0] - earlier[1]) for earlier, later in pairwise(runs))}


def durability() -> dict[str, float]:
    started_at(sbatch("farid", "shared", 64, "hold"))
    lost = 0
    for _ in range(3):
        time.sleep(6)  # It saves its state every five seconds.
        ids, _ = flood(1, 200, "hold")
        os.kill(int((WORK / "run/slurmctld.id").read_text().split()[0]), signal.SIGKILL)
        time.sleep(0.5)
        run(HERE / "up.sh")
        lost = max(lost, len(set(ids) - set(queued())))
    return {"durable.lost_of_200_after_sigkill.0": lost}


if __name__ == "__main__":
    run("gcc", "-O2", HERE / "submit.c", "-o", WORK / "submit", "-lslurm")
    figures: dict[str, float] = {}
    for measure in start, reclaim, trivial_jobs, long_queue, durability:
        if measure.__name__ in sys.argv[1:]:
            clear()
            figures |= (measured := measure())
            print("Slurm:", measured, file=sys.stderr, flush=True)
    print(json.dumps(figures))
