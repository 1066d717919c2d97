"""Budgets, approvals, bills and what-ifs in the browser, and how the pages of teams and admins open."""

import io
import re
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.pages import button, field, row, send_dialog, visit
from tests.support.server import Server

CLUSTER = """
settings: {enforce: true}
series: [{id: test, nodes: 1, gpus_per_node: 8}, {id: old, nodes: 1, gpus_per_node: 1}]
rates: [{series: test, price: "2.50"}]
teams:
  - {key: lab, display_name: Lab, cost_centre: CC-1}
  - key: vision
    display_name: Vision
    parent: lab
    quota: {max_concurrent_gpus: 4}
    monthly_budget: "0"
    members: {ana: member, olu: owner}
    projects: [detector]
  - {key: speech, display_name: Speech, quota: {max_concurrent_gpus: 4}, members: {ben: member}, projects: [asr]}
users: [{username: ana, quota: {max_concurrent_gpus: 8}}, {username: ben, quota: {max_concurrent_gpus: 8}}]
"""
# Speech's limit makes the second job wait two hours for the first. Half of the third ran in February.
HISTORY = """id,user,project,series,gpus,submitted_at,duration_seconds
a,ben,asr,test,4,2020-03-02T00:00:00,7200
b,ben,asr,test,4,2020-03-02T00:00:00,7200
c,ana,detector,test,1,2020-02-29T23:00:00,7200
d,ana,detector,old,1,2020-03-05T00:00:00,10800
"""


@pytest.fixture(scope="module")
def server():
    with Server(ALLOT_WATCHDOG="off") as server:
        server.apply(CLUSTER)
        server.import_jobs(HISTORY)
        yield server


def test_a_member_over_budget_asks_an_owner_approves_and_the_job_starts_with_no_reload(server, browsers):
    job = server.submit("ana", "detector", 2, ["sh", "-c", "echo training; sleep 600"], name="urgent", timeLimit="3h")
    owner = browsers.open(server, "olu", "/approvals")
    expect(owner.get_by_text("Nothing to decide")).to_be_visible()
    member = browsers.open(server, "ana", f"/jobs/{job}")
    expect(member.get_by_role("region", name="Why it waits")).to_contain_text("Monthly budget")
    member.evaluate("window.sameDocument = true")
    button(member, "Ask for an exception").click()
    field(member, "Reason").fill("The paper is due <b>tonight</b>")
    send_dialog(member, "Send the request")

    request = owner.get_by_role("article", name="ana asks for an exception")
    for fact in "due <b>tonight</b>", "urgent", "Monthly budget", "$5.00 / h", "up to $15.00":
        expect(request).to_contain_text(fact)
    assert_accessible(owner)
    button(request, "Approve").click()

    expect(member.get_by_role("log")).to_contain_text("training")
    expect(member.get_by_role("region", name="Why it waits")).to_have_count(0)
    assert member.evaluate("window.sameDocument")
    expect(owner.get_by_text("Nothing to decide")).to_be_visible()
    server.cancel_all()


def test_an_owner_asks_for_a_budget_and_is_offered_only_what_an_owner_may_do(server, browsers):
    page = browsers.open(server, "olu", "/teams/vision")
    expect(page.get_by_text("The budget is spent.")).to_be_visible()
    expect(button(page, "Add member")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("^Edit"))).to_have_count(0)
    button(page, "Ask for a budget change").click()
    field(page, "Monthly budget").fill("5,000.00")
    field(page, "Reason").fill("A new model")
    send_dialog(page, "Send request")

    visit(page, "/teams", "Teams")
    expect(row(page, "Vision")).to_contain_text(re.compile(r"\$\d+\.\d\d of \$0\.00"))
    expect(row(page, "Speech")).not_to_contain_text("$")
    visit(page, "/teams/speech", "Speech")
    expect(row(page, "ben")).to_be_visible()
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    expect(page.get_by_role("main")).not_to_contain_text("$")

    visit(page, "/approvals?show=mine", "Approvals")
    expect(page.get_by_role("article")).to_contain_text(re.compile(r"\$0\.00.*\$5,000\.00.*Waiting for admin"))
    expect(page.get_by_role("article").get_by_role("button")).to_have_text(["Withdraw"])
    button(page, "Withdraw").click()
    expect(page.get_by_role("article")).to_contain_text("Withdrawn")


