"""One member, or an admin's heavy reading, does its worst within the limits while another's small jobs are timed."""

import asyncio
import base64
import json
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import websockets

from benchmarks.rig import SUBMIT, SUBMIT_MANY, Figures, Job, Rig, organisation, rig

WAITING = 20_000
_PEOPLE = [f"u{number}" for number in range(200)]
_SHAPES = [(nodes * each, nodes, no) for nodes in range(1, 9) for each in range(1, 9) for no in (True, False)][:100]

TITLES = {
    "quiet": "Nobody else",
    "budget": "20,000 differing jobs held by a budget, and 200 `checkJob` in each request",
    "listings": "The same with 200 priorities: 200 searches in each request, 4 requests at once",
    "previews": "The same: previews, forecasts and changes of configuration",
    "resumed": "20,000 jobs paused, and resumed 200 at a time",
    "arrays": "Two arrays of 10,000 tasks, and their summaries and folded lists",
    "chain": "20,000 jobs that each wait for another, and are all cancelled when the first is",
    "shells": "100 shells that print without end",
    "long_text": "A `timeLimit` of 10 MB, 16 requests at once",
    "fat_batches": "Batches of jobs of 100 kB each, 4 at once",
    "subscriptions": "1,000 subscriptions and a sweep of 1,000",
    "unread": "The same, never read",
    "followers": "1,000 followers of a silent log",
    "unread_logs": "600 followers of a 2 MB tail, never read",
    "printing": "A job that prints without end",
    "bills": "100 series by day in each request, over 60,000 jobs, 4 requests at once",
}


