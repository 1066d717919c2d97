"""Getting into the console and out of it, and one's own account."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_accessible, sign_in_link
from tests.support.identity_provider import KEYCLOAK_PATH, identity_provider
from tests.support.pages import button, field
from tests.support.server import Server


@pytest.fixture(scope="module")
def server():
    with identity_provider() as provider:
        settings = {
            "ALLOT_OIDC_ISSUER": provider.origin + KEYCLOAK_PATH,
            "ALLOT_OIDC_CLIENT_ID": provider.client_id,
            "ALLOT_OIDC_CLIENT_SECRET": provider.client_secret,
            "ALLOT_OIDC_LABEL": "Keycloak",
        }
        with Server(**settings) as server:
            accounts = {"cy": {"preferred_username": "cy"}, "impostor": {"preferred_username": "ana"}}
            provider.set(accounts=accounts, redirectUris=[f"{server.url}/auth/sso/callback"])
            server.apply({"users": [{"username": name} for name in ("ana", "ben", "dee")]})
            yield server


def test_a_link_signs_in_once(server, browsers):
    link = sign_in_link(server, "ana")
    page = browsers.open(server, None, link)
    expect(button(page, "Account: ana")).to_be_visible()
    assert page.url == f"{server.url}/"

    browsers.allow_error("401")
    page.goto(link)
    expect(button(page, "Account: ana")).to_be_visible()
    second = browsers.open(server, None, link, locale="zh-CN")
    expect(second.get_by_role("alert")).to_contain_text("该登录链接已被使用或已过期")
    assert_accessible(second)


def test_a_password_is_set_and_then_signs_in_but_never_to_another_site(server, browsers):
    page = browsers.open(server, "ben", "/account")
    for label in "New password", "The same again":
        field(page, label).fill("short")
    button(page, "Set the password").click()
    expect(field(page, "New password")).to_have_attribute("aria-invalid", "true")
    for label in "New password", "The same again":
        field(page, label).fill("long enough now")
    button(page, "Set the password").click()
    expect(page.get_by_text("Your password has been set.")).to_be_visible()

    browsers.allow_error("401")
    button(page, "Account: ben").click()
    page.get_by_role("menuitem", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    page.goto("/sign-in?next=//127.0.0.1:1/elsewhere")
    field(page, "Username").fill("ben")
    field(page, "Password").fill("not the password")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("That name and password do not match.")
    field(page, "Password").fill("long enough now")
    button(page, "Sign in").click()
    expect(page).to_have_url(f"{server.url}/")


@pytest.mark.parametrize(
    ("account", "outcome"), [("cy", "No job matches"), ("impostor", "Another account already has your name.")]
)
def test_single_sign_on_returns_to_the_page_asked_for_or_says_why_not(server, browsers, account, outcome):
    page = browsers.open(server, None, "/queue?search=nothing")
    page.get_by_role("link", name="Continue with Keycloak").click()
    browsers.allow_error("404")  # The provider has no icon.
    field(page, "Account").fill(account)
    button(page, "Continue").click()
    expect(page.get_by_text(outcome)).to_be_visible()


def test_a_token_works_until_revoked_and_a_disabled_person_is_put_out(server, browsers):
    page = browsers.open(server, "dee", "/account")
    button(page, "New token").click()
    field(page, "Name").fill("laptop")
    button(page, "Create the token").click()
    server.tokens["dee"] = page.get_by_text(re.compile("^allot_")).inner_text()
    assert server.ask("dee", "{ me { username } }") == {"username": "dee"}
    button(page, "Done").click()
    button(page, "Revoke").click()
    button(page, "Revoke the token").click()
    expect(page.get_by_text("Revoked")).to_be_visible()
    assert server.error("dee", "{ me { username } }")["status"] == 401

    browsers.allow_error("401")
    server.apply({"users": [{"username": "dee", "enabled": False}]})
    expect(page).to_have_url(re.compile(r"/sign-in\?next=%2Faccount$"))


def test_an_empty_installation_shows_its_next_step_and_banners_follow_the_cluster(server, browsers):
    page = browsers.open(server, "admin")
    step = page.locator("[aria-current=step]")
    expect(step).to_contain_text("Register your GPUs")
    expect(page.get_by_text("Nothing is enforced.")).to_be_visible()
    assert_accessible(page)

    server.apply({"series": [{"id": "test", "nodes": 1, "gpus_per_node": 2}]})
    expect(step).to_contain_text("Run a first job")
    server.reach(server.submit("admin", "default", command=["touch", "model"]), "SUCCEEDED")
    expect(step).to_contain_text("Make teams and projects")

    server.ask("admin", 'mutation { startDrain(series: "test", note: "New drivers") { note } }')
    expect(page.get_by_text("Series test is drained. New drivers")).to_be_visible()
    server.apply("settings: {enforce: true, preemption: true}\nteams: [{key: big, quota: {max_concurrent_gpus: 9}}]")
    expect(page.get_by_text("Guarantees add up to 9 GPUs, but the cluster has 2.")).to_be_visible()
    expect(page.get_by_text("Nothing is enforced.")).to_be_hidden()
    expect(step).to_have_count(0)

    page.goto("/account?tab=storage")
    (model,) = server.data_dir.glob("runs/**/model")
    field(page, "Select all on this page").check()
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.get_by_text("Nothing to clean")).to_be_visible()
    assert not model.exists()
