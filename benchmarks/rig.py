"""A real server, a light client for it, and jobs that write down when they start and end."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import pairwise
from statistics import median
from typing import Any

import psutil

from tests.support.server import Server

Job = dict[str, Any]
Figures = dict[str, float]

SUBMIT = "mutation($job: SubmitJobInput!) { submitJob(input: $job) { id } }"
SUBMIT_MANY = "mutation($jobs: [SubmitJobInput!]!) { submitJobs(inputs: $jobs) { id } }"
QUEUE_PAGE = """{ jobs(first: 50) { totalCount nodes {
    id name state gpus series user { username } team { key } gateReasons { code message } } } }"""

_STAMP = 'echo $EPOCHREALTIME > "$0/start.$ALLOT_JOB_ID"'
_SCRIPTS = {
    "quick": _STAMP,
    "brief": f"{_STAMP}; exec sleep 2",
    "hold": f"{_STAMP}; exec sleep 3000",
    # One after another on the same GPU, each for a random time, until the file `stop` appears.
    "chain": f'{_STAMP}; [ -e "$0/stop" ] && exec sleep 3000; sleep 0.$((100 + RANDOM % 300));'
    ' echo $EPOCHREALTIME > "$0/end.$ALLOT_JOB_ID"',
}


class Client:
    """One kept connection. The clients share two cores with the server, so they do as little as they can."""

    def __init__(self, server: Server, user: str) -> None:
        self._connection = HTTPConnection("127.0.0.1", server.port, timeout=120)
        self._headers = {"Authorization": f"Bearer {server.token(user)}", "Content-Type": "application/json"}

    def ask(self, query: str, **variables: object) -> Any:
        body = json.dumps({"query": query, "variables": variables}).encode()
        self._connection.request("POST", "/graphql", body, self._headers)
        reply = json.loads(self._connection.getresponse().read())
        if "errors" in reply:
            raise RuntimeError(reply["errors"])
        return next(iter(reply["data"].values()))


class Rig:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.stamps = server.folder / "stamps"
        self.stamps.mkdir()

    def client(self, user: str) -> Client:
        return Client(self.server, user)

    def job(self, project: str, gpus: int, script: str) -> Job:
        command = ["/bin/true"] if script == "true" else ["bash", "-c", _SCRIPTS[script], str(self.stamps)]
        return {"project": project, "profile": "h100", "gpus": gpus, "command": command}

    def started_at(self, id: str) -> float:
        path, deadline = self.stamps / f"start.{id}", time.monotonic() + 120
        while not (path.exists() and (text := path.read_text())):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Job {id} did not start.")
            time.sleep(0.01)
        return float(text)

    def count(self, *states: str) -> int:
        query = "query($states: [JobState!]) { jobs(first: 0, filter: {states: $states}) { totalCount } }"
        return int(self.server.ask("admin", query, states=states)["totalCount"])

    def flood(self, senders: Sequence[tuple[str, Job]], each: int, batch: int = 1) -> tuple[list[str], float]:
        """One client for each sender, all at once. Returns the acknowledged ids, and how many came in a second."""

        def send(client: Client, job: Job) -> list[str]:
            if batch == 1:
                return [client.ask(SUBMIT, job=job)["id"] for _ in range(each)]
            return [made["id"] for _ in range(each // batch) for made in client.ask(SUBMIT_MANY, jobs=[job] * batch)]

        clients, began = [self.client(user) for user, _ in senders], time.perf_counter()
        with ThreadPoolExecutor(len(senders)) as pool:
            ids = [id for sent in pool.map(send, clients, (job for _, job in senders)) for id in sent]
        return ids, len(ids) / (time.perf_counter() - began)

    def queue_page_ms(self) -> float:
        client = self.client("admin")
        return self._after_changes_ms(15, lambda: client.ask(QUEUE_PAGE))

    def command_ms(self, times: int, *words: str) -> float:
        return self._after_changes_ms(times, lambda: self.server.cli(*words))

    def _after_changes_ms(self, times: int, work: Callable[[], object]) -> float:
        """Each time just after a change, so that no earlier answer about reasons can be used again."""
        took = []
        for number in range(times):
            self.server.ask(
                "admin", "mutation($name: String!) { createToken(name: $name) { secret } }", name=str(number)
            )
            began = time.perf_counter()
            work()
            took.append(1000 * (time.perf_counter() - began))
        return median(took)

    def hand_over_ms(self, slot: str, times: int = 60) -> float:
        """Frees the one GPU of the job `slot`, which then passes from each waiting `chain` job to the next."""
        self.server.act("admin", "cancel", slot)
        while len(list(self.stamps.glob("end.*"))) <= times:
            time.sleep(1)
        (self.stamps / "stop").touch()
        time.sleep(1)
        runs = sorted((self.started_at(end.suffix[1:]), float(end.read_text())) for end in self.stamps.glob("end.*"))
        return median(1000 * (later[0] - earlier[1]) for earlier, later in pairwise(runs))

    def server_mb(self) -> float:
        return psutil.Process(self.server.process.pid).memory_info().rss / 1e6


@contextmanager
def rig(cluster_file: dict[str, Any]) -> Iterator[Rig]:
    with Server(ALLOT_LOG_LEVEL="error") as server:
        server.apply(cluster_file)
        yield Rig(server)


def organisation(nodes: int, gpus_per_node: int, guarantees: dict[str, int]) -> dict[str, Any]:
    """Each team has a project and a member of its own name, and every kind of limit, set too high to bind."""
    generous = {"max_concurrent_jobs": 100_000, "daily_gpu_hours": 1_000_000}
    return {
        "settings": {"enforce": True, "preemption": True},
        "series": [{"id": "h100", "nodes": nodes, "gpus_per_node": gpus_per_node}],
        "rates": [{"series": "h100", "price": "2.00"}],
        "teams": [
            {
                "key": team,
                "quota": {"max_concurrent_gpus": gpus, **generous},
                "monthly_budget": "100000000",
                "members": {team: "member"},
                "projects": [team],
            }
            for team, gpus in guarantees.items()
        ],
        "users": [{"username": team, "quota": {"max_concurrent_gpus": 1000, **generous}} for team in guarantees],
    }
