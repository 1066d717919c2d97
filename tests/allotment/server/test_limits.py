import json
import socket
from contextlib import ExitStack

import pytest
from graphql import get_introspection_query
from websockets.exceptions import ConnectionClosed

from allotment.server.routes.graphql import MAX_BODY_BYTES
from allotment.server.routes.sockets import MAX_OPERATIONS_PER_SOCKET, MAX_PER_PERSON
from allotment.server.web_server import MAX_HEADER_BYTES
from resolvers import limits
from tests.support.server import Server
from tests.support.visitor import open_socket
from tests.support.waiting import until

ME = "{ me { username } }"
MEMBERS = [f"person{number}" for number in range(250)]
ORGANISATION = {
    "series": [{"id": "test", "nodes": 1, "gpus_per_node": 1}],
    "users": [{"username": name} for name in MEMBERS],
    "teams": [{"key": f"team{number}", "members": dict.fromkeys(MEMBERS, "member")} for number in range(20)],
}


def aliased(count, field):
    return " ".join(f"a{number}: {field}" for number in range(count))


def doubling(levels):
    halves = (f"fragment f{n} on User {{ ...f{n + 1} ...f{n + 1} }}" for n in range(levels))
    return f"{{ me {{ ...f0 }} }} {' '.join(halves)} fragment f{levels} on User {{ username }}"


PAGES = aliased(60, "jobs(first: $n) { nodes { id user { username } } }")
PAST_A_LIMIT = {
    "depth": ('{ team(key: "team0") {' + " parent {" * 16 + " key" + "}" * 18, {}, "nested 16 deep"),
    "depth beyond the parser": ("{ a" * 5000 + "}" * 5000, {}, "nested 16 deep"),
    "aliases": (f"{{ {aliased(201, 'me { username }')} }}", {}, "200 aliases"),
    "fragments that double": (doubling(40), {}, "2,000 fields"),
    "page size": ("{ jobs(first: 501) { totalCount } }", {}, "at most 500"),
    "objects in pages": (f"query($n: Int!) {{ {PAGES} }}", {"n": 500}, "50,000 objects"),
    "objects by default": (f"query($n: Int! = 500) {{ {PAGES} }}", {}, "50,000 objects"),
    "objects in plain lists": (f"{{ teams {{ {aliased(11, 'members { username }')} }} }}", {}, "50,000 objects"),
    "tokens": ("{ job(id: [" + "1 " * limits.MAX_TOKENS + "]) { id } }", {}, "60,000 tokens"),
    "length": (ME + " " * limits.MAX_QUERY_LENGTH, {}, "1,000,000 characters"),
    "variables": ("query($ids: ID!) { job(id: $ids) { id } }", {"ids": [[1] * 1000] * 200}, "200,000 values"),
}


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        server.apply(ORGANISATION)
        yield server
        assert "Traceback" not in server.log()


def send(ws, id, query, variables=None):
    ws.send(json.dumps({"id": str(id), "type": "subscribe", "payload": {"query": query, "variables": variables}}))


def errors_in(message):
    return message["payload"] if message["type"] == "error" else message["payload"].get("errors")


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_past_a_limit_comes_one_error_over_http_and_the_socket(server, case):
    query, variables, words = PAST_A_LIMIT[case]
    with open_socket(server, server.token("admin")) as ws:
        send(ws, 1, query, variables)
        on_the_socket = errors_in(json.loads(ws.recv(60)))
    for errors in server.post("admin", query, **variables).json()["errors"], on_the_socket:
        assert [(error["extensions"]["code"], words in error["message"]) for error in errors] == [("LIMIT", True)]


def test_what_real_users_send_is_within_the_limits(server):
    assert server.ask("admin", get_introspection_query())["types"]
    assert server.ask("admin", f"query($n: Int!) {{ {PAGES} }}", n=100).keys() == {"nodes"}
    assert len(server.ask("admin", "{ teams { members { username } } }")) == 20
    server.ask("admin", 'mutation { startDrain(note: "for the test") { note } }')
    job = '{project: "default", profile: "test", name: "sweep", command: ["python", "train.py", "--lr", "0.1"]}'
    assert (
        len(server.ask("admin", f"mutation {{ submitJobs(inputs: [{job * 1000}]) {{ id user {{ role }} }} }}")) == 1000
    )
    server.cancel_all()


def test_an_answer_may_hold_only_so_much_text(server):
    for _ in range(4):
        server.submit("admin", "default", command=["echo", "x" * 90_000], labels=["wordy"])
    query = f'{{ jobs(filter: {{label: "wordy"}}) {{ nodes {{ launch {{ {aliased(150, "command")} }} }} }} }}'
    assert "50,000,000 characters" in server.error("admin", query)["message"]
    server.cancel_all()


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused(server, chunked):
    body = json.dumps({"query": ME, "variables": {"padding": "x" * MAX_BODY_BYTES}}).encode()
    headers = {"Authorization": f"Bearer {server.token('admin')}", "Content-Type": "application/json"}
    reply = server.http.post("/graphql", content=iter([body]) if chunked else body, headers=headers)
    assert (reply.status_code, reply.json()["errors"][0]["extensions"]["code"]) == (413, "LIMIT")


def test_headers_without_end_are_refused(server):
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nPadding: ".ljust(MAX_HEADER_BYTES + 1, b"x"))
        assert connection.recv(1000).startswith(b"HTTP/1.1 431 ")