def test_an_admin_reads_the_bill_down_to_a_job_and_downloads_it(server, browsers):
    page = browsers.open(server, "admin", "/billing")
    field(page, "Month").select_option(label="March 2020")
    expect(row(page, "Total")).to_contain_text("$45.00")
    expect(row(page, "Lab")).to_contain_text(re.compile(r"CC-1.*\$5\.00"))
    expect(page.get_by_text("old (3 GPU-hours)")).to_be_visible()

    with page.expect_download() as download:
        button(page, "Export to Excel").click()
    assert download.value.suggested_filename == "bill-2020-03-by-team.xlsx"
    sheet = openpyxl.load_workbook(io.BytesIO(Path(download.value.path()).read_bytes())).worksheets[0]
    lines = {cells[0]: cells for cells in sheet.values}
    assert 40 in lines["speech"]
    assert 45 in lines["Total"]

    button(page, "Vision").click()
    expect(row(page.get_by_role("dialog"), "1 × test")).to_contain_text("$5.00$2.50 carried in")
    expect(row(page.get_by_role("dialog"), "1 × old")).to_contain_text("No price")
    button(page, "Break down by user").click()
    expect(page.get_by_role("table", name="By user").get_by_role("button")).to_have_text(["ana"])


def test_a_what_if_shows_the_wait_that_borrowing_would_have_saved_and_who_pays_for_a_price(server, browsers):
    page = browsers.open(server, "admin", "/admin/what-if")
    button(page, "Add a change").click()
    second = page.get_by_role("group", name="Change 2")
    field(second, "Change").select_option("price")
    field(second, "Value").fill("3.00")
    field(page, "First day").fill("2020-03-02")
    field(page, "Last day").fill("2020-03-02")
    button(page, "Replay").click()

    together = page.get_by_role("table", name="Side by side")
    expect(row(together, "Mean wait").get_by_role("cell")).to_have_text(["Mean wait", "1h", "0s", "−1h"])
    expect(row(together, "Cost").get_by_role("cell")).to_have_text(["Cost", "$40.00", "$48.00", "+$8.00"])
    expect(
        page.get_by_text("1 team gains and loses: Speech (shorter mean wait, shorter p99 wait, higher cost)")
    ).to_be_visible()
    assert_accessible(page)
    assert server.ask("admin", "{ settings { preemption } }") == {"preemption": False}


def test_history_is_imported_only_after_it_has_been_shown(server, browsers):
    page = browsers.open(server, "admin", "/admin/files?show=history")
    more = (HISTORY + "e,zoe,legacy,test,2,2019-06-01T00:00:00,3600\n").encode()
    page.locator("[type=file]").set_input_files({"name": "jobs.csv", "mimeType": "text/csv", "buffer": more})
    button(page, "Show what would change").click()
    report = page.get_by_role("region", name="1 job would be imported")
    expect(report).to_contain_text(re.compile(r"June 2019\+\$5\.00.*Already in the ledger4.*zoe.*legacy"))
    assert server.ask("admin", '{ bill(period: "2019-06") { total } }') == {"total": "0"}
    button(page, "Import").click()
    page.get_by_role("link", name="See the bill").click()
    expect(row(page, "No team")).to_contain_text("$5.00")


def test_a_pinned_setting_is_shown_as_pinned(server, browsers):
    page = browsers.open(server, "admin", "/admin/settings")
    expect(page.get_by_text("Pinned by ALLOT_WATCHDOG")).to_be_visible()
    expect(field(page, "Watchdog")).to_be_disabled()
    expect(field(page, "Watchdog")).to_have_value("OFF")


TITLES = {
    "/calendar?view=month": ("Calendar", "日历"),
    "/teams": ("Teams", "团队"),
    "/teams/vision": ("Vision", "Vision"),
    "/usage?period=2020-03&by=user": ("Usage", "用量"),
    "/billing?period=2020-03": ("Billing", "账单"),
    "/approvals?show=all": ("Approvals", "审批"),
    "/admin/users": ("Users", "用户"),
    "/admin/teams": ("Teams and projects", "团队与项目"),
    "/admin/hardware": ("Hardware", "硬件"),
    "/admin/prices": ("Prices", "价格"),
    "/admin/settings": ("Settings", "设置"),
    "/admin/settings/soft-mode": ("Leaving soft mode", "退出宽松模式"),
    "/admin/what-if": ("What if", "策略推演"),
    "/admin/files": ("Import and export", "导入与导出"),
    "/admin/watchdog": ("Watchdog", "巡检"),
    "/admin/tasks": ("Background tasks", "后台任务"),
    "/admin/audit": ("Audit log", "审计日志"),
}


@pytest.mark.parametrize("is_chinese", [False, True], ids=["light, in English", "dark, in Chinese, on a phone"])
def test_every_page_opens_with_no_failure_and_no_serious_axe_finding(server, browsers, is_chinese):
    options = {"viewport": PHONE, "color_scheme": "dark", "locale": "zh-CN"} if is_chinese else {}
    page = browsers.open(server, "admin", "/notifications", **options)
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    for path, titles in TITLES.items():
        visit(page, path, titles[is_chinese])
        assert_accessible(page)
        expect(page.get_by_role("main").get_by_role("alert")).to_have_count(0)
