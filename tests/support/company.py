"""A server in which the team vision has secrets, with a person in each position towards that team."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from tests.support.server import Server
from tests.support.waiting import until

SECRETS = {"command": "secret-command", "output": "secret-output", "variable": "secret-variable", "budget": "37.654321"}
PEOPLE = {
    "submitter": "a member of vision, whose jobs these are",
    "colleague": "a member of vision",
    "viewer": "a viewer of vision",
    "owner": "an owner of vision",
    "director": "an owner of research, above vision",
    "cousin": "a member of research",
    "rival": "an owner of speech, beside vision",
    "stranger": "in no team",
    "auditor": "an auditor, who is still an owner of vision",
    "admin": "an admin",
}
TODAY = datetime.now(UTC).date()
SOON = TODAY + timedelta(days=30)
ORGANISATION = {
    "settings": {"enforce": True, "preemption": True},
    "series": [{"id": "test", "nodes": 1, "gpus_per_node": 4}],
    # So dear that a moment's work spends the budget, which then stands in the reasons of a waiting job.
    "rates": [{"series": "test", "price": "1000000"}],
    "grants": [{"name": "long", "project": "detector", "amount": SECRETS["budget"], "from": TODAY, "to": SOON}],
    "users": [
        {"username": name, "quota": {"max_concurrent_gpus": 4}, "role": name if name == "auditor" else "operator"}
        for name in PEOPLE
        if name != "admin"
    ],
    "teams": [
        {"key": "research", "members": {"director": "owner", "cousin": "member"}},
        {
            "key": "vision",
            "parent": "research",
            "monthly_budget": SECRETS["budget"],
            "members": {
                "submitter": "member",
                "colleague": "member",
                "viewer": "viewer",
                "owner": "owner",
                "auditor": "owner",
            },
            "projects": ["detector"],
        },
        {"key": "speech", "parent": "research", "members": {"rival": "owner"}, "projects": ["asr"]},
    ],
}


def booking_input(hour):
    return f'{{team: "vision", series: "test", gpus: 1, startsAt: "{SOON}T{hour}:00Z", endsAt: "{SOON}T{hour}:30Z"}}'


def submit_secret_job(server, seconds=600):
    command = ["sh", "-c", f"printf '%s-%s\\n' secret output; sleep {seconds} # {SECRETS['command']}"]
    return server.submit("submitter", "detector", 1, command, env=[{"name": "KEY", "value": SECRETS["variable"]}])


@contextmanager
def company():
    """The server, and the ids of a running, a finished and a waiting job, a request, a booking and a token."""
    with Server() as server:
        server.apply(ORGANISATION)
        server.ask("admin", 'mutation { startDrain(note: "So that both start together") { note } }')
        ids = {"running": submit_secret_job(server), "finished": submit_secret_job(server, 0.3)}
        server.ask("admin", "mutation { endDrain }")
        server.await_output(ids["running"], SECRETS["output"])
        server.reach(ids["finished"], "SUCCEEDED")
        ids["waiting"] = submit_secret_job(server)
        until("the budget holds it", lambda: server.job(ids["waiting"])["gateReasons"])
        asking = 'mutation($id: ID!) { requestException(jobId: $id, reason: "A deadline") { id } }'
        ids["approval"] = server.ask("submitter", asking, id=ids["waiting"])["id"]
        ids["booking"] = server.ask("admin", f"mutation {{ createBooking(input: {booking_input(10)}) {{ id }} }}")["id"]
        ids["token"] = server.ask("submitter", 'mutation { createToken(name: "spare") { id } }')["id"]
        for name in PEOPLE:
            server.token(name)
        yield server, ids