class Neighbours:
    def __init__(self, cluster: Rig) -> None:
        self.rig, self.server, self.figures = cluster, cluster.server, Figures()

    def ask(self, query: str, user: str = "noisy", **variables: object) -> Any:
        """A refusal is as good an outcome as an answer."""
        return self.server.post(user, query, **variables).json()

    def job(self, **more: object) -> Job:
        return self.rig.job("noisy", 1, "true") | {"waitForQuota": True, **more}

    def aliases(self, count: int, field: str, kind: str = "query") -> str:
        return f"{kind} {{ {' '.join(f'a{n}: {field}' for n in range(count))} }}"

    def repeat(self, work: Callable[[], object], at_once: int = 1, seconds: float = 6) -> None:
        def go_on(_: int) -> None:
            until = time.monotonic() + seconds
            while time.monotonic() < until:
                work()

        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(go_on, range(at_once)))

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """The other person is a process of their own, which the load's threads cannot hold up."""
        context, status = multiprocessing.get_context("fork"), Path(f"/proc/{self.server.process.pid}")
        (status / "clear_refs").write_text("5")  # which resets the peak
        done, results, client = context.Event(), context.SimpleQueue(), self.rig.client("calm")

        def small_jobs() -> None:
            took: list[float] = []
            try:
                while not took or not done.wait(0.1):
                    began = time.time()
                    took.append(
                        self.rig.started_at(client.ask(SUBMIT, job=self.rig.job("calm", 1, "quick"))["id"]) - began
                    )
            except BaseException:
                took.append(float("inf"))
                raise
            finally:
                results.put(took)

        (other := context.Process(target=small_jobs)).start()
        try:
            yield
        finally:
            done.set()
            took = results.get()
            other.join()
        peak_kb = int((status / "status").read_text().partition("VmHWM:")[2].split()[0])
        found = {"median_ms": 1000 * median(took), "worst_ms": 1000 * max(took), "peak_mb": peak_kb * 1024 / 1e6}
        print(name, found, flush=True)
        self.figures |= {f"{name}_{key}": value for key, value in found.items()}

    def subscribed(self, count: int, query: str, *, read: bool, then: Callable[[], object] = lambda: None) -> None:
        async def open_socket() -> Any:
            address, protocol = (
                f"ws://127.0.0.1:{self.server.port}/graphql",
                websockets.Subprotocol("graphql-transport-ws"),
            )
            socket = await websockets.connect(
                address,
                subprotocols=[protocol],
                max_size=None,
                max_queue=4,
                proxy=None,
                compression=None,
                ping_interval=None,
            )
            token = {"authorization": f"Bearer {self.server.token('noisy')}"}
            await socket.send(json.dumps({"type": "connection_init", "payload": token}))
            await socket.recv()
            for id in range(200):
                await socket.send(json.dumps({"type": "subscribe", "id": str(id), "payload": {"query": query}}))
            return socket

        async def drain(socket: Any) -> None:
            with suppress(websockets.ConnectionClosed):
                async for _ in socket:
                    pass

        async def run() -> None:
            sockets = [await open_socket() for _ in range(count // 200)]
            readers = [asyncio.create_task(drain(socket)) for socket in sockets if read]
            await asyncio.sleep(1.5)
            await asyncio.to_thread(then)
            await asyncio.sleep(7)
            for socket in sockets:
                socket.transport.abort()
            await asyncio.gather(*readers)

        asyncio.run(run())


@contextmanager
def _neighbours(figures: Figures, people: Sequence[str] = ()) -> Iterator[Neighbours]:
    cluster = organisation(9, 8, {"noisy": 64, "calm": 8})
    cluster["teams"][0]["members"] |= dict.fromkeys(people, "member")
    cluster["users"] += [
        {"username": u, "quota": {"max_concurrent_gpus": 64, "priority": n}} for n, u in enumerate(people)
    ]
    with rig(cluster) as made:
        yield (neighbours := Neighbours(made))
        figures |= neighbours.figures


def _hold_by_budget(them: Neighbours) -> None:
    them.server.apply({"teams": [{"key": "noisy", "monthly_budget": "0"}]})


def _differing_jobs(them: Neighbours) -> None:
    with them.timed("quiet"):
        time.sleep(4)
    _hold_by_budget(them)
    checks = them.aliases(200, "checkJob(input: $job) { admitted }", "query($job: SubmitJobInput!)")
    with them.timed("budget"):
        for user in _PEOPLE:
            them.server.ask(user, SUBMIT_MANY, jobs=[them.job(gpus=g, nodes=n, noBorrow=no) for g, n, no in _SHAPES])
        them.repeat(lambda: them.ask(checks, job=them.job()))
    with them.timed("listings"):
        them.repeat(lambda: them.ask(them.aliases(200, 'jobs(filter: {search: "zzz"}) { nodes { id } }')), 4, 0.1)

    def plan_and_change() -> None:
        them.server.ask(
            "admin",
            '{ previewChange(input: {teamQuota: {team: "noisy", quota: {maxConcurrentGpus: 3}}}) { startCount } }',
        )
        them.server.ask("noisy", "{ jobs(first: 500) { nodes { forecast { status } gateReasons { message } } } }")
        them.server.apply({"users": [{"username": "u1", "display_name": str(time.time())}]})

    with them.timed("previews"):
        them.repeat(plan_and_change)


def _resumed_jobs(them: Neighbours) -> None:
    _hold_by_budget(them)
    with them.timed("resumed"):
        ids, _ = them.rig.flood([("noisy", them.job())], WAITING, batch=1000)
        for at in range(0, WAITING, 1000):
            them.server.ask(
                "noisy",
                "mutation($ids: [ID!]!) { controlJobs(action: PAUSE, ids: $ids) { id } }",
                ids=ids[at : at + 1000],
            )
        for at in range(0, WAITING, 200):
            them.server.ask(
                "noisy",
                "mutation($ids: [ID!]!) { controlJobs(action: RESUME, ids: $ids) { id } }",
                ids=ids[at : at + 200],
            )


def _arrays(them: Neighbours) -> None:
    _hold_by_budget(them)
    folded = "{ jobs(filter: {foldArrays: true}) { totalCount nodes { array { summary { total } } } } }"
    with them.timed("arrays"):
        for throttle in "", "%8":
            them.server.ask("noisy", SUBMIT, job=them.job(array=f"1-{WAITING // 2}{throttle}"))
        them.repeat(lambda: them.server.ask("noisy", folded), 4)


def _chains(them: Neighbours) -> None:
    _hold_by_budget(them)
    with them.timed("chain"):
        first = them.server.ask("noisy", SUBMIT, job=them.job())["id"]
        ids = [first] * 999
        for _ in range(WAITING // 1000):
            ids = [
                job["id"] for job in them.server.ask("noisy", SUBMIT_MANY, jobs=[them.job(after=[id]) for id in ids])
            ]
        time.sleep(3)
        them.server.act("noisy", "cancel", first)
        them.server.reach(ids[-1], "CANCELLED")


def _large_requests(them: Neighbours) -> None:
    _hold_by_budget(them)
    with them.timed("long_text"):
        them.repeat(lambda: them.ask(SUBMIT, job=them.job(timeLimit="0s" * 4_900_000)), 16, 3)
    fat = them.job(env=[{"name": "CONFIG", "value": base64.b64encode(os.urandom(74_000)).decode()}])
    with them.timed("fat_batches"):
        them.repeat(lambda: them.server.ask("noisy", SUBMIT_MANY, jobs=[fat] * 95), 4)


def _subscribers(them: Neighbours) -> None:
    talker = them.server.submit("noisy", "noisy", 1, ["sh", "-c", "seq 500000; sleep 3000"], "h100")
    them.server.await_output(talker, "500000")
    with them.timed("printing"):
        printer = them.server.submit("noisy", "noisy", 1, ["yes"], "h100")
        time.sleep(6)
        them.server.act("noisy", "cancel", printer)
    with them.timed("shells"):
        them.subscribed(200, f'subscription {{ jobShell(id: {talker}, command: ["yes"]) {{ data }} }}', read=True)
    _hold_by_budget(them)
    for name, read in ("subscriptions", True), ("unread", False):
        with them.timed(name):
            updates = "subscription { jobUpdates { id state gateReasons { message } } }"
            them.subscribed(1000, updates, read=read, then=lambda: them.ask(SUBMIT_MANY, jobs=[them.job()] * 1000))
    with them.timed("followers"):
        them.subscribed(1000, f"subscription {{ jobLogs(id: {talker}, tail: 0) }}", read=True)
    with them.timed("unread_logs"):
        them.subscribed(600, f"subscription {{ jobLogs(id: {talker}, tail: 100000) }}", read=False)


def _bills(them: Neighbours) -> None:
    rows = "".join(f"{id},noisy,noisy,h100,1,2024-03-{1 + id % 28:02} 10:00,{60 + id % 500}\n" for id in range(60_000))
    history = f"id,user,project,series,gpus,submitted_at,duration_seconds\n{rows}"
    them.server.ask("admin", "mutation($text: String!) { importJobs(text: $text) { jobCount } }", text=history)
    with them.timed("bills"):
        them.repeat(lambda: them.ask(them.aliases(100, 'usage(period: "2024-03") { days { date } }')), 4, 0.1)


def noisy_neighbour() -> Figures:
    figures = Figures()
    for loads in _differing_jobs, _resumed_jobs, _arrays, _chains, _large_requests, _subscribers, _bills:
        with _neighbours(figures, _PEOPLE if loads is _differing_jobs else ()) as them:
            them.server.http.timeout = 600
            loads(them)
    return figures
