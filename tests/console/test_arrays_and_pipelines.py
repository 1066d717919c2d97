"""Arrays, jobs that wait for others, time limits and interactive jobs in the browser."""

import re
import tarfile

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.console_cluster import two_teams
from tests.support.pages import button, field, row, send_dialog, visit
from tests.support.waiting import until

SECOND_FAILS = ["sh", "-c", '[ "$ALLOT_ARRAY_INDEX" = 1 ] && exit 3; exec sleep 600']
HELD = {"beginAt": "2100-01-01T00:00:00Z"}


@pytest.fixture(scope="module")
def shared_server():
    with two_teams() as server:
        yield server


@pytest.fixture
def server(shared_server):
    yield shared_server
    shared_server.cancel_all()


def summary(server, id):
    return server.job(id, fields="array { summary { unfinished failed cancelled } }")["array"]["summary"]


def test_an_array_is_one_row_that_opens_and_is_acted_on_as_a_whole(server, browsers):
    id = server.submit("ana", "detector", 1, SECOND_FAILS, name="scan", array="0-1002%2")
    page = browsers.open(server, "ana", "/queue")
    expect(row(page, "scan")).to_contain_text("2 running1,000 queued1 failed")
    expect(page.get_by_text("1,002 jobs")).to_be_visible()
    field(page, f"Select all of scan #{id}").click()
    expect(page.get_by_text("1,002 selected")).to_be_visible()

    page.get_by_role("link", name="scan", exact=True).click()
    expect(row(page, "scan[3]")).to_contain_text("Its array lets 2 go at once")
    visit(page, "/queue?show=failed", "Queue")
    page.get_by_role("link", name="scan[1]").click()
    expect(page.get_by_role("region", name="Details")).to_contain_text("Index1")
    button(page, "Retry what failed").click()
    send_dialog(page, "Retry 1 job")
    button(page, "Cancel all").click()
    send_dialog(page, "Cancel 1,003 jobs")
    assert summary(server, id) == {"unfinished": 0, "failed": 0, "cancelled": 1003}
    page.get_by_role("alert").get_by_role("button", name=f"The array scan #{id} has ended").click()
    expect(page.get_by_role("region", name=f"Array {id}: scan")).to_contain_text("1,003 cancelled")


def test_the_form_sends_an_array_that_waits_and_a_copy_keeps_that(server, browsers):
    first = server.submit("ana", "detector", name="prepare", **HELD)
    page = browsers.open(server, "ana", "/submit")
    field(page, "Command").fill("true")
    button(page, "More options").click()
    field(page, "Array").fill("4-5")
    field(page, "After success of").fill(first)
    field(page, "Not before").fill("2100-01-01T08:00")
    expect(page.get_by_role("region", name="If you submit it now")).to_contain_text(f"waits for job {first} to succeed")
    button(page, "Submit").click()
    page.get_by_role("link", name="true[5]").click()
    waiting = page.get_by_role("region", name="Why it waits")
    expect(waiting).to_contain_text("not to begin before Jan 1, 2100, 08:00 GMT+8.")
    expect(waiting.get_by_role("link", name=f"Job {first}")).to_have_attribute("href", f"/jobs/{first}")

    page.get_by_role("link", name="Edit a copy").click()
    for label, value in {"Array": "5", "After success of": first, "Not before": "2100-01-01T08:00"}.items():
        expect(field(page, label)).to_have_value(value)
    server.act("ana", "cancel", first)
    expect(page.get_by_text("It could never start.")).to_be_visible()


def test_a_job_is_extended_continued_and_downloaded(server, browsers):
    script = "cat saved; echo epoch-1 > saved; echo ready; exec sleep 600"
    id = server.submit("ana", "detector", 1, ["sh", "-c", script], timeLimit="2h")
    page = browsers.open(server, "ana", f"/jobs/{id}")
    expect(page.get_by_text(f"allot forward {id} 8888")).to_be_visible()
    button(page, "Extend").click()
    field(page, "New total").fill("1h")
    page.keyboard.press("Enter")
    expect(field(page, "New total")).to_have_accessible_description(re.compile("may run for 2h already"))
    field(page, "New total").fill("3h")
    send_dialog(page, "Extend")
    details = page.get_by_role("region", name="Details")
    expect(details).to_contain_text("Time limit3h")

    server.await_output(id, "ready")
    with page.expect_download() as download:
        button(page, "Download the run directory").click()
    with tarfile.open(download.value.path()) as files:
        assert files.extractfile("./saved").read() == b"epoch-1\n"

    server.act("ana", "cancel", id)
    button(page, "Continue").click()
    field(page, "Time limit").fill("5h")
    send_dialog(page, "Continue")
    expect(page.get_by_role("log")).to_have_text("epoch-1\nready")
    expect(details).to_contain_text(re.compile(f"Run directory ofJob {id}.*Time limit5h"))


def test_a_reclaimed_interactive_job_is_not_said_to_resume(server, browsers):
    id = server.submit("ana", "detector", 8, name="notebook", interactive=True, gracePeriod="0s")
    page = browsers.open(server, "ana", f"/jobs/{id}")
    expect(page.get_by_text("it ends for good, as it is interactive")).to_be_visible()
    server.submit("ben", "asr", 4)
    expect(page.get_by_role("alert")).to_contain_text("An interactive job does not start again.")
    expect(page.get_by_role("main")).to_contain_text("It had to stop, as team Speech (speech) needed the test GPUs")
    expect(page.locator("body")).not_to_contain_text("by itself")


def test_a_broken_pipeline_is_explained_in_chinese_on_a_phone(server, browsers):
    failing = server.submit("ben", "asr", 1, ["sh", "-c", "exit 3"], name="prepare")
    array = server.submit("ben", "asr", 1, ["false"], name="train", array="1-2")
    until("both tasks fail", lambda: summary(server, array)["failed"] == 2)
    server.reach(failing, "FAILED")
    last = server.submit("ben", "asr", name="report", after=[failing, array])
    page = browsers.open(server, "ben", f"/jobs/{last}", locale="zh-CN", viewport=PHONE)
    expect(page.get_by_text(f"它已无法启动：需要作业 {failing}、整个数组 {array} 成功")).to_be_visible()
    page.get_by_role("link", name=f"数组 {array}").click()
    expect(button(page, "重试失败项")).to_be_visible()
    assert_accessible(page)
    visit(page, "/notifications", "通知")
    notices = page.get_by_role("article")
    expect(notices.filter(has_text=f"prepare #{failing} 已失败")).to_contain_text("退出码 3")
    expect(notices.filter(has_text=f"数组 train #{array} 已结束")).to_contain_text("2 个失败")
    expect(notices.filter(has_text=f"report #{last} 已无法启动")).to_be_visible()


def test_many_ends_make_one_toast(server, browsers):
    first = server.submit("ana", "detector", **HELD)
    for _ in range(12):
        server.submit("ana", "detector", after=[first])
    page = browsers.open(server, "ana", "/account")
    expect(page.get_by_text(re.compile(f"^pip install .*{server.port}/files/"))).to_be_visible()
    server.act("ana", "cancel", first)
    expect(page.get_by_role("alert")).to_have_text(["12 new notifications"])
