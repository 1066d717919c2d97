"""Keep a server busy, hurt it, let it settle, and audit what is left."""

import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import psutil

from tests.soak import admins, auditor
from tests.soak.clock import ServerWithAClock
from tests.soak.faults import FAULTS
from tests.soak.workload import BORROW_LIMIT, CHEAT, CLUSTER, FIRST_LIMIT, GRACE_SECONDS, TEAMS, Workload
from tests.support.nvml import H100, Card
from tests.support.waiting import until

ALL_JOBS = """query($after: String) { jobs(first: 500, after: $after) { pageInfo { hasNextPage endCursor } nodes {
    id name state gpus submittedAt endedAt retryOf array { id } user { username } team { key }
    attempts { number createdAt startedAt endedAt releasedAt endedBy message shares { node cards } } } } }"""
ADJUSTMENTS = """query($period: String, $after: String) { bill(period: $period) {
    adjustments(first: 500, after: $after) { pageInfo { hasNextPage endCursor } nodes { reason amount } } } }"""


class Evidence(NamedTuple):
    jobs: list
    notes: dict
    promises: object
    bill: int
    """Before adjustments."""
    adjustments: list
    leftovers: list

    def findings(self):
        restores = self.promises.restores
        return [
            *(f"an unexpected error: {error}" for error in self.promises.surprises),
            *(f"a process was left behind: {process}" for process in self.leftovers),
            *auditor.promises_kept(self.jobs, self.promises),
            *auditor.ties_held(self.jobs, self.promises.ties, restores),
            *auditor.closures_held(self.jobs, self.promises.closures, restores),
            *auditor.books_held(self.adjustments, self.promises),
            *auditor.nothing_ran_twice(self.notes, restores),
            *auditor.limits_held(self.jobs, self.promises.limits, FIRST_LIMIT, BORROW_LIMIT, restores),
            *auditor.has_one_gpu(CHEAT, self.jobs, self.notes, self.promises),
            *auditor.ledger_matches(self.jobs, self.notes, self.bill, self.promises, GRACE_SECONDS),
        ]

    def endings(self):
        return Counter(attempt["endedBy"] for job in self.jobs for attempt in job["attempts"])


def soak(seed, rounds):
    """Each round has every fault, in an order of its own. The seed fixes the choices, though not the timing."""
    chance = random.Random(seed)
    with ServerWithAClock() as server:
        server.apply(CLUSTER)
        server.nvml.plug([Card(H100) for _ in range(16)])  # Now, or the first start would register them.
        journal = server.folder / "journal"
        journal.touch()
        workload = Workload(server, journal)
        tasks = [(workload.submit, team, user) for team, users in TEAMS.items() for user in users if server.token(user)]
        tasks += [(workload.control,), (workload.control,), (workload.change_quotas,), (workload.cheat,)]
        tasks += [(admins.close_nodes, workload), (admins.keep_books, workload)]
        server.token(CHEAT)
        with ThreadPoolExecutor(len(tasks)) as pool:
            clients = [pool.submit(task, random.Random(chance.random()), *more) for task, *more in tasks]
            try:
                for _ in range(rounds):
                    for fault in chance.sample(FAULTS, len(FAULTS)):
                        time.sleep(chance.uniform(0.5, 2))
                        fault(server, workload, chance)
            finally:
                workload.stopping.set()
        for client in clients:
            client.result()
        return _settle(server, workload)


def _settle(server, workload):
    def is_empty():
        admins.open_everything(workload)
        jobs = workload.unfinished()
        if paused := [job["id"] for job in jobs or () if job["state"] == "PAUSED"]:
            workload.call(
                "admin", "mutation($ids: [ID!]!) { controlJobs(action: RESUME, ids: $ids) { id } }", ids=paused
            )
        time.sleep(0.3)
        return jobs == []

    until("the queue has run empty", is_empty, 240)
    until("all GPUs are released", lambda: all(a["releasedAt"] for job in _all_jobs(server) for a in job["attempts"]))
    jobs = _all_jobs(server)
    months = server.ask("admin", "{ bill { periods } }")["periods"]
    bill = sum(
        int(server.ask("admin", "query($p: String) { bill(period: $p) { total } }", p=m)["total"]) for m in months
    )
    adjustments = [each for month in months for each in _adjustments(server, month)]
    if workload.promises.surprises:
        print(*re.findall(r"^.* ERROR (?:.*\n)(?:[^0-9].*\n|\n)*", server.log(), re.MULTILINE))
    journal, bill = workload.journal, bill - sum(int(each["amount"]) for each in adjustments)
    leftovers = [p.info for p in psutil.process_iter(["pid", "cmdline"]) if str(journal) in (p.info["cmdline"] or ())]
    return Evidence(jobs, auditor.read_journal(journal.read_text()), workload.promises, bill, adjustments, leftovers)


def _all_jobs(server):
    return _all(partial(server.ask, "admin", ALL_JOBS))


def _adjustments(server, month):
    return _all(lambda after: server.ask("admin", ADJUSTMENTS, period=month, after=after)["adjustments"])


def _all(read_page):
    found, after = [], None
    while True:
        page = read_page(after=after)
        found += page["nodes"]
        if not page["pageInfo"]["hasNextPage"]:
            return found
        after = page["pageInfo"]["endCursor"]