def test_a_large_message_closes_the_socket(server):
    with open_socket(server, server.token("admin")) as ws, pytest.raises(ConnectionClosed):
        send(ws, 1, ME, {"padding": "x" * MAX_BODY_BYTES})
        ws.recv(60)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"\xff\xfe\xfd",
        b"[]",
        b"[" * 100_000,
        b'{"query": 1}',
        b'{"query": "{ me { username } }", "variables": []}',
        b'{"query": "{ me { username } }", "operationName": "absent"}',
        b'{"query": "subscription { changes }"}',
        b'{"query": "{ me {"}',
        b'{"query": "{ ...f } fragment f on Query { ...f }"}',
    ],
    ids=lambda body: body[:60],
)
def test_a_malformed_request_is_invalid(server, body):
    headers = {"Authorization": f"Bearer {server.token('admin')}", "Content-Type": "application/json"}
    assert (
        server.http.post("/graphql", content=body, headers=headers).json()["errors"][0]["extensions"]["code"]
        == "INVALID"
    )


@pytest.mark.parametrize("query", ["{ me {", "{ nothing }", "", "query a { __typename } query b { __typename }"])
def test_a_bad_query_on_a_socket_is_reported_and_the_socket_goes_on(server, query):
    with open_socket(server, server.token("admin")) as ws:
        send(ws, 1, query)
        assert errors_in(json.loads(ws.recv(60)))[0]["extensions"]["code"] == "INVALID"
        send(ws, 1, ME)
        assert json.loads(ws.recv(60))["payload"] == {"data": {"me": {"username": "admin"}}}


@pytest.mark.parametrize("message", ["[]", "{", '{"type": "subscribe", "id": [], "payload": {}}', '{"type": "other"}'])
def test_a_malformed_message_closes_the_socket(server, message):
    with open_socket(server, server.token("admin")) as ws, pytest.raises(ConnectionClosed, match="4400"):
        ws.send(message)
        ws.recv(60)


def test_a_subscription_that_is_slow_to_validate_listens_before_the_next_operation_runs(server):
    id = server.submit("admin", "default")
    server.act("admin", "pause", id)
    until("it has no GPUs", lambda: all(attempt["releasedAt"] for attempt in server.job(id)["attempts"]))
    with open_socket(server, server.token("admin")) as ws:
        send(ws, "slow", f"subscription {{ jobUpdates {{ {'id ' * 400} }} }}")
        send(ws, "next", f"mutation {{ cancelJob(id: {id}) {{ id }} }}")
        answers = (json.loads(ws.recv(20)) for _ in range(3))
        assert ("slow", "next") in [(each["id"], each["type"]) for each in answers]


def test_subscriptions_are_limited_for_each_socket_and_person_and_freed_on_leaving(server):
    def first_answer(ws, subscriptions):
        for id in range(subscriptions):
            send(ws, id, "subscription { notifications { id } }")
        ws.send('{"type": "ping"}')
        return json.loads(ws.recv(60))

    token = server.token("person1")
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(open_socket(server, token)) for _ in range(MAX_PER_PERSON // MAX_OPERATIONS_PER_SOCKET)
        ]
        assert "A socket may have" in errors_in(first_answer(sockets[0], MAX_OPERATIONS_PER_SOCKET + 1))[0]["message"]
        for ws in sockets[1:]:
            assert first_answer(ws, MAX_OPERATIONS_PER_SOCKET) == {"type": "pong"}
        with open_socket(server, token) as extra, open_socket(server, server.token("person2")) as colleague:
            assert errors_in(first_answer(extra, 1))[0]["extensions"]["code"] == "LIMIT"
            assert first_answer(colleague, 1) == {"type": "pong"}

    def is_free():
        with open_socket(server, token) as ws:
            return first_answer(ws, 1) == {"type": "pong"}

    until("the closed sockets' places are free", is_free)


def test_a_subscriber_that_does_not_read_is_dropped_and_holds_nobody_up(server):
    server.ask("admin", 'mutation { startDrain(note: "for the test") { note } }')
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    narrow.connect(("127.0.0.1", server.port))
    with (
        open_socket(
            server, server.token("admin"), sock=narrow, max_queue=1, ping_interval=None, close_timeout=0
        ) as deaf,
        server.subscribe("admin", "subscription { jobUpdates { id } }") as reader,
    ):
        send(deaf, 1, f"subscription {{ jobUpdates {{ launch {{ {aliased(10, 'command')} }} }} }}")
        send(deaf, 2, ME)
        deaf.recv(60)
        for _ in range(30):
            id = server.submit("admin", "default", command=["echo", "x" * 50_000])
            assert reader.until(lambda job, id=id: job["id"] == id)
        until("it is dropped", lambda: "Nothing was read from this socket" in server.log())
    server.cancel_all()


def test_the_request_rate_is_each_persons_own_over_http_and_the_socket():
    with Server(ALLOT_RATE_LIMIT="1") as server:
        server.apply({"users": [{"username": "ada"}]})
        with open_socket(server, server.token("ada")) as ws:
            refusal = until("HTTP is refused", lambda: (reply := server.post("ada", ME)).status_code == 429 and reply)
            assert (refusal.json()["errors"][0]["extensions"]["code"], refusal.headers["retry-after"]) == ("LIMIT", "1")

            def refused_on_the_socket():
                send(ws, 1, ME)
                return errors_in(json.loads(ws.recv(60))) or not ws.recv(60)

            assert until("the socket is refused", refused_on_the_socket)[0]["extensions"]["code"] == "LIMIT"
        assert server.post("admin", ME).status_code == 200
        until("ada may go on", lambda: server.post("ada", ME).status_code == 200)
