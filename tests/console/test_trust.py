"""The console does only what was asked, says only what is so, and loses nothing."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.lost_answers import answers_lost
from tests.support.browser import PHONE
from tests.support.console_cluster import two_teams
from tests.support.pages import button, choose, field, row, send_dialog, visit
from tests.support.waiting import until

MORE = """
teams:
  - {key: lab, display_name: Lab, projects: [shared]}
  - {key: vision, parent: lab, members: {olu: owner}, projects: [detector, old]}
users: [{username: olu, quota: {max_concurrent_gpus: 8}}, {username: root, role: admin}]
"""
HISTORY = """id,user,project,series,gpus,submitted_at,duration_seconds
a,ana,shared,test,4,2020-03-02,14400
b,ana,detector,test,8,2020-03-02,36000
c,ben,default,test,1,2020-03-02,3600
"""
ASK = 'mutation($gpus: Int) { requestQuota(quota: {maxConcurrentGpus: $gpus}, reason: "More") { id } }'


@pytest.fixture(scope="module")
def shared_server():
    with two_teams() as server:
        server.apply(MORE)
        server.import_jobs(HISTORY)
        yield server


@pytest.fixture
def server(shared_server):
    yield shared_server
    shared_server.cancel_all()


def count_jobs(server, **filter):
    return server.ask("admin", "query($f: JobFilter) { jobs(filter: $f) { totalCount } }", f=filter)["totalCount"]


def test_a_second_click_does_not_decide_the_request_that_slides_under_it(server, browsers):
    ids = [server.ask(user, ASK, gpus=7)["id"] for user in ("ana", "olu")]
    page = browsers.open(server, "admin", "/approvals")
    approve = button(page, "Approve").first
    expect(approve).to_be_enabled()
    ids.append(server.ask("ben", ASK, gpus=3)["id"])
    expect(page.get_by_role("article").get_by_role("heading")).to_contain_text(["olu", "ana", "ben"])

    # The second click comes at the worst moment: as soon as the first request has gone.
    page.evaluate("""() => new MutationObserver((_, observer) => {
        if (document.querySelectorAll("article").length === 3) return;
        observer.disconnect();
        setTimeout(() => [...document.querySelectorAll("article button")][1].click() ?? (window.clicked = true), 50);
    }).observe(document.body, {childList: true, subtree: true})""")
    approve.click()
    until("the second click", lambda: page.evaluate("window.clicked"))
    button(page.get_by_role("article", name="ben"), "Reject").click()
    expect(page.get_by_role("article")).to_have_count(1)
    states = [server.ask("admin", "query($id: ID!) { approval(id: $id) { state } }", id=id)["state"] for id in ids]
    assert states == ["PENDING", "APPROVED", "REJECTED"]


def test_the_explorer_runs_the_operation_under_the_cursor_and_keeps_its_text(server, browsers):
    job = server.submit("ana", "detector")
    page = browsers.open(server, "ana", "/explorer")
    editor = field(page, "Operation")
    editor.fill(f"{{ me {{ username }} }}\nmutation {{ cancelJob(id: {job}) {{ id }} }}")
    editor.press("Control+Home")
    editor.press("Control+Enter")
    expect(page.get_by_role("log")).to_contain_text('"username": "ana"')
    assert server.job(job)["state"] != "CANCELLED"
    visit(page, "/teams", "Teams")
    page.go_back()
    expect(editor).to_contain_text("cancelJob")


def test_numbers_stay_as_typed_and_another_admins_change_is_shown_before_it_is_overwritten(server, browsers):
    server.apply("teams: [{key: speech, quota: {max_concurrent_gpus: 4}}]")
    page = browsers.open(server, "admin", "/teams/speech")
    button(page, "Edit quota").click()
    gpus = field(page, "GPUs at once")
    for typed in "2.5", "1,5":
        gpus.clear()
        gpus.press_sequentially(typed)
        gpus.press("Enter")
        expect(gpus).to_have_value(typed)
        expect(gpus).to_have_accessible_description(re.compile("Give a whole number"))
    gpus.fill("3")
    server.ask("root", 'mutation { setTeamQuota(team: "speech", quota: {maxConcurrentGpus: 6}) { key } }')
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("root has changed the team speech.*GPUs at once46"))
    send_dialog(page, "Save")

    button(page, "Edit budget").click()
    field(page, "Monthly budget").fill("5,000")
    send_dialog(page, "Save")
    saved = server.ask("admin", '{ team(key: "speech") { monthlyBudget quota { maxConcurrentGpus } } }')
    assert saved == {"monthlyBudget": "5000000000", "quota": {"maxConcurrentGpus": 3}}


def save_after_a_change_with_one_answer_late(server, browsers, late, prompt, gpus):
    page = browsers.open(server, "admin", "/teams/speech")
    expect(button(page, "Edit quota")).to_be_visible()
    page.route("**/graphql", lambda route: f"query {late}" in route.request.post_data or route.continue_())
    answered = []
    page.on("requestfinished", answered.append)
    before = int(server.ask("root", "{ revision }"))
    limit = 'mutation($gpus: Int) { setTeamQuota(team: "speech", quota: {maxConcurrentGpus: $gpus}) { key } }'
    server.ask("root", limit, gpus=gpus)

    def has_the_change():
        page.wait_for_timeout(20)  # Playwright hears of requests only while it is called
        answers = [each.response().json()["data"] for each in answered if f"query {prompt}" in (each.post_data or "")]
        return any(int(data.get("revision") or data["sessionRevision"]) > before for data in answers)

    until("the prompt answer has come", has_the_change)
    if prompt == "OneTeam":
        expect(page.get_by_text(f"0 of {gpus}").first).to_be_visible()  # An answer is shown a moment after it comes.
        # The grants are asked for apart, and a change rests on the oldest answer that is on the page.
        server.apply('grants: [{name: later, team: speech, amount: "1", from: 2099-01-01, to: 2099-01-02}]')
        expect(page.get_by_role("table", name="Grants")).to_contain_text("later")
    button(page, "Edit quota").click()
    field(page, "GPUs at once").fill(str(gpus + 10))
    button(page, "Save").click()
    return page


def test_a_change_rests_on_what_its_own_page_shows_whichever_answer_is_late(server, browsers):
    informed = save_after_a_change_with_one_answer_late(server, browsers, "Session", "OneTeam", 7)
    expect(informed.get_by_role("dialog")).to_have_count(0)
    behind = save_after_a_change_with_one_answer_late(server, browsers, "OneTeam", "Session", 8)
    expect(behind.get_by_role("alert")).to_contain_text("root has changed the team speech")


def test_an_owner_is_warned_and_a_team_mate_is_told(server, browsers):
    theirs = server.submit("ana", "detector", 8, name="theirs", noBorrow=True, labels=["sweep-1"])
    member, owner = browsers.open(server, "ana", f"/jobs/{theirs}"), browsers.open(server, "olu", "/teams/vision")
    expect(member.get_by_role("region", name="Why it waits")).to_contain_text("Waiting is not enough")
    choose(owner, "olu", "Remove")
    expect(owner.get_by_role("dialog")).to_contain_text("olu is its only owner")
    button(owner, "Cancel").click()

    visit(owner, "/queue", "Queue")
    expect(row(owner, "theirs")).to_contain_text("sweep-1")
    field(owner, "Select the jobs on this page").check()
    button(owner, "Pause").click()
    expect(owner.get_by_role("dialog")).to_contain_text("1 of them is someone else's: ana (1)")
    send_dialog(owner, "Pause 1 job")
    expect(member.get_by_role("alert")).to_contain_text(f"olu paused theirs #{theirs}")
    button(member, "Resume").click()
    phases = member.get_by_role("region", name="Timeline").get_by_role("listitem")
    expect(phases).to_contain_text(["Waited in the queue", "Paused · by olu", "Waiting in the queue"])

    for _ in range(4):
        server.act("olu", "cancel", server.submit("ana", "detector", 8, noBorrow=True))
    expect(member.get_by_role("alert")).to_have_text([re.compile(r"^[45] new notifications")])


def test_a_form_outlasts_its_page_and_an_edit_after_a_lost_answer_is_a_new_job(server, browsers):
    original = server.submit("ana", "old", command=["true"], waitForQuota=True)
    server.apply("teams: [{key: vision, projects: [{name: old, archived: true}]}]")
    page = browsers.open(server, "ana", f"/submit?from={original}")
    project = page.get_by_role("combobox", name="Project")
    expect(project).to_have_accessible_description(re.compile("old is archived"))
    expect(field(page, "Queue it if my own quota is used up")).to_be_checked()
    project.click()
    page.get_by_role("option", name="detector").click()
    field(page, "Name").fill("first try")
    field(page, "Environment variables").fill("TOKEN=secret")

    page.goto("/submit")
    expect(field(page, "Name")).to_have_value("first try")
    expect(field(page, "Environment variables")).to_have_accessible_description(re.compile("also set TOKEN"))
    assert "secret" not in page.evaluate("JSON.stringify(localStorage)")

    with answers_lost(browsers, page):
        button(page, "Submit").click()
        expect(page.get_by_text("An answer was lost")).to_be_visible()
    field(page, "Name").fill("second try")
    button(page, "Submit").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("second try")
    assert count_jobs(server, search=" try") == 2


def test_a_bill_line_opens_into_its_own_amount_and_back_goes_up(server, browsers):
    page = browsers.open(server, "admin", "/billing?period=2020-03")
    for line, then, total in (
        ("Lab", "Break down by user", "$40.00"),
        ("$240.00", None, "$240.00"),
        ("No team", "Break down by project", "$2.50"),
    ):
        button(page.get_by_role("table", name="By team"), line).click()
        if then:
            button(page, then).click()
        expect(row(page, "Total")).to_contain_text(total)
        page.go_back()
        expect(row(page, "Total")).to_contain_text("$242.50")


def test_the_servers_errors_are_in_chinese_and_name_no_api_field(server, browsers):
    page = browsers.open(server, "admin", "/admin/files", locale="zh-CN", viewport=PHONE)
    text = field(page, "YAML")
    text.fill("teams:\n  - key: vision\n    parent: labs")
    button(page, "预览变更").click()
    expect(page.get_by_role("alert")).to_have_text("第 3 行：团队 'vision'：parent：没有团队 'labs'。你是指 'lab' 吗？")

    visit(page, "/account", "账户")
    button(page, "新建令牌").click()
    field(page, "名称").fill("script")
    days = page.get_by_role("dialog").get_by_role("textbox").last
    for typed, error in ("99999999999", "不是有效的值，或数值过大。"), ("0", re.compile("^令牌的有效期应为 1 到")):
        days.fill(typed)
        days.press("Enter")
        expect(days).to_have_accessible_description(error)
    page.go_back()
    expect(text).to_have_value(re.compile("labs"))
    visit(page, "/admin/watchdog", "巡检")
    expect(page.get_by_text("无法看到卡", exact=True)).to_be_visible()
