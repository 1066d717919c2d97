"""Cordons, planned drains and idle GPUs in the browser."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.nvml import FakeNvml
from tests.support.pages import button, field, row, send_dialog, visit
from tests.support.server import Server
from tests.support.waiting import until

ZONE = ZoneInfo("Asia/Shanghai")
# The series is the one that the server finds. At a dollar a GPU-second, a moment costs whole cents.
CLUSTER = """
settings: {grace_period: 2s, timezone: Asia/Shanghai}
series: [{id: h100, nodes: [{name: gpu-1, gpus: 4, devices: [0, 1, 2, 3]}]}]
rates: [{series: h100, price: "3600"}]
teams:
  - {key: vision, members: {ana: member}, projects: [detector]}
  - {key: speech, members: {ben: member}, projects: [asr]}
users: [{username: ana}, {username: ben}]
"""


@pytest.fixture(scope="module")
def gpus(tmp_path_factory):
    return FakeNvml(tmp_path_factory.mktemp("nvml"))


@pytest.fixture(scope="module")
def shared_server(gpus):
    with Server(**gpus.env) as server:
        server.apply(CLUSTER)
        yield server


@pytest.fixture
def server(shared_server):
    yield shared_server
    shared_server.cancel_all()


def survey(server):
    """Sooner than its next turn."""
    server.ask("admin", 'mutation { runBackgroundTask(name: "gpus") { __typename } }')


def measure(server, job, attempt):
    def is_sampled():
        survey(server)
        use = server.job(job, fields="gpuUse { latest { attempt } }")["gpuUse"]
        return use and use["latest"] == {"attempt": attempt}

    until(f"attempt {attempt} is measured", is_sampled)


def test_an_admins_cordon_and_the_servers_are_shown_and_lifted(server, gpus, browsers):
    page = browsers.open(server, "admin", "/admin/hardware")
    button(page, "Cordon gpu-1").click()
    field(page, "Where").select_option(label="GPU 0 of gpu-1")
    field(page, "Note").fill("A loud <b>fan</b>")
    send_dialog(page, "Cordon")
    expect(row(page, "GPU 0 of gpu-1")).to_contain_text("A loud <b>fan</b>")

    job = server.submit("ana", "detector", 4, profile="h100")
    visit(page, f"/jobs/{job}", "sleep")
    expect(page.get_by_text("h100 GPUs that it could use are cordoned: A loud <b>fan</b>")).to_be_visible()

    gpus.set(3, lost=True)
    survey(server)
    expect(page.get_by_text("The server cordoned GPU 3 of gpu-1")).to_be_visible()
    visit(page, "/", "Overview")
    expect(page.get_by_role("img", name="gpu-1").locator("[data-kind=cordoned]")).to_have_count(2)
    needs = page.get_by_role("region", name="What needs me?")
    expect(needs).to_contain_text("Still cordoned by an admin: GPU 0 of gpu-1.")
    needs.get_by_role("link", name="The server has cordoned faulty hardware: GPU 3 of gpu-1 (No answer).").click()
    expect(row(page, "GPU 3 of gpu-1")).to_contain_text("No answer")
    assert_accessible(page)

    gpus.set(3, lost=False)
    for index in 0, 3:
        button(page, f"Uncordon GPU {index} of gpu-1").click()
        send_dialog(page, "Uncordon")
    server.reach(job, "RUNNING")


def test_a_drain_is_planned_in_the_services_zone_and_called_off(server, browsers):
    begins = (datetime.now(ZONE) + timedelta(hours=3)).replace(second=0, microsecond=0)
    ends = begins + timedelta(hours=2)
    page = browsers.open(server, "admin", "/admin/hardware", timezone_id="America/New_York")
    button(page, "Drain gpu-1").click()
    preview = page.get_by_role("dialog").get_by_text("No job would start, be paused")
    expect(preview).to_be_visible()
    field(page, "Note").fill("New drivers")
    field(page, "From").fill(f"{begins:%Y-%m-%dT%H:%M}")
    field(page, "Until").fill(f"{begins - timedelta(hours=1):%Y-%m-%dT%H:%M}")
    expect(preview).to_have_count(0)
    button(page, "Plan the drain").click()
    expect(field(page, "Until")).to_have_accessible_description(re.compile("after the drain begins"))
    field(page, "Until").fill(f"{ends:%Y-%m-%dT%H:%M}")
    send_dialog(page, "Plan the drain")
    expect(row(page, "New drivers")).to_contain_text("Planned")
    (drain,) = server.ask("admin", "{ drains(planned: true) { since until } }")
    assert list(map(datetime.fromisoformat, drain.values())) == [begins, ends]

    job = server.submit("ana", "detector", profile="h100", timeLimit="8h")
    visit(page, f"/jobs/{job}", "sleep")
    waiting = page.get_by_role("region", name="Why it waits")
    expect(waiting).to_contain_text(re.compile(f"have maintenance from .*{begins:%H:%M}.*: New drivers"))
    expect(waiting).to_contain_text(re.compile(f"Clears at .*{ends:%H:%M}.* if it were resumable"))
    visit(page, f"/calendar?date={begins:%Y-%m-%d}", "Calendar")
    times = re.compile(f"Maintenance · gpu-1 · 4 GPUs, .*{begins:%H:%M}.*{ends:%H:%M}")
    expect(page.get_by_role("button", name=times)).to_be_visible()

    visit(page, "/admin/hardware", "Hardware")
    button(page, "Call off").click()
    send_dialog(page, "Call off")
    server.reach(job, "RUNNING")


def test_an_idle_job_shows_its_use_and_cost_on_its_page_and_in_usage(server, browsers):
    # It is over before the second reading that a sample needs.
    unmeasured = server.submit("admin", "default", command=["true"], profile="h100")
    server.reach(unmeasured, "SUCCEEDED")
    job = server.submit("ben", "asr", 2, profile="h100", name="left open")
    measure(server, job, 1)
    page = browsers.open(server, "ben", f"/jobs/{job}", viewport=PHONE)
    panel = page.get_by_role("region", name="GPU use")
    expect(page.get_by_text("All its GPUs have been idle since")).to_be_visible()
    # Each M of a path lifts the pen.
    line = panel.get_by_role("figure", name="Utilisation").locator(".recharts-area-curve")
    expect(line).to_have_attribute("d", re.compile("^M[^M]+$"))
    server.act("ben", "pause", job)
    server.act("ben", "resume", job)
    measure(server, job, 2)
    assert_accessible(page)
    later = browsers.open(server, "ben", "/queue")
    later.clock.set_fixed_time(datetime.now(ZONE) + timedelta(minutes=11))
    visit(later, "/", "Overview")
    expect(later.get_by_role("link", name="left open is leaving its GPUs idle.")).to_be_visible()

    server.cancel_all()
    expect(page.get_by_text("All its GPUs have been idle since")).to_have_count(0)
    expect(line).to_have_attribute("d", re.compile("^(M[^M]+){2}$"))
    micros = int(server.job(job, fields="gpuUse { idleAmount }")["gpuUse"]["idleAmount"])
    assert micros > 10_000
    cost = f"${(micros + 5_000) // 10_000 / 100:,.2f}"
    expect(panel).to_contain_text(f"Idle cost{cost}")

    visit(page, "/usage?by=user", "Usage")
    expect(row(page.get_by_role("table", name="By user"), "ben")).to_contain_text(cost)
    expect(row(page.get_by_role("table", name="Idlest jobs"), "left open")).to_contain_text(cost)

    other = browsers.open(server, "ana", "/usage?by=user")
    expect(row(other.get_by_role("table", name="By user"), "admin")).to_contain_text("Not measured")
    expect(row(other, "left open")).to_contain_text("Cost not shown")
    other.get_by_role("link", name="left open").click()
    expect(other.get_by_role("region", name="GPU use")).to_contain_text("Idle costCost not shown")
    visit(other, f"/jobs/{unmeasured}", "true")
    expect(other.get_by_role("region", name="GPU use")).to_contain_text("Not measured.")
