import json
import re

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.server import Server
from tests.support.visitor import Visitor, open_socket, sql

PASSWORD = "correct horse battery"
SET_PASSWORD = "mutation($new: String!, $old: String) { setPassword(password: $new, currentPassword: $old) }"
LINK = "mutation($user: String!) { createSignInLink(username: $user) }"
CHANGES = "subscription { changes }"


@pytest.fixture(scope="module")
def server():
    with Server(ALLOT_LOG_FORMAT="json", ALLOT_LOG_LEVEL="debug") as server:
        yield server


@pytest.fixture
def user(server, request):
    name = re.sub(r"\W", "", request.node.name)
    server.apply({"users": [{"username": name}]})
    return name


def by_link(server, user):
    visitor = Visitor(server)
    assert visitor.follow(server.ask("admin", LINK, user=user)).json() == {"username": user}
    return visitor


def with_password(server, user):
    visitor = by_link(server, user)
    assert visitor.post(SET_PASSWORD, new=PASSWORD).json() == {"data": {"setPassword": True}}
    return visitor


def closing_code(ws):
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            ws.recv(60)
    return closed.value.rcvd.code


def test_the_first_start_prints_a_link_that_works_once_and_survives_a_preview(server):
    link = re.search(r"Sign in as admin, once, at (\S+)", server.log())[1]
    visitor = Visitor(server)
    visitor.http.get(link)
    reply = visitor.follow(link)
    assert visitor.name() == "admin"
    assert {"HttpOnly", "SameSite=lax"} <= set(reply.headers["set-cookie"].split("; "))
    assert "Secure" not in reply.headers["set-cookie"]
    again = Visitor(server).follow(link)
    assert (again.status_code, again.json()["errors"][0]["extensions"]["code"]) == (401, "UNAUTHENTICATED")


def test_the_cookie_is_secure_behind_https(server, user):
    reply = Visitor(server, {"X-Forwarded-Proto": "https"}).follow(server.ask("admin", LINK, user=user))
    assert "Secure" in reply.headers["set-cookie"].split("; ")


def test_links_sessions_and_tokens_expire(server, user):
    visitor, link = by_link(server, user), server.ask("admin", LINK, user=user)
    with open_socket(server, token=server.token(user)) as ws:
        sql(server, f"update tokens set expires_at = now() where username = '{user}'")
        assert closing_code(ws) == 4403
    assert visitor.name() is None
    assert Visitor(server).follow(link).status_code == 401
    assert server.post(user, "{ me { username } }").status_code == 401


def test_one_kind_of_secret_does_not_pass_for_another(server, user):
    link, session = server.ask("admin", LINK, user=user), by_link(server, user).http.cookies["allot_session"]
    for secret in link.partition("=")[2], session:
        assert Visitor(server, {"Authorization": f"Bearer {secret}"}).name() is None
    assert Visitor(server, {"Cookie": f"allot_session={server.token(user)}"}).name() is None
    assert Visitor(server).follow(f"#link={server.token(user)}").status_code == 401


def test_login_link_works_beside_the_running_server(server, user):
    visitor = Visitor(server)
    link = server.cli("login-link", user, "--data-dir", server.data_dir).stdout.strip()
    assert link.startswith(f"{server.url}/sign-in#link=")
    visitor.follow(link)
    assert visitor.name() == user
    unknown = server.cli("login-link", "nobody", "--data-dir", server.data_dir, check=False)
    assert (unknown.returncode, unknown.stderr) == (1, "allot: There is no user 'nobody'.\n")


def test_signing_out_ends_the_session_and_its_sockets(server, user):
    visitor = by_link(server, user)
    cookie = {"Cookie": f"allot_session={visitor.http.cookies['allot_session']}"}
    with open_socket(server, headers=cookie | {"Origin": server.url}) as ws:
        assert visitor.http.post("/auth/sign-out").status_code == 204
        assert closing_code(ws) == 4403
    assert Visitor(server, cookie).name() is None


def test_a_password_signs_in_and_is_kept_as_argon2(server, user):
    with_password(server, user)
    visitor = Visitor(server)
    wrong, unknown = visitor.sign_in(user, "wrong password"), visitor.sign_in("no\x00body", PASSWORD)
    assert (wrong.status_code, wrong.text) == (401, unknown.text)
    assert visitor.sign_in(user, PASSWORD).status_code == 200
    assert visitor.name() == user
    assert Visitor(server).sign_in(f"{user.upper()} ", PASSWORD).is_success
    assert sql(server, f"select hash from passwords where username = '{user}'").startswith("$argon2id$")


def test_changing_a_password_takes_the_old_one_or_a_link_and_ends_other_sessions(server, user):
    vouched, other = with_password(server, user), Visitor(server)
    other.sign_in(user, PASSWORD)
    assert other.post(SET_PASSWORD, new="x" * 10).json()["errors"][0]["extensions"]["field"] == "currentPassword"
    assert server.error(user, SET_PASSWORD, new="x" * 10, old="not the old one")["field"] == "currentPassword"
    assert server.error(user, SET_PASSWORD, new="short", old=PASSWORD)["field"] == "password"
    assert vouched.post(SET_PASSWORD, new="x" * 10).json() == {"data": {"setPassword": True}}
    assert (vouched.name(), other.name()) == (user, None)
    assert server.ask(user, SET_PASSWORD, new="y" * 10, old="x" * 10)


