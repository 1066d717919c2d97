"""A random history as Slurm would keep it: jobs that are requeued, change their GPUs, and take up old ids."""

from datetime import UTC, datetime
from typing import NamedTuple

SACCT_HEADER = "JobID|User|Account|Start|End|AllocTRES|State\n"
_BEGINS = int(datetime(2025, 1, 20, tzinfo=UTC).timestamp())
_DAY = 86_400


class SlurmRun(NamedTuple):
    id: int
    start: int
    end: int
    gpus: dict
    state: str


def random_runs(random, count, series=("test", "old")):
    runs, free_from = [], dict.fromkeys(range(1, count // 6), _BEGINS)
    for _ in range(count):
        id = random.choice(list(free_from))
        start = free_from[id] + random.choice((0, 61, 3 * _DAY, 9 * _DAY))
        free_from[id] = start + random.randint(1, 2 * _DAY)
        gpus = {
            name: random.choice((1, 1, 2)) for name in random.choice(([series[0]], [series[0]], series[1:], series))
        }
        state = random.choice(("COMPLETED", "FAILED", "REQUEUED", "PREEMPTED", "NODE_FAIL", "CANCELLED by 7"))
        runs.append(SlurmRun(id, start, free_from[id], gpus, state))
    return runs


def overlapping_exports(random, runs):
    """Three periods that cover them all, shuffled. Each has the runs that touch it."""
    first, second = sorted(random.sample([run.start for run in runs], 2))
    periods = [(0, first + 5 * _DAY), (first, second + 5 * _DAY), (second - _DAY, 2**40)]
    return [[run for run in runs if run.start < end and run.end > start] for start, end in random.sample(periods, 3)]


def as_sacct(runs):
    def row(run):
        times = (datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%S") for at in (run.start, run.end))
        tres = ",".join(f"gres/gpu:{name}={count}" for name, count in run.gpus.items())
        return "|".join([str(run.id), "ada", "detector", *times, tres, run.state]) + "\n"

    return SACCT_HEADER + "".join(map(row, runs))


def gpu_seconds(runs):
    return sum(sum(run.gpus.values()) * (run.end - run.start) for run in runs)
