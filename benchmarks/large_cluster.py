"""10,000 GPUs and 1,000 teams, with 100,000 jobs waiting and a million in this month's ledger."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil

from benchmarks.rig import SUBMIT_MANY, Figures, Rig, organisation, rig

_TEAMS = [f"team{number}" for number in range(1000)]
_NODES = 1250


def large_cluster() -> Figures:
    with rig(organisation(_NODES, 8, dict.fromkeys(_TEAMS, 10))) as bench:
        _import_history(bench, 1_000_000)
        slot = _fill_every_gpu(bench)
        for team in _TEAMS:
            # Every team waits with three sizes, so that there are 3,000 different verdicts to reach.
            jobs = [bench.job(team, gpus, "chain") for gpus in (1, 2, 1, 8) * 25]
            bench.client(team).ask(SUBMIT_MANY, jobs=jobs)
        figures = {"large_page_ms": bench.queue_page_ms(), "large_hand_over_ms": bench.hand_over_ms(slot)}
        return figures | {"large_memory_mb": bench.server_mb(), "large_restart_s": _restart_seconds(bench)}


def _import_history(bench: Rig, jobs: int) -> None:
    now = datetime.now(UTC).replace(microsecond=0)
    month_start = now.replace(day=1, hour=0, minute=0, second=0)
    span, path = (now - month_start) * 0.9, bench.server.folder / "history.csv"
    seconds = min(600, int((now - month_start).total_seconds() * 0.05))
    with path.open("w") as file:
        print("id,user,project,series,gpus,submitted_at,duration_seconds", file=file)
        for number in range(jobs):
            team, at = _TEAMS[number % len(_TEAMS)], month_start + span * (number / jobs)
            print(f"{number},{team},{team},h100,1,{at:%Y-%m-%dT%H:%M:%SZ},{seconds}", file=file)
    bench.server.cli("import", path, timeout=900)


def _fill_every_gpu(bench: Rig) -> str:
    """A process on each node; a quarter of the teams borrow. Returns a job that holds a single GPU."""
    jobs = [bench.job(_TEAMS[node % len(_TEAMS)], 8, "hold") for node in range(_NODES - 1)]
    jobs += [bench.job(_TEAMS[-1], gpus, "hold") for gpus in (7, 1)]
    # Long enough that nothing is reclaimed during the run, so that the queue stays as it is.
    bench.server.apply({"settings": {"min_runtime": "2h"}})
    admin = bench.client("admin")
    ids = [job["id"] for part in (jobs[:1000], jobs[1000:]) for job in admin.ask(SUBMIT_MANY, jobs=part)]
    for id in ids:
        bench.started_at(id)
    return str(ids[-1])


def _restart_seconds(bench: Rig) -> float:
    """From kill -9 to the start of a waiting job, on a GPU that its job gave up while the server was down."""
    holder = max(bench.stamps.glob("start.*"), key=lambda path: path.stat().st_mtime).suffix[1:]
    known = set(bench.stamps.glob("start.*"))
    process = next(p for p in psutil.process_iter(["name"]) if p.info["name"] == "sleep" and _is_of(p, bench, holder))
    bench.server.kill()
    process.terminate()
    began = time.time()
    bench.server.start()
    while not (new := set(bench.stamps.glob("start.*")) - known):
        time.sleep(0.05)
    return bench.started_at(new.pop().suffix[1:]) - began


def _is_of(process: psutil.Process, bench: Rig, job_id: str) -> bool:
    with suppress(psutil.Error):
        return Path(process.cwd()) == bench.server.data_dir / "runs/jobs" / job_id
    return False
