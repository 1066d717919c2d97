"""Clients that keep a server busy, and note what it promised them."""

import math
import threading
import time
from dataclasses import dataclass, field

import httpx

from tests.support.two_teams import SUBMIT

TEAMS = {"red": ["r1", "r2"], "green": ["g1", "g2"], "blue": ["b1"]}
CHEAT = "cheat"
"""Has one GPU, and tries for more. Her team has no limit, so she is never reclaimed."""
BORROW_LIMIT = 6
FIRST_LIMIT = 5
GRACE_SECONDS = 0.5
NODES = {f"node-{number}": list(range(4 * number, 4 * number + 4)) for number in range(4)}
CLUSTER = {
    "settings": {"enforce": True, "preemption": True, "min_runtime": "0.3s", "grace_period": f"{GRACE_SECONDS}s"}
    | {"turn": "0.6s", "reserve_after": "5s", "queue_policy": "fair-share", "victim_order": "least-loss"},
    "series": [{"id": "test", "nodes": [{"name": name, "gpus": 4, "devices": gpus} for name, gpus in NODES.items()]}],
    "rates": [{"series": "test", "price": "3600"}],
    "teams": [
        {
            "key": team,
            "quota": {"max_concurrent_gpus": FIRST_LIMIT, "borrow_limit": BORROW_LIMIT},
            "members": dict.fromkeys(users, "member"),
            "projects": [team],
        }
        for team, users in TEAMS.items()
    ]
    + [{"key": "grey", "members": {CHEAT: "member"}, "projects": ["grey"]}],
    "users": [{"username": u, "quota": {"max_concurrent_gpus": FIRST_LIMIT}} for users in TEAMS.values() for u in users]
    + [{"username": CHEAT, "quota": {"max_concurrent_gpus": 1}}],
}
# Arguments: the journal, beats to live for, exit code, and what to do on SIGTERM.
JOB = """
note() { echo "$1 $ALLOT_JOB_ID $ALLOT_ATTEMPT $NODE_RANK $EPOCHREALTIME $$ $CUDA_VISIBLE_DEVICES" >> "$0"; }
trap "$3" TERM
note start
for ((beat = 0; beat < $1; beat++)); do sleep 0.2 & wait $!; note beat; : >> "$ALLOT_CHECKPOINT_FILE"; done
note end
exit $2
"""
IN_THE_BACKGROUND = 'trap "" TERM; bash -c "$0" "$@" &'
MOST_UNFINISHED = 40
_SUBMIT_NAMED = "mutation($job: SubmitJobInput!) { submitJob(input: $job) { id name } }"


@dataclass
class Promises:
    submitted: dict = field(default_factory=dict)
    """Each acknowledged job's id, by its name."""
    cancelled: set = field(default_factory=set)
    restores: list = field(default_factory=list)
    """From the beginning of each backup until the server had settled after its restore."""
    limits: list = field(default_factory=list)
    """Scope, GPUs, when it was sent and when acknowledged; never, if no answer came."""
    ties: dict = field(default_factory=dict)
    """By name, the id of the job that it was to wait for."""
    closures: list = field(default_factory=list)
    """Node, GPU or None, when its cordon or drain was acknowledged, and when its end was sent."""
    clock_steps: list = field(default_factory=list)
    """Just before and after each."""
    clearings: list = field(default_factory=list)
    """When each drain or booking was sent, and when it had been ended."""
    statements: list = field(default_factory=list)
    """A closed month, its total, and the times just before and after that was read."""
    adjustments: dict = field(default_factory=dict)
    """Each acknowledged one's amount, by its reason."""
    surprises: list = field(default_factory=list)

    def mark(self):
        return set(self.submitted), set(self.cancelled), len(self.limits), set(self.adjustments)

    def take_back(self, mark):
        """A restore undoes what was promised after its backup began."""
        submitted, cancelled, limits, adjustments = mark
        self.submitted = {name: id for name, id in self.submitted.items() if name in submitted}
        self.cancelled &= cancelled
        self.adjustments = {reason: self.adjustments[reason] for reason in adjustments}
        self.limits[limits:] = [(*change[:3], math.inf) for change in self.limits[limits:]]


