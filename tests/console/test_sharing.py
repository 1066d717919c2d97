"""Turns, checkpoints and fair share in the browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.console_cluster import two_teams
from tests.support.pages import button, choose, field, row, send_dialog, visit
from tests.support.waiting import until

SAVING = ["sh", "-c", """trap 'touch "$ALLOT_CHECKPOINT_FILE"; exit' TERM; echo ready; sleep 600 & wait"""]
USUAL = (
    "settings: {preemption: true, reserve_after: 12h, turn: off, victim_order: youngest, queue_policy: priority-fifo}"
)
# Vision borrows the whole node for ten hours, and Speech's job is too large to reclaim it.
HISTORY = """id,user,project,series,gpus,submitted_at,duration_seconds
long,ana,detector,test,8,2020-03-02T00:00:00,36000
short,ben,asr,test,8,2020-03-02T00:30:00,600
"""


@pytest.fixture(scope="module")
def shared_server():
    with two_teams() as server:
        server.apply("users: [{username: ben, quota: {max_concurrent_gpus: 8}}]")
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.apply(USUAL)
    yield shared_server
    shared_server.cancel_all()


def test_an_admin_asks_what_turns_would_have_done_and_turns_them_on(server, browsers):
    server.import_jobs(HISTORY)
    page = browsers.open(server, "admin", "/admin/what-if")
    button(page, "Try turns and fair share").click()
    field(page, "First day").fill("2020-03-02")
    field(page, "Last day").fill("2020-03-02")
    share = field(page, "Jobs that can resume")
    share.fill("120")
    button(page, "Replay").click()
    expect(page.get_by_text("Give a percentage from 0 to 100.")).to_be_visible()
    share.fill("100")
    button(page, "Replay").click()
    # The replay is a process of its own, which gives way to all else on a busy machine.
    (ended,) = until(
        "the replay has ended",
        lambda: [run for run in server.ask("admin", "{ whatIfs { state error } }") if run["state"] != "RUNNING"],
    )
    assert ended["error"] is None
    together = page.get_by_role("table", name="Side by side")
    expect(row(together, "give way").get_by_role("cell")).to_have_text(["Pauses to give way", "0", "1", "+1"])
    expect(row(together, "Longest wait")).to_contain_text("9h 30m")
    expect(row(together, "GPU-hours repeated")).to_contain_text("Same")
    page.get_by_role("link", name="Change and replay again").click()
    expect(share).to_have_value("100")

    visit(page, "/admin/settings", "Settings")
    field(page, "Turn").fill("1h")
    field(page, "Pause first").select_option("LEAST_LOSS")
    field(page, "Order of the queue").select_option("FAIR_SHARE")
    field(page, "Half-life of use").fill("12h")
    button(page, "Save").click()
    expect(page.get_by_text("The settings are saved.")).to_be_visible()
    saved = server.ask("admin", "{ settings { turn victimOrder queuePolicy fairShareHalfLife } }")
    assert list(saved.values()) == ["1h", "LEAST_LOSS", "FAIR_SHARE", "12h"]
    server.apply("settings: {preemption: false}")
    expect(page.get_by_text("No job takes a turn.")).to_be_visible()
    expect(page.get_by_text("A guarantee is at risk.")).to_have_count(0)


def test_a_job_is_resumable_as_its_profile_unless_it_says_otherwise_and_a_copy_keeps_that(server, browsers):
    server.apply("profiles: [{id: train, series: test, gpus: 1}]")
    page = browsers.open(server, "admin", "/admin/hardware")
    choose(page, "train", "Edit")
    field(page, "Resumable").check()
    send_dialog(page, "Save")
    expect(row(page.get_by_role("table", name="Named profiles"), "train")).to_contain_text("Yes")

    visit(page, "/submit", "Submit a job")
    resumable = page.get_by_role("checkbox", name="Resumable")
    page.get_by_role("combobox", name="Profile").click()
    page.get_by_role("option", name="train").click()
    expect(resumable).to_be_checked()
    resumable.uncheck()
    field(page, "Command").fill("sleep 600")
    button(page, "Submit").click()
    expect(page.get_by_role("region", name="Checkpoints")).to_contain_text("ResumableNoLast checkpointNone reported")
    page.get_by_role("link", name="Edit a copy").click()
    expect(resumable).not_to_be_checked()


def test_a_job_gives_way_and_each_side_sees_why_and_where_it_stands(server, browsers):
    server.apply("settings: {turn: 1h, queue_policy: fair-share}")
    long = server.submit("ana", "detector", 8, SAVING, name="long", resumable=True)
    server.await_output(long, "ready")
    short = server.submit("ben", "asr", 8, timeLimit="10m", resumable=True)
    page = browsers.open(server, "ana", f"/jobs/{short}", viewport=PHONE)
    waiting = page.get_by_role("region", name="Why it waits")
    expect(waiting).to_contain_text(re.compile("over its guarantee with this job.*It can take a turn at"))
    expect(waiting).not_to_contain_text("Clears at")

    visit(page, f"/jobs/{long}", "long")
    facts = page.get_by_role("region", name="Checkpoints and turns")
    expect(facts).to_contain_text(re.compile("None reported.*on 8 GPUsTurn1h.*May have to give wayFrom"))
    server.apply("settings: {turn: 2s}")
    toast = page.get_by_role("alert").filter(has_text=f"long #{long} was paused")
    expect(toast).to_contain_text(f"gave way to job {short}")
    expect(toast).not_to_contain_text("checkpoint")
    expect(facts).to_contain_text(re.compile("Turn4s.*Has given wayOnceDue another turnFrom"))
    expect(facts).not_to_contain_text("None reported")
    expect(page.get_by_role("region", name="Timeline")).to_contain_text("Attempt 1 · It gave way to another job")
    expect(page.get_by_role("table", name="Fair share")).to_contain_text(re.compile("Vision.*ana"))
    assert_accessible(page)

    server.cancel_all()
    visit(page, "/teams", "Teams")
    expect(page.get_by_role("cell").filter(has_text=re.compile("recent hours per GPUNo. [12] of 2"))).to_have_count(2)
    visit(page, "/", "Overview")
    expect(page.get_by_role("region", name="My quota")).to_contain_text("Recent GPU-hours")


def test_room_held_under_a_limit_leads_to_the_job_that_it_is_held_for(server, browsers):
    server.apply("settings: {preemption: false, reserve_after: 0s}")
    server.reach(server.submit("ana", "detector", 2), "RUNNING")
    large = server.submit("ana", "detector", 4, name="large")
    page = browsers.open(server, "ana", f"/jobs/{server.submit('ana', 'detector', 1)}")
    expect(page.get_by_text(f"the room that is left is held for job {large}, which goes first.")).to_be_visible()
    page.get_by_role("link", name=f"See job {large}").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("large")