def test_guessing_is_slowed(server, user):
    with_password(server, user)
    statuses = [Visitor(server).sign_in(user, f"guess number {n}").status_code for n in range(12)]
    assert (statuses[:10], statuses[-1]) == ([401] * 10, 429)
    refusal = Visitor(server).sign_in(user, PASSWORD)
    assert (refusal.status_code, refusal.json()["errors"][0]["extensions"]["code"]) == (429, "LIMIT")
    assert 0 < int(refusal.headers["retry-after"]) <= 60


def test_people_list_and_revoke_their_tokens_and_open_subscriptions_end(server, user):
    made = server.ask(user, 'mutation { createToken(name: "laptop", days: 1) { id secret } }')
    revoke = "mutation($id: ID!) { revokeToken(id: $id) { revokedAt } }"
    by_link(server, user)
    with open_socket(server, token=made["secret"]) as ws:
        ws.send(json.dumps({"id": "1", "type": "subscribe", "payload": {"query": CHANGES}}))
        ws.recv(60)
        assert server.ask(user, revoke, id=made["id"])["revokedAt"]
        while (message := json.loads(ws.recv(60)))["type"] != "error":
            pass
        assert (message["payload"][0]["extensions"]["code"], closing_code(ws)) == ("UNAUTHENTICATED", 4403)
    assert Visitor(server, {"Authorization": f"Bearer {made['secret']}"}).name() is None
    listed = server.ask(user, "{ tokens { nodes { name revokedAt } } }")["nodes"]
    assert [(token["name"], bool(token["revokedAt"])) for token in listed] == [("laptop", True), ("test", False)]
    assert server.error(user, revoke, id="1")["status"] == 403


def test_disabling_ends_everything_at_once_and_enabling_brings_back_no_session(server, user):
    visitor, link = with_password(server, user), server.ask("admin", LINK, user=user)
    with open_socket(server, token=server.token(user)) as ws:
        server.apply({"users": [{"username": user, "enabled": False}]})
        assert closing_code(ws) == 4403
    assert server.post(user, "{ me { username } }").status_code == 401
    assert "disabled" in Visitor(server).sign_in(user, PASSWORD).text
    server.apply({"users": [{"username": user, "enabled": True}]})
    assert (visitor.name(), Visitor(server).follow(link).status_code) == (None, 401)
    assert server.ask(user, "{ me { username } }") == {"username": user}


@pytest.mark.parametrize("origin", ["https://elsewhere.test", "null", "http://127.0.0.1:1"])
def test_other_origins_are_refused(server, user, origin):
    visitor = by_link(server, user)
    visitor.http.headers["Origin"] = origin
    refusal = visitor.post('mutation { createToken(name: "theirs") { secret } }')
    assert (refusal.status_code, refusal.json()["errors"][0]["extensions"]["code"]) == (403, "FORBIDDEN")
    assert visitor.http.post("/auth/sign-out").status_code == 403
    with pytest.raises(InvalidStatus, match="403"), open_socket(server, server.token(user), {"Origin": origin}):
        pass
    visitor.http.headers["Origin"] = server.url
    assert visitor.name() == user


def test_a_form_or_a_get_cannot_run_an_operation(server, user):
    http, query = by_link(server, user).http, {"query": 'mutation { createToken(name: "theirs") { secret } }'}
    assert http.post("/graphql", content=json.dumps(query), headers={"Content-Type": "text/plain"}).status_code == 400
    assert http.get("/graphql", params=query).status_code == 400


def test_pages_may_load_nothing_from_outside(server):
    policy = dict(rule.split(" ", 1) for rule in server.http.get("/").headers["content-security-policy"].split("; "))
    assert (policy["default-src"], policy["script-src"], policy["frame-ancestors"]) == ("'none'", "'self'", "'none'")
    assert set(" ".join(policy.values()).split()) == {"'none'", "'self'", "'unsafe-inline'", "data:"}


def test_allot_login_saves_a_token_for_its_own_server_only(server, user, tmp_path):
    def allot(*words, input=None, **env):
        return server.run(*words, input=input, XDG_CONFIG_HOME=str(tmp_path), **env)

    assert "unknown, expired or revoked" in allot("login", server.url, input="wrong\n").stderr
    assert not list(tmp_path.iterdir())
    assert allot("login", server.url, input=server.token(user)).stdout == f"Signed in to {server.url} as {user}.\n"
    assert (tmp_path / "allotment/login.json").stat().st_mode & 0o777 == 0o600
    assert allot("queue", "--json").returncode == 0
    assert "allot login" in allot("queue", ALLOT_URL=server.url.replace("127.0.0.1", "localhost")).stderr


def test_no_secret_reaches_the_log_the_audit_log_or_a_table(server, user):
    visitor = with_password(server, user)
    Visitor(server).sign_in(PASSWORD, PASSWORD)
    httpx.get(f"{server.url}/graphql?token={server.token(user)}")
    tables = ("audit_log", "tokens", "passwords")
    kept = server.log() + "".join(sql(server, f"select string_agg(t::text, '') from {table} t") for table in tables)
    for secret in PASSWORD, server.token(user), server.token("admin"), visitor.http.cookies["allot_session"]:
        assert secret not in kept
    events = [json.loads(line) for line in server.log().splitlines() if not line.startswith("Sign in as")]
    assert {"event": "%s signed in by %s", "values": [user, "link"], "level": "info"}.items() <= next(
        event for event in events if user in event["message"]
    ).items()