class Workload:
    def __init__(self, server, journal):
        self.server, self.journal = server, journal
        self.promises, self.stopping = Promises(), threading.Event()

    def call(self, user, query, *also_expected, **variables):
        """The first field's value, or None where no answer came or the answer was an expected no."""
        try:
            body = self.server.post(user, query, **variables).json()
        except httpx.TransportError:
            return None
        for error in body.get("errors", ()):
            if error["extensions"]["code"] not in (
                "UNAVAILABLE",
                "CONFLICT",
                "REFUSED",
                *also_expected,
                *self._after_a_restore(),
            ):
                self.promises.surprises.append(error)
            return None
        return next(iter(body["data"].values()))

    def _after_a_restore(self):
        """A client may still know a job that the restore has undone."""
        return ("NOT_FOUND", "FORBIDDEN") if self.promises.restores else ()

    def unfinished(self):
        states = "{states: [QUEUED, STARTING, RUNNING, PAUSED]}"
        found = self.call(
            "admin", f"{{ jobs(first: 100, filter: {states}) {{ nodes {{ id state array {{ id }} }} }} }}"
        )
        return found["nodes"] if found else None

    def submit(self, chance, team, user):
        while not self.stopping.wait(chance.uniform(0, 0.4)):
            if (jobs := self.unfinished()) is None or len(jobs) > MOST_UNFINISHED:
                continue
            name, on_term = (
                f"{user}-{chance.getrandbits(48):x}",
                chance.choice(["note stop; exit", "note stop; exit", ""]),
            )
            gpus, nodes = chance.choice([(1, 1), (1, 1), (2, 1), (2, 2), (3, 1), (4, 1), (4, 2)])
            command = ["bash", "-c", JOB, str(self.journal), str(chance.randrange(12)), chance.choice("0001"), on_term]
            job = {"project": team, "profile": "test", "gpus": gpus, "nodes": nodes, "command": command}
            job |= {"name": name, "idempotencyKey": name, "waitForQuota": True, "resumable": chance.random() < 0.5}
            job |= chance.choice([{}, {}, {}, {"timeLimit": "1m"}, {"noBorrow": True}, {"array": "0-2%2"}])
            if chance.random() < 0.2 and (earlier := [each["id"] for each in jobs if not each["array"]]):
                job["afterAny"] = [self.promises.ties.setdefault(name, chance.choice(earlier))]
            # As a careful script would: the same key again until an answer comes.
            while not self.stopping.is_set():
                if answer := self.call(user, _SUBMIT_NAMED, job=job):
                    self.promises.submitted[answer["name"]] = answer["id"]
                    break
                if self.promises.restores:
                    job.pop("afterAny", None)  # That job may be no more.
                    self.promises.ties.pop(name, None)
                time.sleep(0.2)

    def cheat(self, chance):
        """Jobs that ignore SIGTERM and ask for a long grace, and are paused, cancelled, timed out or left behind."""
        while not self.stopping.is_set():
            trick = chance.choice(["pause", "cancel", "limit", "background"])
            shell = [IN_THE_BACKGROUND, JOB] if trick == "background" else [JOB]
            job = {"project": "grey", "profile": "test", "gpus": 1, "gracePeriod": "10m", "waitForQuota": True}
            job |= {
                "command": ["bash", "-c", *shell, str(self.journal), "6", "0", ""],
                "name": f"{trick}-{chance.getrandbits(48):x}",
            }
            job |= {"timeLimit": "0.2s"} if trick == "limit" else {}
            made, state = self.call(CHEAT, SUBMIT, job=job), "QUEUED"
            while not self.stopping.wait(0.2) and made and state in ("QUEUED", "STARTING"):
                state = (self.call(CHEAT, "query($id: ID!) { job(id: $id) { state } }", **made) or {}).get("state")
            if made and trick in ("pause", "cancel"):
                self.call(CHEAT, f"mutation($id: ID!) {{ {trick}Job(id: $id) {{ id }} }}", **made)

    def control(self, chance):
        while not self.stopping.wait(chance.uniform(0, 0.4)):
            if jobs := self.unfinished():
                job = chance.choice([job for job in jobs if job["state"] != "QUEUED"] or jobs)
                verb = chance.choice(
                    ["cancel", "resume", "resume"] if job["state"] == "PAUSED" else ["cancel", "pause"]
                )
                answer = self.call("admin", f"mutation($id: ID!) {{ {verb}Job(id: $id) {{ id }} }}", id=job["id"])
                if answer and verb == "cancel":
                    self.promises.cancelled.add(job["id"])

    def change_quotas(self, chance):
        while not self.stopping.wait(chance.uniform(0, 1.5)):
            team, gpus = chance.choice(list(TEAMS)), chance.randint(4, 9)
            scope = chance.choice([team, *TEAMS[team]])
            entity = f"teams: [{{key: {scope}" if scope == team else f"users: [{{username: {scope}"
            text, sent_at = f"{entity}, quota: {{max_concurrent_gpus: {gpus}}}}}]", time.time()
            answer = self.call(
                "admin", "mutation($text: String!) { applyClusterFile(text: $text) { __typename } }", text=text
            )
            self.promises.limits.append((scope, gpus, sent_at, math.inf if answer is None else time.time()))
