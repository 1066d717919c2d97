"""What an auditor is offered, and disabling an account."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_accessible, await_loaded
from tests.support.console_cluster import two_teams
from tests.support.pages import button, choose, field, row, send_dialog, visit


@pytest.fixture
def server():
    with two_teams() as server:
        server.apply("teams: [{key: vision, members: {ana: owner}, monthly_budget: '100'}]")
        yield server


def test_an_auditor_sees_the_money_and_is_offered_no_change(server, browsers):
    running, waiting = (server.submit("ana", "detector", 8, waitForQuota=True) for _ in range(2))
    server.reach(running, "RUNNING")
    server.apply("users: [{username: ana, role: auditor}]")
    page = browsers.open(server, "ana")
    pages = ["Overview", "Queue", "Calendar", "Teams", "Usage", "Billing", "Approvals", "Prices", "Audit log"]
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Allotment", *pages])
    titles = {
        "/": "Overview",
        "/queue": "Queue",
        "/calendar": "Calendar",
        "/teams/vision": "Vision",
        "/billing": "Billing",
    }
    for path, title in (
        titles | {"/approvals": "Approvals", "/account": "Account", "/admin/audit": "Audit log"}
    ).items():
        visit(page, path, title)
        assert_accessible(page)
        offers = page.get_by_role("main").locator("a, button").all_inner_texts()
        assert not [each for each in offers if each.startswith(("Submit", "Ask", "Add", "Edit", "Cancel", "Book"))], (
            path
        )

    page.goto(f"/jobs/{waiting}")
    expect(page.get_by_text("The submitter is now an auditor")).to_be_visible()
    expect(page.get_by_text("An auditor sees no job's command or logs.")).to_be_visible()
    await_loaded(page)
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    for path in "/submit", "/admin/users":
        page.goto(path)
        expect(page.get_by_text("This page is not for auditors")).to_be_visible()


def test_disabling_shows_jobs_and_ownerless_teams_and_offers_to_cancel(server, browsers):
    ids = [server.submit("ana", "detector", 8, waitForQuota=True) for _ in range(6)]
    kept = server.submit("ben", "asr", 4, beginAt="2200-01-01T00:00:00Z")
    page = browsers.open(server, "admin", "/admin/users")
    choose(page, "ana", "Disable")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("A team is left with no owner.")
    expect(dialog).to_contain_text("6 unfinished jobs, 1 running")
    ids.append(server.submit("ana", "detector", 8, waitForQuota=True))
    expect(dialog).to_contain_text("7 unfinished jobs")
    field(dialog, "Cancel all their jobs").check()
    assert_accessible(page)
    send_dialog(page, "Disable and cancel jobs")
    expect(page.get_by_text("Cancelled 7 jobs.")).to_be_visible()
    assert {server.job(id)["state"] for id in ids} == {"CANCELLED"}

    choose(page, "ben", "Disable")
    expect(dialog).to_contain_text("1 unfinished job")
    send_dialog(page, "Disable")
    expect(row(page, "ben")).to_contain_text("Disabled")
    assert server.job(kept)["state"] == "QUEUED"
    choose(page, "ben", "Cancel their jobs")
    button(dialog, "Cancel their jobs").click()
    server.reach(kept, "CANCELLED")
