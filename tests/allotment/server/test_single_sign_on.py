"""A server, a real provider at Keycloak's paths, and for the whole journey a browser."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import browsers, chromium  # noqa: F401
from tests.support.identity_provider import KEYCLOAK_PATH, identity_provider
from tests.support.pages import button, field
from tests.support.server import Server
from tests.support.visitor import Visitor

ORGANISATION = """
settings: {default_quota: {max_concurrent_gpus: 2}}
teams: [{key: vision}, {key: speech}, {key: robots, sso_groups: [6f9619ff]}]
users: [{username: local}, {username: Expected, sso: true, role: admin}]
"""
PERSON = "query($name: String!) { user(username: $name) { %s } }"


@pytest.fixture(scope="module")
def provider():
    with identity_provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def server(provider):
    with Server(
        ALLOT_OIDC_ISSUER=provider.origin + KEYCLOAK_PATH,
        ALLOT_OIDC_CLIENT_ID=provider.client_id,
        ALLOT_OIDC_CLIENT_SECRET=provider.client_secret,
        ALLOT_OIDC_LABEL="Keycloak",
        ALLOT_OIDC_GROUP_CLAIM="groups",
        ALLOT_OIDC_GROUP_PREFIX="/teams/",
        ALLOT_OIDC_UNIX_USER_CLAIM="uid_number",
    ) as server:
        server.apply(ORGANISATION)
        yield server
        assert provider.client_secret not in server.log()


@pytest.fixture(autouse=True)
def _a_working_provider(provider, server):
    provider.reset(redirectUris=[f"{server.url}/auth/sso/callback"])


@pytest.fixture
def sign_in(provider, server):
    """Returns the visitor, and where they were sent in the end."""

    def sign_in(subject, name, next="/", **claims):
        provider.set(accounts={subject: {"preferred_username": name, **claims}})
        visitor = Visitor(server)
        there = visitor.http.get("/auth/sso", params={"next": next}).headers["location"]
        return visitor, visitor.http.get(provider.log_in(there, subject)).headers["location"]

    return sign_in


def teams_of(server, name):
    found = server.ask("admin", PERSON % "memberships { role team { key } }", name=name)["memberships"]
    return {place["team"]["key"]: place["role"] for place in found}


def last_audit_entry(server):
    return server.ask("admin", "{ auditLog(first: 1) { nodes { action before after } } }")["nodes"][0]


def test_a_first_sign_in_opens_an_account_that_a_new_name_does_not_change(server, sign_in):
    visitor, landing = sign_in("id-bo", "bo", next="/jobs?state=QUEUED&q=a%20b")
    assert (visitor.name(), landing) == ("bo", "/jobs?state=QUEUED&q=a%20b")
    account = server.ask("admin", PERSON % "role quota { maxConcurrentGpus }", name="bo")
    assert account == {"role": "OPERATOR", "quota": {"maxConcurrentGpus": 2}}
    assert sign_in("id-bo", "admin")[0].name() == "bo"


@pytest.mark.parametrize(
    "next", ["https://elsewhere.test", "//elsewhere.test", "/\\elsewhere.test", "/\t/elsewhere.test"]
)
def test_it_redirects_only_within_the_site(sign_in, next):
    assert sign_in("id-bo", "bo", next=next)[1] == "/"


@pytest.mark.parametrize(
    ("name", "error"),
    [("admin", "SSO_NAME_TAKEN"), ("LOCAL", "SSO_NAME_TAKEN"), ("a\x00b", "SSO_BAD_NAME"), (None, "SSO_BAD_NAME")],
)
def test_an_identity_never_takes_an_account_by_name(server, sign_in, name, error):
    before = last_audit_entry(server)
    visitor, landing = sign_in("id-newcomer", name, groups=["/teams/vision"])
    assert (visitor.name(), landing, last_audit_entry(server)) == (None, f"/sign-in?error={error}", before)


def test_an_account_made_in_advance_goes_to_one_identity_until_it_is_unlinked(server, sign_in):
    first = sign_in("id-first", "expected")[0]
    assert first.post("{ me { username role } }").json()["data"]["me"] == {"username": "Expected", "role": "ADMIN"}
    assert sign_in("id-second", "expected")[1] == "/sign-in?error=SSO_NAME_TAKEN"
    assert server.ask("admin", 'mutation { unlinkIdentity(username: "Expected") }')
    assert (first.name(), sign_in("id-second", "expected")[0].name()) == (None, "Expected")


def test_a_claim_sets_the_unix_account_unless_it_is_roots_or_anothers(server, sign_in):
    sign_in("id-fay", "fay", uid_number=54321)
    for name, claim, kept in ("fay", 0, "54321"), ("gil", 54321, None):
        assert sign_in(f"id-{name}", name, uid_number=claim)[0].name() == name
        assert last_audit_entry(server)["action"] == "user.unix_user_refused"
        assert server.ask("admin", PERSON % "unixUser", name=name) == {"unixUser": kept}


def test_groups_replace_teams_and_kept_places_keep_their_role(server, sign_in):
    sign_in("id-cy", "cy", groups=["/teams/Vision", "/teams/unknown", "/speech", "6F9619FF"])
    assert teams_of(server, "cy") == {"vision": "MEMBER", "robots": "MEMBER"}
    server.ask("admin", 'mutation { setMember(team: "vision", username: "cy", role: OWNER) { key } }')
    sign_in("id-cy", "cy", groups="/teams/vision")
    assert teams_of(server, "cy") == {"vision": "OWNER"}
    teams = {"before": {"teams": ["robots", "vision"]}, "after": {"teams": ["vision"]}}
    assert last_audit_entry(server) == {"action": "membership.synced", **teams}


def test_a_list_of_groups_that_was_too_long_leaves_teams_alone_and_no_list_empties_them(server, provider, sign_in):
    sign_in("id-di", "di", groups=["/teams/speech"])
    provider.set(tamper={"claims": {"_claim_names": {"groups": "src1"}}})
    assert sign_in("id-di", "di")[0].name() == "di"
    assert (teams_of(server, "di"), last_audit_entry(server)["action"]) == (
        {"speech": "MEMBER"},
        "membership.sync_skipped",
    )
    provider.set(tamper=None)
    sign_in("id-di", "di")
    assert teams_of(server, "di") == {}


def test_a_disabled_account_stays_out(server, sign_in):
    sign_in("id-ed", "ed")
    server.apply({"users": [{"username": "ed", "enabled": False}]})
    assert (sign_in("id-ed", "ed", groups="/teams/vision")[1], teams_of(server, "ed")) == (
        "/sign-in?error=ACCOUNT_DISABLED",
        {},
    )


def test_the_answer_counts_only_in_the_browser_that_asked_and_only_once(server, provider):
    provider.set(accounts={"id-bo": {"preferred_username": "bo"}})
    asker = Visitor(server)
    back = provider.log_in(asker.http.get("/auth/sso").headers["location"], "id-bo")
    cookies = httpx.Cookies(asker.http.cookies)
    assert Visitor(server).http.get(back).headers["location"] == "/sign-in?error=SSO_EXPIRED"
    assert asker.http.get(back).headers["location"] == "/"
    replayer = Visitor(server)
    replayer.http.cookies = cookies
    assert (replayer.http.get(back).headers["location"], replayer.name()) == ("/sign-in?error=SSO_REFUSED", None)


def test_a_person_arrives_in_their_teams_and_leaves_one_with_its_group(server, provider, browsers):  # noqa: F811
    def sign_in_with(*groups):
        provider.set(accounts={"id-ada": {"preferred_username": "ada", "groups": groups}})
        page = browsers.open(server, None, "/notifications")
        page.get_by_role("link", name="Continue with Keycloak").click()
        field(page, "Account").fill("id-ada")
        button(page, "Continue").click()
        expect(button(page, "Account: ada")).to_be_visible()
        expect(page).to_have_url(f"{server.url}/notifications")
        me = page.request.post("/graphql", data={"query": "{ me { memberships { team { key } } } }"}).json()["data"][
            "me"
        ]
        return {place["team"]["key"] for place in me["memberships"]}

    browsers.allow_error("404")  # The provider has no icon.
    assert sign_in_with("/teams/vision", "/teams/speech", "/finance") == {"vision", "speech"}
    assert sign_in_with("/teams/vision", "/finance") == {"vision"}


def test_a_provider_that_is_down_gives_a_clear_page_while_passwords_and_tokens_work(server, provider, browsers):  # noqa: F811
    server.ask("local", 'mutation { setPassword(password: "correct horse battery") }')
    provider.set(down=True)
    page = browsers.open(server, None, "/sign-in")
    page.get_by_role("link", name="Continue with Keycloak").click()
    expect(page.get_by_role("alert")).to_contain_text("The sign-in provider is not answering")
    field(page, "Username").fill("local")
    field(page, "Password").fill("correct horse battery")
    button(page, "Sign in").click()
    expect(button(page, "Account: local")).to_be_visible()
    assert server.ask("local", "{ me { username } }") == {"username": "local"}


def test_new_accounts_can_be_auditors(provider):
    with Server(
        ALLOT_OIDC_ISSUER=provider.origin + KEYCLOAK_PATH,
        ALLOT_OIDC_CLIENT_ID=provider.client_id,
        ALLOT_OIDC_CLIENT_SECRET=provider.client_secret,
        ALLOT_OIDC_DEFAULT_ROLE="auditor",
    ) as server:
        provider.reset(redirectUris=[f"{server.url}/auth/sso/callback"])
        provider.set(accounts={"id-fin": {"preferred_username": "fin"}})
        visitor = Visitor(server)
        visitor.http.get(provider.log_in(visitor.http.get("/auth/sso").headers["location"], "id-fin"))
        assert visitor.name() == "fin"
        assert server.ask("admin", PERSON % "role audits", name="fin") == {"role": "AUDITOR", "audits": True}
