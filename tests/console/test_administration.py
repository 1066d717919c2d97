"""An admin's work in the browser, from an empty installation on."""

import re
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.console_cluster import two_teams
from tests.support.pages import button, choose, field, row, send_dialog, visit
from tests.support.server import Server


@pytest.fixture(scope="module")
def shared_server():
    with two_teams() as server:
        yield server


@pytest.fixture
def server(shared_server):
    yield shared_server
    shared_server.cancel_all()


def test_an_admin_takes_an_empty_installation_to_a_running_job(browsers):
    with Server() as server:
        page = browsers.open(server, "admin")
        page.get_by_role("listitem").filter(has_text="Register your GPUs").get_by_role("link").click()
        button(page, "Add series").click()
        field(page, "Id").fill("h100")
        field(page, "GPUs on each node").fill("4")
        assert_accessible(page)
        send_dialog(page, "Add series")

        page.get_by_role("link", name="Users", exact=True).click()
        button(page, "Add user").click()
        field(page, "Username").fill("mia")
        send_dialog(page, "Add user")
        expect(row(page, "mia")).to_contain_text("No quota")
        choose(page, "mia", "Edit quota")
        field(page, "GPUs at once").fill("2")
        send_dialog(page, "Save")
        expect(row(page, "mia")).to_contain_text("2 GPUs")
        choose(page, "mia", "Make a sign-in link")
        link = page.get_by_role("dialog").locator("code").inner_text()
        button(page.get_by_role("dialog"), "Close").click()

        page.get_by_role("link", name="Teams and projects").click()
        button(page, "New team").click()
        key = field(page, "Key")
        key.fill("Robot Lab")
        field(page, "Display name").fill("Robots")
        button(page, "Create").click()
        expect(key).to_have_accessible_description(re.compile("'Robot Lab' is not 1 to 64 of a-z"))
        expect(key).to_be_focused()
        key.fill("robots")
        send_dialog(page, "Create")
        page.get_by_role("link", name="Robots").click()
        button(page, "Add member").click()
        page.get_by_role("combobox", name="User").fill("mi")
        page.get_by_role("option", name="mia").click()
        send_dialog(page, "Add member")
        button(page, "New project").click()
        field(page, "Name").fill("arm")
        send_dialog(page, "Create")

        member = browsers.open(server, None, link)
        member.get_by_role("navigation").get_by_role("link", name="Submit a job").click()
        member.get_by_role("combobox", name="Project").click()
        member.get_by_role("option", name="arm").click()
        field(member, "Command").fill("sh -c 'echo under way; sleep 600'")
        button(member, "Submit").click()
        expect(member.get_by_role("log")).to_contain_text("under way")
        assert server.reach("1", "RUNNING")["team"] == {"key": "robots"}
        expect(row(page, "h100").get_by_role("cell").last).to_have_text("1")
        # Before the server goes, which the pages would log.
        page.close()
        member.close()


def test_a_quota_shows_which_job_it_would_pause_and_start_before_it_is_saved(server, browsers):
    holder = server.submit("ana", "detector", 4, name="holder")
    server.reach(holder, "RUNNING")
    server.reach(server.submit("ben", "asr", 4, name="first"), "RUNNING")
    taker = server.submit("admin", "asr", 4, name="taker")
    server.apply("teams: [{key: speech, quota: {max_concurrent_gpus: 8}}]")
    page = browsers.open(server, "admin", "/teams/vision")
    button(page, "Edit quota").click()
    preview = page.get_by_role("region", name="If you save this now")
    expect(preview).to_contain_text("No job would start, be paused or be newly held.")

    field(page, "GPUs at once").fill("0")
    expect(preview.get_by_label("1 job would be paused")).to_contain_text(re.compile("holder.*Reclaimed for Speech"))
    expect(preview.get_by_label("1 job would start")).to_contain_text("taker")
    assert_accessible(page)
    assert [server.job(id)["state"] for id in (holder, taker)] == ["RUNNING", "QUEUED"]

    send_dialog(page, "Save")
    server.reach(taker, "RUNNING")
    assert server.job(holder)["attempts"][0]["endedBy"] == "RECLAIMED"

    page.get_by_role("navigation").get_by_text("More").press("Enter")
    page.get_by_role("link", name="Audit log").click()
    field(page, "Search the log").fill("changed vision quota")
    expect(page.get_by_role("main").locator("summary:has(time)")).to_have_count(1)
    page.get_by_text("Changed team vision: quota").click()
    expect(row(page, "GPUs at once").get_by_role("cell")).to_have_text(["Quota › GPUs at once", "4", "0"])
    assert_accessible(page)


