"""Grants, raises that end, members' caps and the order within a team, in the browser."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible, await_loaded
from tests.support.console_cluster import two_teams
from tests.support.pages import button, choose, field, row, send_dialog, visit

# It is about noon there, so no test sees a day or a month end.
ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+}"
CLUSTER = f"""
settings: {{timezone: {ZONE}}}
users: [{{username: olu, quota: {{max_concurrent_gpus: 8}}}}, {{username: aud, role: auditor}}]
teams:
  - key: vision
    members: {{ana: member, olu: owner, aud: owner}}
    monthly_budget: "50"
    quota: {{max_concurrent_jobs: 5, series: {{test: {{max_concurrent_gpus: 4, daily_gpu_hours: 100}}}}}}
"""
RAISES = "raises { limit series value usual until }"


@pytest.fixture
def server():
    with two_teams() as server:
        server.apply(CLUSTER)
        yield server


def ahead(**span):
    return (datetime.now(ZoneInfo(ZONE)) + timedelta(**span)).replace(second=0, microsecond=0)


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def fill(page, values):
    for label, value in values.items():
        field(page.get_by_role("dialog"), label).fill(value)


def until_field(time):
    return {f"Until ({ZONE})": f"{time:%Y-%m-%dT%H:%M}"}


def course(value, time, usual):
    return re.compile(rf"{re.escape(value)} until {time:%A,? %H:%M} \S+, then {re.escape(usual)}")


def team(server, fields):
    return server.ask("admin", f'{{ team(key: "vision") {{ {fields} }} }}')


def raises(server):
    return {
        (each["limit"], each["series"]): (each["value"], datetime.fromisoformat(each["until"]))
        for each in team(server, RAISES)["raises"]
    }


def test_an_admin_gives_changes_and_deletes_grants_and_sees_when_money_runs_out(server, browsers):
    server.apply('grants: [{name: old, team: vision, amount: "7", from: 2020-01-01, to: 2020-12-31}]')
    server.reach(server.submit("ana", "detector", 4), "RUNNING")
    page = browsers.open(server, "admin", "/teams/vision")
    grants = panel(page, "Grants")
    expect(panel(page, "Monthly budget")).to_contain_text("At the present $10.00 an hour, the budget runs out on")
    expect(grants).to_contain_text("No grants to show.")
    field(grants, "Show past grants").check()
    expect(row(grants, "old")).to_contain_text(re.compile("Jan 1, 2020 . Dec 31, 2020.*Over"))

    button(grants, "Add a grant").click()
    fill(page, {"Name": "eu", "Amount": "100", "Last day": f"{ahead(days=-1):%F}"})
    field(page, "For").select_option("detector")
    button(page.get_by_role("dialog"), "Add").click()
    expect(field(page, "Last day")).to_have_attribute("aria-invalid", "true")
    fill(page, {"Last day": f"{ahead(days=30):%F}"})
    assert_accessible(page)
    send_dialog(page, "Add")
    expect(row(grants, "Project detector")).to_contain_text(re.compile(r"of \$100.00.*Runs out .*\$10.00 / h"))
    for amount, outlook in ("1,000,000", "Lasts to its end"), ("0", "Used up"):
        choose(page, "eu", "Edit")
        fill(page, {"Amount": amount})
        send_dialog(page, "Save")
        expect(row(grants, "Project detector")).to_contain_text(outlook)

    member = browsers.open(server, "ana", "/teams/vision", viewport=PHONE)
    expect(row(panel(member, "Grants"), "Project detector")).to_contain_text("Used up")
    expect(panel(member, "Grants").get_by_role("button")).to_have_count(0)
    assert_accessible(member)
    choose(page, "eu", "Delete")
    send_dialog(page, "Delete")
    expect(panel(member, "Grants")).to_contain_text("No grants to show.")

    server.ask("admin", 'mutation { createProject(name: "open") { name } }')
    page.goto("/admin/teams?show=projects")
    choose(page, "open", "Add a grant")
    fill(page, {"Name": "gift", "Amount": "5", "First day": f"{ahead(days=2):%F}", "Last day": f"{ahead(days=3):%F}"})
    send_dialog(page, "Add")
    expect(row(panel(page, "Grants of projects"), "gift")).to_contain_text(re.compile("Project open.*Not begun"))


def test_a_raise_names_only_what_is_raised_and_can_be_extended_kept_and_ended(server, browsers):
    soon, later = ahead(days=2), ahead(days=3)
    gpus, jobs, hours = ("max_concurrent_gpus", None), ("max_concurrent_jobs", None), ("daily_gpu_hours", "test")
    page = browsers.open(server, "admin", "/teams/vision")
    quota, dialog = panel(page, "Quota"), page.get_by_role("dialog")
    button(page, "Edit quota").click()
    fill(page, {"GPUs at once": "6", "GPU-hours a day, test": "50"} | until_field(soon))
    button(dialog, "Save").click()
    expect(dialog).to_contain_text("GPU-hours a day, test: A raise must be above the usual 100.")
    fill(page, {"GPU-hours a day, test": "200"})
    send_dialog(page, "Save")
    expect(quota).to_contain_text(course("6", soon, "4"))
    expect(quota).to_contain_text(course("200", soon, "100"))

    button(page, "Edit quota").click()
    fill(page, {"Jobs at once": "9"} | until_field(later))
    dialog.get_by_role("checkbox", name="GPUs at once: 6 until").check()
    assert_accessible(page)
    send_dialog(page, "Save")
    expect(quota).to_contain_text(course("6", later, "4"))
    assert raises(server) == {gpus: (6, later), jobs: (9, later), hours: (200, soon)}

    button(page, "Edit quota").click()
    fill(page, {"GPUs at once, test": "3"})
    dialog.get_by_role("checkbox", name="Jobs at once: 9 until").check()
    send_dialog(page, "Save")
    expect(quota).not_to_contain_text("9 until")
    assert raises(server) == {gpus: (6, later), hours: (200, soon)}

    button(page, "Edit budget").click()
    fill(page, {"Monthly budget": "80"} | until_field(soon))
    send_dialog(page, "Save")
    expect(panel(page, "Monthly budget")).to_contain_text(course("$80.00", soon, "$50.00"))
    button(page, "Edit budget").click()
    send_dialog(page, "Save")
    assert team(server, "budgetRaise { usual }") == {"budgetRaise": {"usual": "50000000"}}

    button(quota, "End raises").click()
    expect(dialog).to_contain_text(course("$80.00", soon, "$50.00"))
    send_dialog(page, "End raises")
    expect(button(page, "End raises")).to_have_count(0)
    assert team(server, "monthlyBudget quota { maxConcurrentGpus maxConcurrentJobs }") == {
        "monthlyBudget": "50000000",
        "quota": {"maxConcurrentGpus": 4, "maxConcurrentJobs": 9},
    }


def test_raises_are_asked_for_and_a_persons_shows_to_them_and_to_admins(server, browsers):
    soon = ahead(days=2)
    owner = browsers.open(server, "olu", "/teams/vision")
    for opener, wish in ("budget", {"Monthly budget": "80"}), ("quota", {"GPUs at once": "6"}):
        button(owner, f"Ask for a {opener} change").click()
        fill(owner, wish | until_field(soon) | {"Reason": "A deadline"})
        send_dialog(owner, "Send request")
    visit(owner, "/", "Overview")
    button(owner, "Ask for more").click()
    fill(owner, {"GPUs at once": "24", "Reason": "A deadline"} | until_field(soon))
    send_dialog(owner, "Send the request")
    asked = server.ask("admin", "{ approvals { nodes { id until } } }")["nodes"]
    assert [datetime.fromisoformat(each["until"]) for each in asked] == [soon] * 3
    for each in asked:
        server.ask("admin", "mutation($id: ID!) { decideApproval(id: $id, approve: true) { id } }", id=each["id"])
    expect(panel(owner, "My quota")).to_contain_text(course("24", soon, "8"))

    admin = browsers.open(server, "admin", "/admin/users")
    expect(row(admin, "olu")).to_contain_text(course("GPUs at once: 24", soon, "8"))
    choose(admin, "olu", "End raises")
    send_dialog(admin, "End raises")
    expect(panel(owner, "My quota")).to_contain_text("0 of 8")
    expect(panel(owner, "My quota")).not_to_contain_text("until")


def test_an_owner_caps_a_member_and_an_auditor_among_the_owners_is_offered_nothing(server, browsers):
    server.reach(server.submit("ana", "detector", 2), "RUNNING")
    page = browsers.open(server, "olu", "/teams/vision")
    ana = row(panel(page, "Members"), "ana")
    choose(page, "ana", "Cap their GPUs")
    fill(page, {"GPUs at once": "1"})
    server.ask("admin", 'mutation { capMember(team: "vision", username: "ana", gpus: 3) { key } }')
    button(page.get_by_role("dialog"), "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("since you looked")
    send_dialog(page, "Save")
    expect(ana.get_by_role("cell").nth(2)).to_have_text("2Cap: 1")

    held = server.submit("ana", "detector", name="held")
    expect(row(panel(page, "Waiting jobs"), "held")).to_be_visible()
    auditor = browsers.open(server, "aud", "/teams/vision")
    expect(row(panel(auditor, "Members"), "ana")).to_contain_text("Cap: 1")
    await_loaded(auditor)
    expect(auditor.get_by_role("main").get_by_role("button")).to_have_count(0)
    assert server.job(held)["state"] == "QUEUED"

    choose(page, "ana", "Change or clear the cap")
    fill(page, {"GPUs at once": ""})
    send_dialog(page, "Save")
    expect(ana.get_by_role("cell").nth(2)).to_have_text("3")


def fill_the_node(server):
    for user, project in ("olu", "detector"), ("ben", "asr"):
        server.reach(server.submit(user, project, 4, name="busy"), "RUNNING")


def expect_order(scope, *names):
    expect(scope.get_by_role("table").get_by_role("link", name=re.compile("^job-"))).to_have_text(
        [f"job-{name}" for name in names]
    )


def test_an_owner_orders_the_teams_jobs_in_the_queue_and_on_the_team_page(server, browsers):
    fill_the_node(server)
    senders = {"a": ("ana", "detector"), "x": ("ben", "asr"), "b": ("ana", "detector"), "c": ("olu", "detector")}
    ids = {name: server.submit(*sender, name=f"job-{name}", waitForQuota=True) for name, sender in senders.items()}
    page = browsers.open(server, "olu", "/queue")
    expect_order(page, "a", "x", "b", "c")
    expect(row(page, "job-x").get_by_role("button")).to_have_count(0)
    choose(page, f"job-c #{ids['c']}", "Put first in Vision")
    expect(page.get_by_text("Put 1 job first in Vision. Only a team's own jobs change places.")).to_be_visible()
    expect_order(page, "c", "x", "a", "b")

    field(page, "Select the jobs on this page").check()
    field(page, f"Select job {ids['b']}").uncheck()
    button(page, "Put last").click()
    expect(page.get_by_role("dialog")).to_contain_text("1 other selected job has no place in the queue")
    send_dialog(page, "Put 2 jobs last")
    expect_order(page, "b", "x", "c", "a")

    visit(page, "/teams/vision", "Vision")
    waiting = panel(page, "Waiting jobs")
    choose(page, f"job-b #{ids['b']}", "Put last in Vision")
    expect_order(waiting, "c", "a", "b")
    for name in "ab":
        field(waiting, f"Select job {ids[name]}").check()
    button(page, "Put first").click()
    server.act("ana", "cancel", ids["a"])
    send_dialog(page, "Put 2 jobs first")
    expect_order(waiting, "b", "c")
    assert_accessible(page)

    member = browsers.open(server, "ana", "/queue")
    field(member, f"Select job {ids['b']}").check()
    expect(button(member, "Pause")).to_be_visible()
    expect(member.get_by_role("button", name=re.compile("^(Put|Actions)"))).to_have_count(0)


def test_an_array_too_large_for_one_request_moves_whole_and_keeps_its_order(server, browsers):
    fill_the_node(server)
    server.submit("ana", "detector", name="job-one", waitForQuota=True)
    array = server.submit("ana", "detector", name="job-scan", array="0-599", waitForQuota=True)
    page = browsers.open(server, "olu", "/teams/vision")
    for end, order, first_place in ("first", ("scan", "one"), 1), ("last", ("one", "scan"), 2):
        choose(page, f"job-scan #{array}", f"Put {end} in Vision")
        expect(page.get_by_text(f"Put 600 jobs {end} in Vision.")).to_be_visible()
        expect_order(panel(page, "Waiting jobs"), *order)
        places = [server.job(int(array) + index, fields="queuePlace")["queuePlace"] for index in (0, 499, 500, 599)]
        assert places == [first_place + index for index in (0, 499, 500, 599)]
