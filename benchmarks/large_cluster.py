"""10,000 GPUs and 1,000 teams, with 100,000 jobs waiting and a million in this month's ledger."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from statistics import median
from threading import Event

import psutil

from benchmarks.rig import SUBMIT, SUBMIT_MANY, Figures, Job, Rig, organisation, rig

_TEAMS = [f"team{number}" for number in range(1000)]
_NODES = 1250
_BORROWERS, _SPENT, _TAKERS, _CHAINED = _TEAMS[:249], _TEAMS[249:949], _TEAMS[949:999], _TEAMS[999]
_RESUMABLE = _BORROWERS[:10]
_PAUSES = """query($team: String) {
    jobs(first: 500, filter: {team: $team, states: [QUEUED, STARTING, RUNNING, PAUSED]}) {
        nodes { attempts { endedBy } } } }"""


def large_cluster() -> Figures:
    """At the default settings. Every borrower is still protected, and 750 teams wait within their guarantees."""
    with _full_cluster() as (bench, slot):
        for team in _TEAMS:
            bench.client(team).ask(SUBMIT_MANY, jobs=_waiting(bench, team, "chain"))
        figures = {"large_page_ms": bench.queue_page_ms(), "large_hand_over_ms": bench.hand_over_ms(slot)}
        return figures | {"large_memory_mb": bench.server_mb(), "large_restart_s": _restart_seconds(bench)}


def hard_cluster() -> Figures:
    """With fair share, 700 teams held by their budgets, and reclaims and turns going on."""
    with _full_cluster(resumable=True) as (bench, slot):
        spent = [{"key": team, "monthly_budget": "0.01"} for team in _SPENT]
        settings = {"queue_policy": "fair-share", "victim_order": "least-loss", "turn": "20s"}
        # With the 7 GPUs that it has, this leaves room for one job of the chain at a time.
        chained = {"key": _CHAINED, "quota": {"max_concurrent_gpus": 8}}
        bench.server.apply({"settings": settings, "teams": [*spent, chained]})
        for team in *_BORROWERS, *_SPENT:
            jobs = [job | {"resumable": team in _RESUMABLE} for job in _waiting(bench, team, "hold")]
            bench.client(team).ask(SUBMIT_MANY, jobs=jobs)
        for _ in range(5):
            bench.client(_CHAINED).ask(SUBMIT_MANY, jobs=[bench.job(_CHAINED, 1, "chain") | {"noBorrow": True}] * 1000)
        bench.server.apply({"settings": {"min_runtime": "10s"}})
        time.sleep(10)
        before, done = _pauses(bench), Event()
        with ThreadPoolExecutor() as pool:
            takers, requests = pool.submit(_send_takers, bench, done), pool.submit(_time_requests, bench, done)
            try:
                figures = {"hard_hand_over_ms": bench.hand_over_ms(slot, times=150)}
            finally:
                done.set()
        takers.result()
        took, paused = requests.result(), _pauses(bench) - before
        if not (paused["RECLAIMED"] and paused["YIELDED"]):
            raise RuntimeError(f"There should have been both reclaims and turns: {paused}")
        figures |= {"hard_request_median_ms": median(took), "hard_request_worst_ms": max(took)}
        figures |= {"hard_reclaims": paused["RECLAIMED"], "hard_turns": paused["YIELDED"]}
        figures["hard_page_ms"] = bench.queue_page_ms()
        return figures | {"hard_restart_s": _restart_seconds(bench)}


@contextmanager
def _full_cluster(*, resumable: bool = False) -> Iterator[tuple[Rig, str]]:
    """A process on each node; a quarter of the teams borrow. With it, a job that holds a single GPU."""
    with rig(organisation(_NODES, 8, dict.fromkeys(_TEAMS, 10))) as bench:
        _import_history(bench, 1_000_000)
        jobs = [bench.job(team, 8, "hold") for team in (*_TEAMS[:-1], *_BORROWERS, _BORROWERS[-1])]
        jobs = [job | {"resumable": True} if resumable and job["project"] in _RESUMABLE else job for job in jobs]
        jobs += [bench.job(_CHAINED, gpus, "hold") for gpus in (7, 1)]
        admin = bench.client("admin")
        ids = [job["id"] for part in (jobs[:1000], jobs[1000:]) for job in admin.ask(SUBMIT_MANY, jobs=part)]
        for id in ids:
            bench.started_at(id)
        yield bench, ids[-1]


def _waiting(bench: Rig, team: str, script: str) -> list[Job]:
    """Three sizes, so that there are 3,000 different verdicts to reach."""
    return [bench.job(team, gpus, script) for gpus in (1, 2, 1, 8) * 25]


def _send_takers(bench: Rig, done: Event) -> None:
    """One a second, each within its team's guarantee. When it ends, a borrower gets its GPUs."""
    for team in cycle(_TAKERS):
        bench.client(team).ask(SUBMIT, job=bench.job(team, 2, "brief"))
        if done.wait(1):
            return


def _time_requests(bench: Rig, done: Event) -> list[float]:
    """One that takes no time itself, so that all of its time is waiting."""
    client, took = bench.client("admin"), []
    while not done.wait(0.02):
        began = time.perf_counter()
        client.ask("{ me { username } }")
        took.append(1000 * (time.perf_counter() - began))
    return took


def _pauses(bench: Rig) -> Counter[str]:
    client = bench.client("admin")
    jobs = (job for team in _BORROWERS for job in client.ask(_PAUSES, team=team)["nodes"])
    return Counter(attempt["endedBy"] for job in jobs for attempt in job["attempts"])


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