def test_a_drain_is_previewed_shown_until_empty_and_ended(server, browsers):
    job = server.submit("ben", "asr", 2, name="in the way")
    server.reach(job, "RUNNING")
    page = browsers.open(server, "admin", "/admin/hardware")
    button(page, "Drain test-1").click()
    expect(page.get_by_label("1 job would be paused")).to_contain_text("in the way")
    field(page, "Note").fill("Fan swap")
    send_dialog(page, "Drain")
    expect(row(page, "Fan swap")).to_contain_text("Empty")

    button(page, "End drain").click()
    expect(page.get_by_label("1 job would start")).to_contain_text("in the way")
    send_dialog(page, "End drain")
    assert [attempt["endedBy"] for attempt in server.reach(job, "RUNNING")["attempts"]] == ["DRAINED", None]


def test_settings_keep_what_was_typed_and_save_only_that(server, browsers):
    page = browsers.open(server, "admin", "/admin/settings")
    expiry = field(page, "Requests expire after")
    expiry.fill("soon")
    field(page, "Order of the queue").select_option("FIFO")
    button(page, "Save").click()
    expect(expiry).to_have_accessible_description(re.compile("soon"))

    server.apply("settings: {max_grace_period: 7m}")
    expect(field(page, "Longest grace period")).to_have_value("7m")
    expiry.fill("90m")
    button(page, "Save").click()
    expect(page.get_by_text("The settings are saved.")).to_be_visible()
    saved = server.ask("admin", "{ settings { approvalTtl queuePolicy maxGracePeriod } }")
    assert saved == {"approvalTtl": "1h30m", "queuePolicy": "FIFO", "maxGracePeriod": "7m"}


def test_soft_mode_reports_what_it_let_through_and_is_left_after_a_preview(server, browsers):
    server.apply("settings: {enforce: false}")
    server.reach(server.submit("ben", "asr", 6, name="over"), "RUNNING")
    server.submit("ben", "asr", 3, name="behind")
    page = browsers.open(server, "admin", "/admin/settings/soft-mode?show=byUser")
    expect(row(page, "ben").get_by_role("cell").nth(1)).to_have_text("2")

    button(page, "Start enforcing").click()
    expect(page.get_by_label("1 job would be newly held")).to_contain_text(re.compile("behind.*GPU limit"))
    send_dialog(page, "Start enforcing")
    expect(page.get_by_text("Nothing is enforced.")).to_have_count(0)


def test_a_later_price_is_previewed_and_begins_on_the_wall_clock_of_the_service(server, browsers):
    page = browsers.open(server, "admin", "/admin/prices", timezone_id="America/New_York")
    button(page, "Add a price").click()
    price = field(page, "Price per GPU-hour")
    price.fill("2,750")
    button(page, "Add this price for good").click()
    expect(price).to_have_accessible_description(re.compile("Give an amount such as 2.50"))
    price.fill("2.750001")
    field(page, "From (Asia/Shanghai)").fill("2099-01-01T00:00")
    expect(page.get_by_role("dialog")).to_contain_text("test would go from $2.50 to $2.750001 on Jan 1, 2099, 00:00")
    send_dialog(page, "Add this price for good")
    expect(row(page, "$2.750001")).to_contain_text("Upcoming")
    added = server.ask("admin", "{ rates { pricePerHour effectiveFrom } }")[-1]
    assert added == {"pricePerHour": "2750001", "effectiveFrom": "2098-12-31T16:00:00.000000+00:00"}


def test_a_cluster_file_is_applied_only_after_its_dry_run_and_is_exported(server, browsers):
    page = browsers.open(server, "admin", "/admin/files")
    text = field(page, "YAML")
    text.fill("teams: [{key: speech, budget: 10}]")
    button(page, "Show what would change").click()
    expect(page.get_by_text("unknown key 'budget'")).to_be_visible()

    saved_on_windows = '\ufeffteams:\r\n  - {key: speech, monthly_budget: "1234.50"}\r\n'.encode()
    page.locator("[type=file]").set_input_files({"name": "a.yaml", "mimeType": "text/yaml", "buffer": saved_on_windows})
    expect(text).to_have_value(re.compile("^teams:.*1234.50", re.DOTALL))
    button(page, "Show what would change").click()
    expect(row(page, "Monthly budget")).to_contain_text("$1,234.50")
    assert server.ask("admin", '{ team(key: "speech") { monthlyBudget } }') == {"monthlyBudget": None}
    send_dialog(page, "Apply")

    with page.expect_download() as download:
        button(page, "Export").click()
    teams = {team["key"]: team for team in yaml.safe_load(Path(download.value.path()).read_text())["teams"]}
    assert teams["speech"]["monthly_budget"] == "1234.50"


