"""Every operation, tried as nobody and as each kind of person."""

import json

import pytest
from graphql import get_named_type, is_leaf_type
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.company import company
from tests.support.operations import ADMINS, EVERYONE, OPERATIONS, name_of, root_of, spelt_out
from tests.support.visitor import open_socket

CALLS = [pytest.param(kind, call, allowed, id=call) for kind, calls in OPERATIONS.items() for call, allowed in calls]
FOR_AUDITORS = {
    *("setPassword", "createToken", "revokeToken", "setNotificationChoices", "markNotificationsRead"),
    *("changes", "jobUpdates", "notifications", "preemptionNotices"),
}
NOT_FOR_AUDITORS = [
    (kind, call)
    for kind in ("mutation", "subscription")
    for call, _ in OPERATIONS[kind]
    if name_of(call) not in FOR_AUDITORS
]
STATE = "{ clusterFile auditLog { nodes { id } } jobs { nodes { id state } } approvals { nodes { state } } }"


@pytest.fixture(scope="module")
def scene():
    with company() as scene:
        yield scene


@pytest.fixture(scope="module")
def changing_scene():
    with company() as scene:
        yield scene


def operation(kind, call, ids):
    is_leaf = is_leaf_type(get_named_type(root_of(kind).fields[name_of(call)].type))
    return spelt_out(kind, call, ids, "" if is_leaf else "{ __typename }")


def codes_on_a_socket(server, user, query):
    """A subscription that is allowed may have nothing to say, so a later query marks the end of its first answers."""
    with server.subscribe(user, query) as subscription:
        messages = subscription.early_messages
    payloads = [message["payload"] for message in messages if message["type"] != "complete"]
    errors = [error for each in payloads for error in (each if isinstance(each, list) else each.get("errors", ()))]
    return {error["extensions"]["code"] for error in errors}


@pytest.mark.parametrize("kind", OPERATIONS)
def test_every_operation_has_its_rights_stated(kind):
    assert {name_of(call) for call, _ in OPERATIONS[kind]} == set(root_of(kind).fields)


@pytest.mark.parametrize(("kind", "call", "allowed"), CALLS)
def test_nobody_else_may_use_it(scene, kind, call, allowed):
    server, ids = scene
    query, before = operation(kind, call, ids), server.post("admin", STATE).json()
    assert server.error(None, query).items() >= {"status": 401, "code": "UNAUTHENTICATED"}.items()
    for user in sorted(EVERYONE - allowed):
        if kind == "subscription":
            with server.subscribe(user, query) as subscription:
                assert '"FORBIDDEN"' in json.dumps(subscription.message()), user
        else:
            assert server.error(user, query).items() >= {"status": 403, "code": "FORBIDDEN"}.items(), user
    assert server.post("admin", STATE).json() == before


@pytest.mark.parametrize(("kind", "call"), NOT_FOR_AUDITORS)
def test_an_auditor_is_stopped_before_any_operation_that_is_not_theirs_begins(scene, kind, call):
    """Whatever rights the operation checks for itself, so that one which checks none is safe too."""
    server, ids = scene
    if kind == "subscription":
        with server.subscribe("auditor", operation(kind, call, ids)) as subscription:
            assert "An auditor changes nothing" in json.dumps(subscription.message())
    else:
        disguised = operation(kind, call, ids).replace("{", "{ ... on Mutation { setPassword:", 1) + "}"
        assert server.error("auditor", disguised)["message"].startswith("An auditor changes nothing")


@pytest.mark.parametrize(
    "first",
    [[], [{"type": "connection_init"}], [{"type": "connection_init", "payload": {"authorization": "Bearer x"}}]],
)
def test_a_socket_does_nothing_for_an_anonymous_caller(scene, first):
    address = f"ws://127.0.0.1:{scene[0].port}/graphql"
    with (
        connect(address, subprotocols=["graphql-transport-ws"], proxy=None) as ws,
        pytest.raises(ConnectionClosed, match=r"440[13]"),
    ):
        for message in *first, {"id": "1", "type": "subscribe", "payload": {"query": "{ __typename }"}}:
            ws.send(json.dumps(message))
        ws.recv(60)


def test_files_have_the_same_rights(scene):
    def status(method, path, user):
        headers = {"Authorization": f"Bearer {server.token(user)}"} if user else {}
        return server.http.request(method, path, headers=headers).status_code

    server, _ = scene
    workbook = server.ask("owner", '{ bill(team: "vision") { workbookPath } }')["workbookPath"]
    assert [status("GET", workbook, user) for user in (None, "rival")] == [401, 403]
    assert [status("GET", "/files/bill.csv?team=vision", user) for user in (None, "rival")] == [401, 403]
    assert [status("POST", "/files/import", user) for user in (None, "owner")] == [401, 403]
    assert status("GET", workbook, "auditor") == 200
    assert [status("POST", path, "auditor") for path in ("/files/import", "/files/uploads")] == [403, 403]


def test_a_change_of_role_reaches_an_open_socket(scene):
    def audit_log():
        ws.send(json.dumps({"id": "1", "type": "subscribe", "payload": {"query": "{ auditLog { __typename } }"}}))
        return (ws.recv(60), ws.recv(60))[0]

    server, _ = scene
    with open_socket(server, server.token("stranger")) as ws:
        for role in "admin", "operator":
            server.apply({"users": [{"username": "stranger", "role": role}]})
            assert ("FORBIDDEN" in audit_log()) == (role == "operator")


@pytest.mark.parametrize(("kind", "call", "allowed"), CALLS)
def test_those_who_have_the_right_are_not_turned_away(changing_scene, kind, call, allowed):
    """A repeat may well conflict, but only once its caller has been let in."""
    server, ids = changing_scene
    query = operation(kind, call, ids)
    for user in [*sorted(allowed - ADMINS), *allowed & ADMINS]:
        if kind == "subscription":
            assert codes_on_a_socket(server, user, query) <= {"CONFLICT"}, user
        else:
            reply = server.post(user, query)
            assert reply.status_code == 200, (user, reply.text)
            assert all(
                "path" in error and error["extensions"]["code"] != "INTERNAL"
                for error in reply.json().get("errors", ())
            )
