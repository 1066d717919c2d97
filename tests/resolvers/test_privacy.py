"""A team's commands, logs and money, looked for along every field from every query and subscription."""

import json
import re
from collections import defaultdict

import pytest
from graphql import get_named_type, is_leaf_type

from tests.support.company import PEOPLE, SECRETS, company, submit_secret_job
from tests.support.operations import PAYERS, QUERIES, READERS, SCHEMA, name_of, root_of, spelt_out

# Prices are public, and so is the number of GPUs that they are multiplied by.
PUBLIC_AMOUNTS = {"Rate.pricePerHour", "Job.pricePerHour", "JobCheck.pricePerHour"}
MARKS = {name: re.escape(secret) for name, secret in SECRETS.items()} | {"budget": r"37\.?654321|\b37\.65\b"}


@pytest.fixture(scope="module")
def scene():
    with company() as scene:
        yield scene


def everything_in(type, followed):
    """Every plain field wherever it can be reached, and every link from one type to another once."""
    if is_leaf_type(type := get_named_type(type)):
        return ""
    plain = [name for name, field in type.fields.items() if is_leaf_type(get_named_type(field.type))]
    links = [name for name in type.fields if name not in plain and (type.name, name) not in followed]
    followed.update((type.name, name) for name in links)
    nested = [f"{name} {everything_in(type.fields[name].type, followed)}" for name in links]
    return f"{{ __typename {' '.join(plain + nested)} }}"


def whole(kind, call, ids):
    return spelt_out(kind, call, ids, everything_in(root_of(kind).fields[name_of(call)].type, set()))


def amounts_in(value):
    if isinstance(value, list):
        for item in value:
            yield from amounts_in(item)
    elif isinstance(value, dict):
        type = SCHEMA.type_map.get(value.get("__typename"))
        for name, item in value.items():
            is_money = type and name in type.fields and get_named_type(type.fields[name].type).name == "Micros"
            # What counts against research's budget is research's own figure, which its members may see.
            is_parents = name == "spentThisMonth" and value["key"] == "research"
            if is_money and not is_parents and item not in (None, "0") and f"{type.name}.{name}" not in PUBLIC_AMOUNTS:
                yield f"{type.name}.{name}"
            yield from amounts_in(item)


def secrets_in(answer):
    """Vision alone has spent anything, so any amount at all is its money."""
    found = {name for name, mark in MARKS.items() if re.search(mark, json.dumps(answer))}
    return found | ({"amounts"} if any(amounts_in(answer)) else set())


def secrets_of(user):
    return ({"command", "output"} if user in READERS else set()) | ({"budget", "amounts"} if user in PAYERS else set())


@pytest.mark.parametrize("user", PEOPLE)
def test_queries_give_each_person_exactly_the_secrets_that_are_theirs(scene, user):
    server, ids = scene
    seen = defaultdict(list)
    for call, allowed in QUERIES:
        answer = server.post(user, whole("query", call, ids)).json()
        # An error would blank the fields beside it, and hide what they give away.
        assert user not in allowed or "errors" not in answer, (call, answer["errors"][:1])
        for secret in secrets_in(answer):
            seen[secret].append((call, set(amounts_in(answer))))
    assert seen.keys() == secrets_of(user), {secret: seen[secret] for secret in seen.keys() - secrets_of(user)}


def test_a_search_does_not_find_jobs_by_their_secrets(scene):
    search = "query($words: String) { jobs(filter: {search: $words}) { totalCount } }"
    for secret in SECRETS.values():
        assert scene[0].ask("rival", search, words=secret) == {"totalCount": 0}


def test_the_audit_log_gives_an_auditor_no_secret_to_read_or_to_search_for(scene):
    server, _ = scene
    too_large = '{project: "detector", profile: "test", gpus: 99, command: $command, env: [{name: "KEY", value: $key}]}'
    submit = f"mutation($command: [String!]!, $key: String!) {{ submitJob(input: {too_large}) {{ id }} }}"
    refusal = server.error("submitter", submit, command=["train", SECRETS["command"]], key=SECRETS["variable"])
    assert refusal["code"] == "REFUSED"
    search = (
        "query($words: String) { auditLog(first: 500, filter: {search: $words}) { nodes { summary before after } } }"
    )
    assert server.ask("auditor", search, words="job.refused")["nodes"]
    assert secrets_in(server.ask("auditor", search)) == {"budget"}
    for name in "command", "output", "variable":
        assert server.ask("auditor", search, words=SECRETS[name]) == {"nodes": []}


def next_update_of(subscription, id):
    return subscription.until(lambda job: job["id"] == id)


@pytest.mark.parametrize("user", PEOPLE)
def test_subscriptions_give_no_more(scene, user):
    server, ids = scene
    with server.subscribe(user, whole("subscription", "jobUpdates", ids)) as updates:
        waiting = submit_secret_job(server)
        seen = secrets_in(next_update_of(updates, waiting))
    server.act("submitter", "cancel", waiting)
    assert seen == secrets_of(user) - {"output"}
    for call in 'notifications(after: "0")', 'preemptionNotices(after: "0")':
        with server.subscribe(user, whole("subscription", call, ids)) as notices:
            assert secrets_in(notices.early_messages) <= secrets_of(user)


def test_joining_and_leaving_a_team_reach_open_subscriptions(scene):
    def secrets_in_the_next_update():
        waiting = submit_secret_job(server)
        return secrets_in(next_update_of(updates, waiting))

    server, ids = scene
    with server.subscribe("stranger", whole("subscription", "jobUpdates", ids)) as updates:
        assert secrets_in_the_next_update() == set()
        server.ask("owner", 'mutation { setMember(team: "vision", username: "stranger", role: VIEWER) { key } }')
        assert secrets_in_the_next_update() == {"command", "budget", "amounts"}
        with server.subscribe("stranger", whole("subscription", "jobLogs(id: $running)", ids)) as logs:
            assert SECRETS["output"] in logs.next()
            server.ask("owner", 'mutation { removeMember(team: "vision", username: "stranger") { key } }')
            assert '"FORBIDDEN"' in json.dumps(logs.message())
        assert secrets_in_the_next_update() == set()