def test_windows_and_profiles_are_made_and_removed(server, browsers):
    server.apply("series: [{id: spare, nodes: 1, gpus_per_node: 2}]")
    page = browsers.open(server, "admin", "/admin/hardware")
    series = page.get_by_role("region", name="spare", exact=True)
    button(series, "Edit").click()
    button(page, "Add a window").click()
    field(page, "Closes").fill("25:00")
    button(page, "Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Time windows 1 › To: '25:00'")
    field(page, "Closes").fill("24:00")
    page.get_by_role("checkbox", name="Sun").uncheck()
    send_dialog(page, "Save")
    expect(series).to_contain_text("Mon Tue Wed Thu Fri Sat 20:00\N{EN DASH}24:00")

    button(page, "Add profile").click()
    field(page, "Id").fill("pair")
    page.get_by_role("combobox", name="Series").select_option("spare")
    field(page, "GPUs").fill("2")
    send_dialog(page, "Add profile")
    expect(row(page, "pair")).to_contain_text("2 \N{MULTIPLICATION SIGN} spare")
    choose(page, "spare", "Delete")
    button(page, "Delete").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("named in the profile pair")
    button(page, "Cancel").click()
    for subject in "pair", "spare":
        choose(page, subject, "Delete")
        send_dialog(page, "Delete")
    assert server.ask("admin", "{ profiles { id } }") == [{"id": "test"}]


def test_cpus_given_to_a_series_are_asked_for_and_waited_for_by_jobs_with_no_gpu(server, browsers, request):
    request.addfinalizer(lambda: server.apply("series: [{id: test, cpus_per_node: null}]"))
    page = browsers.open(server, "admin", "/admin/hardware")
    button(page.get_by_role("region", name="test"), "Edit").click()
    field(page, "CPUs per node").fill("16")
    send_dialog(page, "Save")
    server.submit("ana", "detector", 0, cpus=6)
    expect(row(page, "test-1")).to_contain_text("10 of 16")

    visit(page, "/submit", "Submit a job")
    field(page, "GPUs").fill("0")
    field(page, "Command").fill("true")
    button(page, "More options").click()
    field(page, "CPUs per node").fill("9")
    expect(page.get_by_text("is 8. A job with no GPU may take half of a node.")).to_be_visible()
    field(page, "CPUs per node").fill("4")
    button(page, "Submit").click()
    expect(page.get_by_role("region", name="Why it waits")).to_contain_text("too few CPUs to spare")
    expect(page.get_by_text("No GPU (test)")).to_be_visible()


def test_an_admin_is_warned_of_the_shared_account_and_gives_a_person_their_own(server, browsers):
    page = browsers.open(server, "admin", "/admin/users")
    expect(page.get_by_text("Everyone's jobs share one account.")).to_be_visible()
    choose(page, "ben", "Edit")
    account = field(page, "Unix account")
    account.fill("ben smith")
    button(page, "Save").click()
    expect(account).to_have_accessible_description(re.compile("'ben smith' is not an account's name"))
    account.fill("1500:100")
    field(page, "Access to Ray").check()
    send_dialog(page, "Save")
    assert server.ask("ben", "{ me { unixUser rayAccess } }") == {"unixUser": "1500:100", "rayAccess": True}


def test_a_quota_request_shows_what_would_change_and_approving_applies_it(server, browsers):
    limits = {"maxConcurrentGpus": 6, "series": [{"series": "test", "dailyGpuHours": 12}]}
    server.ask(
        "ana", 'mutation($quota: QuotaInput!) { requestQuota(quota: $quota, reason: "Less") { id } }', quota=limits
    )
    page = browsers.open(server, "admin", "/approvals?show=all")
    request = page.get_by_role("article")
    expect(request).to_contain_text(re.compile("GPUs at once8.*6GPU-hours a day, testNo limit.*12"))
    request.get_by_role("textbox").fill("Thank you")
    button(request, "Approve").click()
    expect(request).to_contain_text(re.compile("Approved.*GPU-hours a day, test12.*Decided byadminNoteThank you"))
    assert server.ask("ana", "{ me { quota { maxConcurrentGpus } } }") == {"quota": {"maxConcurrentGpus": 6}}
