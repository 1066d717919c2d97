"""One node of 64 GPUs: the measures that are also taken of Slurm."""

import random
import time
from statistics import median

from benchmarks.rig import SUBMIT, Figures, Job, Rig, organisation, rig

_TEAMS = "vision", "speech", "robotics", "language"
_CLUSTER = organisation(1, 64, dict.fromkeys(_TEAMS, 32) | {"spare": 0, "full": 64})


def _eight_clients(bench: Rig, script: str) -> list[tuple[str, Job]]:
    return [(team, bench.job(team, 1, script)) for team in _TEAMS * 2]


def _submit_to_start_ms(bench: Rig, team: str, job: Job) -> float:
    client = bench.client(team)
    time.sleep(random.uniform(0.1, 0.3))
    sent_at = time.time()
    return 1000 * (bench.started_at(client.ask(SUBMIT, job=job)["id"]) - sent_at)


def start() -> Figures:
    with rig(_CLUSTER) as bench:
        job, by_command = bench.job("vision", 1, "quick"), []
        by_api = [_submit_to_start_ms(bench, "vision", job) for _ in range(60)]
        for _ in range(30):
            time.sleep(random.uniform(0.1, 0.3))
            sent_at = time.time()
            words = "submit", "--project", "vision", "--profile", "h100", "--", *job["command"]
            by_command.append(
                1000 * (bench.started_at(bench.server.cli(*words, user="vision").stdout.strip()) - sent_at)
            )
    return {"start_ms": median(by_api), "command_start_ms": median(by_command)}


def array() -> Figures:
    took = []
    with rig(_CLUSTER) as bench:
        bench.started_at(bench.client("full").ask(SUBMIT, job=bench.job("full", 64, "hold"))["id"])
        for team in _TEAMS[:3]:
            client, began = bench.client(team), time.perf_counter()
            client.ask(SUBMIT, job=bench.job(team, 1, "hold") | {"array": "0-9999"})
            took.append(1000 * (time.perf_counter() - began))
            time.sleep(1)
    return {"array_ms": median(took)}


def reclaim() -> Figures:
    took = []
    with rig(_CLUSTER) as bench:
        bench.server.apply({"settings": {"min_runtime": "0s"}})
        for _ in range(3):
            for borrower in bench.flood([("spare", bench.job("spare", 8, "hold"))], 8)[0]:
                bench.started_at(borrower)
            took += [_submit_to_start_ms(bench, team, bench.job(team, 8, "hold")) for team in (_TEAMS * 2)[:7]]
            time.sleep(0.5)
            if bench.count("QUEUED") != 7:
                raise RuntimeError("Each taker should have sent one borrower back to the queue.")
            bench.server.cancel_all()
    return {"reclaim_ms": median(took)}


def trivial_jobs() -> Figures:
    rates = []
    with rig(_CLUSTER) as bench:
        for done in 504, 1008, 1512:
            began = time.perf_counter()
            bench.flood(_eight_clients(bench, "true"), 63)
            while bench.count("SUCCEEDED") < done:
                time.sleep(0.1)
            rates.append(504 / (time.perf_counter() - began))
    return {"trivial_per_s": median(rates)}


def long_queue() -> Figures:
    single, batched = [], []
    with rig(_CLUSTER) as bench:
        big, slot = (bench.client("full").ask(SUBMIT, job=bench.job("full", gpus, "hold"))["id"] for gpus in (63, 1))
        bench.started_at(big)
        bench.started_at(slot)
        senders = _eight_clients(bench, "chain")
        for _ in range(5):
            single.append(bench.flood(senders, 50)[1])
            batched.append(bench.flood(senders, 200, batch=200)[1])
        return {
            "single_per_s": median(single),
            "single_library_per_s": median(single),
            "batched_per_s": median(batched),
            "page_ms": bench.queue_page_ms(),
            "command_queue_ms": bench.command_ms(15, "queue"),
            "command_whole_queue_ms": bench.command_ms(3, "queue", "--limit", "20000"),
            "hand_over_ms": bench.hand_over_ms(slot),
            "memory_mb": bench.server_mb(),
        }


def durability() -> Figures:
    lost = 0
    with rig(_CLUSTER) as bench:
        bench.started_at(bench.client("full").ask(SUBMIT, job=bench.job("full", 64, "hold"))["id"])
        for _ in range(3):
            ids, _ = bench.flood([("vision", bench.job("vision", 1, "hold"))], 200)
            bench.server.kill()
            bench.server.start()
            lost = max(lost, sum(bench.server.job(id, fields="id") is None for id in ids))
    return {"lost_of_200": lost}
