"""Bookings in the browser, and the words for grants, raises and members' caps."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.console.lost_answers import press_unanswered
from tests.support.browser import PHONE, assert_accessible, await_loaded
from tests.support.console_cluster import two_teams
from tests.support.pages import button, field, row, send_dialog, visit
from tests.support.server import CHECKPOINTING

ZONE = ZoneInfo("Asia/Shanghai")
MORE = """
series:
  - {id: old, nodes: 2, gpus_per_node: 4, windows: [{from: "08:00", to: "22:00"}]}
users:
  - {username: olu, quota: {max_concurrent_gpus: 8}}
  - {username: ben, quota: {max_concurrent_gpus: 8}}
teams:
  - {key: vision, members: {ana: member, olu: owner}}
  - {key: speech, quota: {series: {test: {max_concurrent_gpus: 4}}}}
"""
CREATE = "mutation($input: BookingInput!) { createBooking(input: $input) { id } }"


@pytest.fixture
def server():
    with two_teams() as server:
        server.apply(MORE)
        yield server


def book(server, start, hours, gpus=4, team="vision", series="test"):
    times = {"startsAt": start.isoformat(), "endsAt": (start + timedelta(hours=hours)).isoformat()}
    return server.ask("admin", CREATE, input={"team": team, "series": series, "gpus": gpus, **times})["id"]


def next_years_monday():
    """In a week that lies within one month, and never holds today."""
    day = datetime(datetime.now(ZONE).year + 1, 3, 8, tzinfo=ZONE)
    return day + timedelta(days=-day.weekday() % 7)


def fill_booking(page, gpus, start, end):
    button(page, "Book GPUs").click()
    dialog = page.get_by_role("dialog")
    field(dialog, "Series").select_option("test")
    field(dialog, "GPUs").fill(str(gpus))
    field(dialog, "From").fill(f"{start:%Y-%m-%dT%H:%M}")
    field(dialog, "To").fill(f"{end:%Y-%m-%dT%H:%M}")
    return dialog


def track(page, series):
    return page.get_by_role("region", name=series, exact=True)


def test_a_booking_or_a_retry_whose_answer_was_lost_is_not_made_twice(server, browsers):
    page, start = browsers.open(server, "admin", "/calendar"), next_years_monday()
    dialog = fill_booking(page, 1, start, start + timedelta(hours=2))
    field(dialog, "Team").select_option("vision")
    press_unanswered(browsers, page, "Book")
    button(dialog, "Book").click()
    expect(dialog).to_contain_text(re.compile("has booking 1 .*may have been done already"))
    assert server.ask("admin", "{ bookings { totalCount } }")["totalCount"] == 1
    button(dialog, "Cancel").click()

    id = server.submit("ana", "detector", command=["false"], name="broken")
    visit(page, f"/jobs/{id}", "broken")
    button(page, "Continue").click()
    press_unanswered(browsers, page, "Continue")
    button(dialog, "Continue").click()
    expect(dialog).to_contain_text(f"Job {id} has been retried already, as job {int(id) + 1}.")
    assert server.ask("admin", "{ jobs { totalCount } }")["totalCount"] == 2
    button(dialog, "Cancel").click()

    server.reach(int(id) + 1, "FAILED")
    visit(page, "/queue?show=failed", "Queue")
    field(page, "Select the jobs on this page").check()
    button(page, "Retry").click()
    press_unanswered(browsers, page, "Retry 2 jobs")
    send_dialog(page, "Retry 2 jobs")
    expect(page.get_by_text("2 jobs had been retried already.")).to_be_visible()
    assert server.ask("admin", "{ jobs { totalCount } }")["totalCount"] == 3


def test_a_booking_from_the_request_to_its_cancelling(server, browsers):
    server.ask("admin", 'mutation { startDrain(node: "old-2", note: "New <b>fans</b>") { note } }')
    borrower = server.submit("ben", "asr", 8, CHECKPOINTING, name="borrower")
    server.await_output(borrower, "ready")
    now = datetime.now(ZONE)
    span = now, now + timedelta(days=2)

    owner = browsers.open(server, "olu", "/calendar")
    dialog = fill_booking(owner, 6, *span)
    clash = "It would break the guarantee of Speech. At most 4 GPUs would fit at that time."
    expect(dialog.get_by_role("status")).to_contain_text(clash)
    field(dialog, "Reason, for the admin").fill("A deadline")
    assert_accessible(owner)
    send_dialog(owner, "Send the request")

    admin = browsers.open(server, "admin", "/approvals")
    asked = admin.get_by_role("article", name="olu asks for a booking")
    expect(asked).to_contain_text("6 × test")
    expect(asked).to_contain_text(clash)
    expect(button(asked, "Reject")).to_be_enabled()
    expect(button(asked, "Approve")).to_be_disabled()
    button(asked, "Reject").click()
    expect(asked).to_have_count(0)

    dialog = fill_booking(owner, 6, *span)
    button(dialog, "Make it 4").click()
    expect(dialog.get_by_role("status")).to_contain_text("It fits")
    field(dialog, "What it is for").fill("The <i>final</i> run")
    field(dialog, "Reason, for the admin").fill("A smaller deadline")
    send_dialog(owner, "Send the request")
    button(asked, "Approve").click()

    bar = track(owner, "test").get_by_role("button", name="Vision · 4 GPUs")
    expect(bar).to_be_visible()
    expect(owner.get_by_role("img", name="Now")).to_be_visible()
    expect(track(owner, "old")).to_contain_text("Closed outside its windows: Every day 08:00–22:00")
    track(owner, "old").get_by_role("button", name="Maintenance · old-2 · 4 GPUs").press("Enter")
    expect(owner.get_by_role("dialog")).to_contain_text("New <b>fans</b>")
    owner.keyboard.press("Escape")

    rival = browsers.open(server, "ben", f"/jobs/{borrower}")
    expect(rival.get_by_role("region", name="Timeline")).to_contain_text("Its GPUs were booked")
    expect(rival.get_by_text(re.compile("Team Vision has booked 4 × test until .* are kept for it."))).to_be_visible()
    visit(rival, "/notifications", "Notifications")
    expect(rival.get_by_role("article")).to_contain_text("Team Vision has booked its test GPUs.")
    visit(rival, "/calendar", "Calendar")
    expect(row(rival, "Vision")).to_contain_text("The <i>final</i> run")
    await_loaded(rival)
    expect(rival.get_by_role("button", name=re.compile("Book GPUs|Cancel"))).to_have_count(0)

    server.reach(server.submit("ana", "detector", 1), "RUNNING")
    cells = row(owner, "Vision").get_by_role("cell")
    expect(cells.nth(2)).to_have_text("1 of 4")
    # Three idle GPUs make a hundredth of an hour in seconds.
    expect(cells.nth(4)).to_have_text(re.compile(r"^0\.\d*[1-9]$"))
    assert_accessible(owner)

    bar.click()
    button(owner.get_by_role("dialog"), "Cancel booking 1").click()
    send_dialog(owner, "Cancel the booking")
    expect(owner.get_by_text("Nothing is booked from now on")).to_be_visible()
    owner.get_by_label("Show past and cancelled").click()
    expect(row(owner, "Vision")).to_contain_text("Cancelled")
    expect(button(owner, "Cancel booking 1")).to_have_count(0)


def test_an_admin_books_and_the_page_keeps_up_with_what_others_do(server, browsers):
    monday = next_years_monday()
    page = browsers.open(server, "admin", "/calendar?date=2026-02-31&view=year")
    dialog = fill_booking(page, 4, monday + timedelta(days=2), monday)
    expect(dialog.get_by_role("status")).to_contain_text("must be after its start")
    field(dialog, "To").fill(f"{monday + timedelta(days=3):%Y-%m-%dT%H:%M}")
    field(dialog, "Team").select_option("vision")
    expect(dialog.get_by_role("status")).to_contain_text("GPU-hours: 96.")
    send_dialog(page, "Book")

    bar = track(page, "test").get_by_role("button", name="Vision · 4 GPUs")
    expect(bar).to_be_visible()
    whole, wednesday = track(page, "test").bounding_box(), bar.locator("[data-kind]").bounding_box()
    day = whole["width"] / 7
    assert (wednesday["x"] - whole["x"], wednesday["width"]) == pytest.approx((2 * day, day), abs=2)
    button(page, "Next week").click()
    expect(track(page, "test")).to_contain_text("Nothing in this week")
    page.get_by_text("Month", exact=True).click()
    expect(page).to_have_url(re.compile("view=month"))
    page.reload()
    expect(page.get_by_text(f"March {monday.year}")).to_be_visible()
    expect(bar).to_be_visible()

    server.apply("teams: [{key: speech, quota: {max_concurrent_gpus: 6, series: {test: {max_concurrent_gpus: 6}}}}]")
    expect(row(page, "Vision")).to_contain_text("It now breaks the guarantee of Speech. At most 2 GPUs")
    button(page, "Cancel booking 1").click()
    server.ask("olu", "mutation { cancelBooking(id: 1) { id } }")
    button(page, "Cancel the booking").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Booking 1 has been cancelled.")


def test_jobs_that_wait_for_a_coming_booking_say_when_it_begins(server, browsers):
    server.apply("settings: {preemption: false}")
    start = datetime.now(ZONE) + timedelta(hours=2)
    book(server, start, 3, gpus=8)
    outsider, own = server.submit("ben", "asr", 2, noBorrow=True), server.submit("ana", "detector", 6)
    page = browsers.open(server, "ben", f"/jobs/{outsider}")
    begins = f"from [^;]*{start:%H:%M}"
    expect(
        page.get_by_text(re.compile(f"Vision has booked 8 × test {begins}.* gone or paused in time"))
    ).to_be_visible()
    page.goto(f"/jobs/{own}")
    expect(
        page.get_by_text(re.compile(f"needs 6. F{begins[1:]}.*, jobs that fit in its team's booking pass"))
    ).to_be_visible()


def test_a_hundred_bookings_fit_a_dark_phone_in_chinese_and_none_covers_another(server, browsers):
    monday = next_years_monday()
    times = [[(monday + timedelta(hours=hour + end)).isoformat() for end in (0, 1)] for hour in range(100)]
    server.apply({"bookings": [{"team": "vision", "series": "test", "gpus": 1, "from": a, "to": b} for a, b in times]})
    options = {"viewport": PHONE, "color_scheme": "dark", "locale": "zh-CN"}
    page = browsers.open(server, "olu", f"/calendar?date={monday:%Y-%m-%d}", **options)
    expect(page.get_by_text("第 1 页，共 5 页")).to_be_visible()
    assert_accessible(page)
    track(page, "test").get_by_role("button", name="显示另外").click()
    bars = track(page, "test").get_by_role("button", name="Vision · 1 张卡")
    expect(bars).to_have_count(100)
    boxes = bars.evaluate_all("all => all.map((each) => each.getBoundingClientRect().toJSON())")
    assert not [
        (a, b) for a in boxes for b in boxes if a is not b and a["y"] == b["y"] and a["x"] <= b["x"] < a["right"]
    ]


def test_grants_raises_and_caps_are_put_into_words(server, browsers):
    now = datetime.now(ZONE)
    days = {"from": f"{now - timedelta(days=2):%Y-%m-%d}", "to": f"{now + timedelta(days=2):%Y-%m-%d}"}
    server.apply({"grants": [{"name": "pilot", "team": "vision", "amount": "0", **days}]})
    server.apply("teams: [{key: vision, monthly_budget: 100, member_gpus: {ana: 1}}]")
    job = server.submit("ana", "detector", 2)
    server.ask("ana", 'mutation($id: ID!) { requestException(jobId: $id, reason: "Please") { id } }', id=job)
    until = next_years_monday()
    asking = """mutation($until: DateTime) {
        requestBudget(team: "vision", budget: "250000000", reason: "A push", until: $until) { id } }"""
    server.ask("olu", asking, until=until.isoformat())
    book(server, until, 2)

    page = browsers.open(server, "olu", "/approvals")
    exception = page.get_by_role("article", name="ana asks for an exception")
    expect(exception).to_contain_text("The grant pilot is spent: $0.00 of $0.00.")
    expect(exception).to_contain_text("Team Vision lets the submitter use 1 GPU, and they are using 0")
    visit(page, "/notifications", "Notifications")
    page.get_by_role("link", name="admin booked GPUs for Vision").click()
    expect(track(page, "test").get_by_role("button", name="Vision · 4 GPUs")).to_be_visible()

    page = browsers.open(server, "admin", "/approvals")
    budget, when = page.get_by_role("article", name="the team's budget"), f"Mar {until.day}, {until.year}, 00:00"
    expect(budget).to_contain_text(f"UntilMar {until.day}, ")
    button(budget, "Approve").click()
    expect(budget).to_have_count(0)
    visit(page, "/admin/audit", "Audit log")
    for summary, words in {
        "monthly budget, raises": f"Monthly budget: $250.00 until {when}:00 Asia/Shanghai, then $100.00",
        "Created booking 1": f"From{when}:00 Asia/Shanghai",
        "Created grant pilot": "Amount$0.00",
    }.items():
        entry = page.locator("details").filter(has_text=summary)
        entry.locator("summary").click()
        expect(entry).to_contain_text(words)
