"""Stay with a job until it ends: its output on standard output, and what happens to it on standard error."""

import time
from typing import Any

from allotment.cli.api import ask, connection
from allotment.cli.output import say
from allotment.client import AllotmentError, Unreachable
from allotment.client.waiting import UNFINISHED, poll_forever

_JOB = "state exitCode message gateReasons { code message }"
_LOGS = "subscription($id: ID!, $tail: Int!, $whole: Boolean!) { jobLogs(id: $id, tail: $tail, whole: $whole) }"
_UPDATES = f"subscription($id: ID!) {{ jobUpdates(filter: {{id: $id}}) {{ {_JOB} }} }}"
_NOTICES = "subscription($after: ID) { notifications(after: $after) { id kind message job { id } } }"
JOB_STATE = f"query($id: ID!) {{ job(id: $id) {{ {_JOB} }} }}"
_RECONNECT_TRIES = 60


def follow_job(id: str, tail: int | None = None) -> int:
    """Begins with the last `tail` lines, by default with all. Returns the job's exit code."""
    latest = ask("{ myNotifications(first: 1) { nodes { id } } }")["nodes"]
    after, failures, reporter = latest[0]["id"] if latest else "0", 0, StateReporter(id)
    reporter.tell_unless_over(ask(JOB_STATE, id=id))
    while True:
        try:
            for field, event in connection().subscribe(
                _LOGS, _UPDATES, _NOTICES, id=id, tail=tail or 0, whole=tail is None, after=after
            ):
                failures = 0
                if field == "jobLogs":
                    print(event, end="", flush=True)
                    tail = 0
                elif field == "jobUpdates":
                    reporter.tell_unless_over(event)
                else:
                    after = event["id"]
                    if event["job"] == {"id": id} and event["kind"] not in ("JOB_ENDED", "JOB_FAILED"):
                        say(event["message"])
            job = ask(JOB_STATE, id=id)
        except Unreachable:
            failures += 1
            if failures == 1:
                say(f"Lost the server; trying again. The job goes on, and `allot logs {id}` will have all its output.")
            elif failures > _RECONNECT_TRIES:
                raise
            time.sleep(1)
        else:
            reporter.tell(job)
            return 0 if job["state"] == "SUCCEEDED" else job["exitCode"] or 1


def wait_until_running(id: str) -> None:
    """Says why the job has not started meanwhile."""
    reporter = StateReporter(id, "RUNNING")
    for _ in poll_forever():
        if (job := ask(JOB_STATE, id=id))["state"] == "RUNNING":
            return
        if job["state"] not in UNFINISHED:
            raise AllotmentError(f"Job {id} has ended: {job['state'].lower()}. {job['message'] or ''}".strip())
        if job["gateReasons"] or job["state"] == "PAUSED":
            reporter.tell(job)


class StateReporter:
    """Prints a line whenever a job's state, or its reasons for waiting, change."""

    def __init__(self, id: str, known_state: str | None = None) -> None:
        self._id = id
        self._told: object = known_state, []

    def tell_unless_over(self, job: dict[str, Any] | None) -> None:
        """The outcome comes after the last output."""
        if job and job["state"] in UNFINISHED:
            self.tell(job)

    def tell(self, job: dict[str, Any] | None) -> None:
        if job is None or self._told == (news := (job["state"], [reason["code"] for reason in job["gateReasons"]])):
            return
        self._told = news
        say(" ".join([f"Job {self._id}: {state_of(job)}", *(reason["message"] for reason in job["gateReasons"])]))


def state_of(job: dict[str, Any]) -> str:
    code = f" with exit code {job['exitCode']}" if job["state"] == "FAILED" and job["exitCode"] else ""
    return f"{job['state'].lower()}{code}. {job['message'] or ''}".strip()
