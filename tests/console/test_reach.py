"""The console in Chinese, in the dark, on a phone, by keyboard and over a slow line."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import BUILT, PHONE, WEB, assert_accessible, await_loaded
from tests.support.console_cluster import two_teams
from tests.support.pages import button, field, row, visit
from tests.support.server import CHECKPOINTING

LONG_NAME = "long" * 25


@pytest.fixture(scope="module")
def server():
    """Job 1 is ana's, and waits after a reclaim; job 2 runs."""
    with two_teams() as server:
        server.await_output(server.submit("ana", "detector", 8, CHECKPOINTING, name=LONG_NAME), "ready")
        server.reach(server.submit("ben", "asr", 4, name="taker"), "RUNNING")
        yield server


@pytest.mark.parametrize("options", [{}, {"viewport": PHONE, "color_scheme": "dark"}], ids=["light", "dark phone"])
def test_no_page_has_a_serious_axe_finding_or_scrolls_sideways(server, browsers, options):
    page = browsers.open(server, "ana", **options)
    for path, title in {
        "/": "Overview",
        "/queue": "Queue",
        "/calendar": "Calendar",
        "/jobs/1": LONG_NAME,
        "/submit": "Submit a job",
        "/notifications": "Notifications",
        "/account": "Account",
        "/explorer": "GraphQL explorer",
    }.items():
        visit(page, path, title)
        assert_accessible(page)


def test_reasons_and_notifications_are_in_chinese_on_a_phone_and_the_choices_are_kept(server, browsers):
    page = browsers.open(server, "ana", viewport=PHONE)
    button(page, "Switch to the dark theme").click()
    button(page, "Language").click()
    page.get_by_role("menuitem", name="简体中文").click()
    button(page, "导航").click()
    page.get_by_role("link", name="队列", exact=True).click()
    expect(row(page, LONG_NAME)).to_contain_text("需要 8 张 test 卡；共 8 张，空闲 4 张。")

    page.goto("/notifications")
    expect(page.get_by_role("article")).to_contain_text("团队 Speech 需要它借用的 test 卡。")
    expect(page.locator("html")).to_have_attribute("lang", "zh-CN")
    expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", "dark")


def test_the_keyboard_alone_reaches_a_job_and_its_dialog(server, browsers):
    page = browsers.open(server, "ben", "/queue")

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    tab_to(page.get_by_role("link", name="Skip to content"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_be_focused()
    tab_to(page.get_by_role("link", name="taker"))
    page.keyboard.press("Enter")
    cancel = button(page, "Cancel")
    tab_to(cancel)
    page.keyboard.press("Enter")
    tab_to(button(page, "Cancel the job"))
    page.keyboard.press("Escape")
    expect(cancel).to_be_focused()
    assert server.job("2")["state"] == "RUNNING"


def test_a_member_is_offered_no_admin_page(server, browsers):
    page = browsers.open(server, "ana", "/Admin/users")
    expect(page.get_by_text("This page is for admins")).to_be_visible()
    expect(page.locator("a[href^='/admin']")).to_have_count(0)


def test_money_is_exact_past_what_a_float_holds(server, browsers):
    server.apply('series: [{id: dear, nodes: 1, gpus_per_node: 1}]\nrates: [{series: dear, price: "999999.999999"}]')
    page = browsers.open(server, "ana", "/submit")
    page.get_by_role("combobox", name="Profile").click()
    page.get_by_role("option", name="dear").click()
    field(page, "GPUs").fill("9999")
    expect(page.get_by_text("$9,998,999,999.990001 / h")).to_be_visible()


def test_the_explorer_runs_the_operation_under_the_cursor_and_completes_from_the_schema(server, browsers):
    page = browsers.open(server, "ana", "/explorer")
    await_loaded(page)
    editor = field(page, "Operation")
    editor.fill("query A { me { role } } subscription B { changes }")
    editor.press("ControlOrMeta+Enter")
    expect(page.get_by_role("log")).to_contain_text('"APPROVALS"')
    button(page, "Stop").click()
    editor.fill("{ unreadNot")
    editor.press("Control+Space")
    expect(page.get_by_role("option", name=re.compile("unreadNotificationCount"))).to_be_visible()


def test_the_build_keeps_the_style_of_each_component_that_it_ships(chromium):
    def classes_in(*files):
        return {name for file in files for name in re.findall(r"\bm_[0-9a-f]{5,}\b", file.read_text())}

    offered = classes_in(WEB / "node_modules/@mantine/core/styles.css")
    shipped, styled = (classes_in(*BUILT.glob(f"assets/*.{kind}")) for kind in ("js", "css"))
    assert set() < shipped & offered <= styled
    assert offered - styled


def test_the_first_load_is_under_300_kb_and_all_from_this_server(server, browsers):
    page = browsers.open(server, "ana")
    expect(page.get_by_role("region", name="My quota")).to_contain_text("0 of 8")
    await_loaded(page)
    page.evaluate("document.fonts.ready")
    loads = page.evaluate("""['navigation', 'resource'].flatMap((type) => performance.getEntriesByType(type))
        .map((each) => [each.name, each.encodedBodySize])""")
    assert all(address.startswith(server.url) for address, _ in loads)
    total = sum(size for _, size in loads)
    print(f"First load: {total:,} bytes")
    assert 100_000 < total < 300_000, loads
