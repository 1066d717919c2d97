"""The overview answers each role's first question, and follows the cluster as it changes."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.books import DEPARTMENT, HEADER
from tests.support.browser import PHONE, assert_accessible
from tests.support.pages import button, send_dialog
from tests.support.server import Server


@pytest.fixture
def server():
    with Server(ALLOT_WATCHDOG="off") as server:
        server.apply(DEPARTMENT)
        yield server


def answer(page, question):
    return page.get_by_role("region", name=question)


def test_a_researcher_learns_what_failed_is_paused_or_will_never_start(server, browsers):
    running = server.submit("bo", "asr", name="steady")
    page = browsers.open(server, "bo", viewport=PHONE, color_scheme="dark")
    lines = answer(page, "Are my jobs all right?").get_by_role("paragraph")
    expect(lines).to_have_text(["Yes. You have 1 running and 0 waiting."])

    server.submit("ada", "detector", command=["false"], name="not his")
    failed = server.submit("bo", "asr", command=["false"], name="broken")
    server.act("bo", "pause", running)
    server.apply("teams: [{key: speech, quota: {max_concurrent_gpus: 2}}]")
    server.submit("bo", "asr", 4, name="wide")
    expect(lines).to_have_text(
        [
            "broken failed in the last 24 hours.",
            "wide will not start by itself: GPU limit.",
            "steady is paused until you resume it.",
            "You have 0 running and 1 waiting.",
        ]
    )
    assert_accessible(page)
    lines.first.get_by_role("link").press("Enter")
    expect(page).to_have_url(f"/jobs/{failed}")


def test_an_owner_learns_what_runs_out_and_the_most_pressing_question_comes_first(server, browsers):
    server.apply('teams: [{key: vision, monthly_budget: "100000", quota: {max_concurrent_gpus: 4}}]')
    server.submit("olga", "detector", 2)
    page = browsers.open(server, "olga")
    means = answer(page, "Are we within our means?")
    expect(means).to_contain_text(re.compile(r"Yes\..* of \$100,000\.00 spent\. vision uses 2 GPUs, with a limit of 4"))

    today = datetime.now(UTC).date()
    dates = f"from: {today - timedelta(days=1)}, to: {today + timedelta(days=30)}"
    server.apply(f"""grants: [{{name: ours, project: detector, amount: "50", {dates}}},
                              {{name: theirs, project: asr, amount: "0", {dates}}}]""")
    expect(means.get_by_role("paragraph").first).to_contain_text("The grant ours runs out on")
    expect(means).not_to_contain_text(re.compile("Yes|theirs"))
    questions = page.get_by_role("heading", name=re.compile(r"\?$"))
    expect(questions).to_have_text(["Are we within our means?", "Are my jobs all right?"])
    server.submit("olga", "detector", command=["false"])
    expect(questions).to_have_text(["Are my jobs all right?", "Are we within our means?"])


def test_a_researcher_learns_of_a_spent_grant_and_is_not_alarmed_by_jobs_that_wait_for_quota(server, browsers):
    today = datetime.now(UTC).date()
    dates = f"from: {today}, to: {today + timedelta(days=30)}"
    server.apply(f'grants: [{{name: theirs, project: asr, amount: "0", {dates}}}]')
    server.apply("users: [{username: bo, quota: {max_concurrent_gpus: 8, max_concurrent_jobs: 2}}]")
    server.submit("bo", "asr", name="scan", array="0-4", waitForQuota=True)
    page = browsers.open(server, "bo")
    expect(answer(page, "Are my jobs all right?")).to_contain_text("5 jobs wait because a budget or grant is spent")
    quota = page.get_by_role("region", name="My quota")
    expect(quota).to_contain_text("Unfinished jobs5Up to 2 run at once, and the rest wait.")
    expect(quota.get_by_role("meter", name="Unfinished jobs")).to_have_count(0)


def test_finance_learns_what_stands_before_the_close_and_an_admin_is_led_to_it(server, browsers):
    last = datetime.now(UTC).date().replace(day=1) - timedelta(days=10)
    rows = f"a,ada,detector,test,8,2025-11-02,3600\nb,bo,asr,old,1,{last},10800"
    server.import_jobs(HEADER + rows)
    server.apply("users: [{username: vera, role: auditor}]")
    close = answer(browsers.open(server, "vera"), "Can last month be closed?")
    expect(close).to_contain_text(re.compile("still open: November 2025.*3 GPU-hours of old have no price"))

    page = browsers.open(server, "admin")
    needs = answer(page, "What needs me?")
    expect(needs).to_contain_text("old has no price")
    server.apply('rates: [{series: old, price: "2"}]')
    for month, then in ("November 2025", "is ready for an admin to close"), (f"{last:%B %Y}", "statement 2, at $6.00"):
        needs.get_by_role("link", name=re.compile(f"^{month}")).click()
        button(page, "Close the month").click()
        send_dialog(page, "Close it for good")
        expect(close).to_contain_text(then)
        page.go_back()
    expect(needs.get_by_role("paragraph")).to_have_text([re.compile("[Nn]othing needs you now")])
