"""Watching, submitting and controlling jobs in the browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, assert_accessible
from tests.support.console_cluster import two_teams
from tests.support.pages import button, field, row
from tests.support.server import CHECKPOINTING, FOREVER

HOSTILE = '<img src=x onerror="alert(1)"> {{series}} $t(title)'


@pytest.fixture(scope="module")
def shared_server():
    with two_teams() as server:
        # A resumed job here ends at once, and a third toast would fold the two that the tests read into a count.
        quiet = "mutation { setNotificationChoices(choices: [{kind: JOB_ENDED, console: false}]) { __typename } }"
        server.ask("ana", quiet)
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.ask("ana", "mutation { markNotificationsRead }")
    yield shared_server
    shared_server.cancel_all()


def test_a_job_from_a_script_appears_and_changes_state_with_no_reload(server, browsers):
    page = browsers.open(server, "ana", "/queue")
    expect(page.get_by_text("Nothing is queued or running")).to_be_visible()
    page.evaluate("window.sameDocument = true")

    first = server.submit("ana", "detector", 4, name="first", timeLimit="2h")
    server.submit("ben", "asr", 4, name="second", timeLimit="3h")
    server.submit("admin", "asr", 4, name="third")
    expect(row(page, "first")).to_contain_text("Running for")
    expect(row(page, "third")).to_contain_text("Needs 4 × test; 0 of 8 free.")
    expect(row(page, "third")).to_contain_text("No. 1 in the queue · expected in 2 hr.")
    expect(row(page, "first").get_by_role("checkbox")).to_be_visible()
    expect(row(page, "second").get_by_role("checkbox")).to_have_count(0)

    server.act("ana", "cancel", first)
    expect(row(page, "first")).to_have_count(0)
    expect(row(page, "third")).to_contain_text("Reclaimable")
    assert page.evaluate("window.sameDocument")


def test_a_reclaimed_member_sees_the_toast_and_the_resume_and_hostile_text_stays_text(server, browsers):
    script = f"printf '%s\\n\\033[31mred\\033[0m\\n10%%\\r99%%\\n' \"$0\"; {CHECKPOINTING[2]}"
    borrower = server.submit("ana", "detector", 8, ["sh", "-c", script, HOSTILE], name=HOSTILE)
    page = browsers.open(server, "ana", f"/jobs/{borrower}")
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    expect(page.get_by_role("log")).to_have_text(f"{HOSTILE}\nred\n99%\nready")
    expect(page.get_by_text("1 progress update that was written over is left out.")).to_be_visible()
    expect(page.get_by_text("Its team is borrowing.")).to_be_visible()

    taker = server.submit("ben", "asr", 4)
    toast = page.get_by_role("alert").filter(has_text=f"{HOSTILE} #{borrower} was reclaimed")
    expect(toast).to_contain_text("Team Speech needed the test GPUs that it had borrowed.")
    expect(page.get_by_role("region", name="Why it waits")).to_contain_text("Needs 8 × test; 4 of 8 free.")

    server.act("ben", "cancel", taker)
    expect(page.get_by_role("alert").filter(has_text="is running again")).to_be_visible()
    expect(page.get_by_role("log")).to_contain_text("resumed")
    timeline = page.get_by_role("region", name="Timeline")
    expect(timeline).to_contain_text(re.compile("Attempt 1 · Reclaimed for Speech.*Asia/Shanghai.*Attempt 2"))
    expect(page.locator("img[src=x]")).to_have_count(0)

    page.get_by_role("link", name="Notifications: 2 unread").click()
    button(page, "Mark all as read").click()
    expect(page.get_by_role("link", name="Notifications: 0 unread")).to_be_visible()


def test_a_lost_connection_is_shown_and_heals_with_nothing_missed(server, browsers):
    borrower = server.submit("ana", "detector", 8, CHECKPOINTING, name="borrower")
    page = browsers.open(server, "ana", "about:blank")
    sockets, is_cut = [], False

    def relay(socket):
        if is_cut:
            socket.close(code=4000)
        else:
            socket.connect_to_server()
            sockets.append(socket)

    page.route_web_socket("**/graphql", relay)
    page.goto(f"/jobs/{borrower}")
    expect(page.get_by_role("log")).to_have_text("ready")

    is_cut = True
    sockets[-1].close(code=4000)
    expect(page.get_by_text("Connection lost.")).to_be_visible()
    server.reach(server.submit("ben", "asr", 4, ["true"]), "SUCCEEDED")
    server.reach(borrower, "SUCCEEDED")
    expect(page.get_by_role("alert")).to_have_count(0)

    is_cut = False
    expect(page.get_by_role("alert")).to_have_text([re.compile("was reclaimed"), re.compile("is running again")])
    expect(page.get_by_text("Connection lost.")).to_be_hidden()
    expect(page.get_by_role("log")).to_have_text("ready\nresumed")
    expect(page.get_by_text("Succeeded")).to_be_visible()


def test_the_form_says_what_would_happen_and_keeps_what_was_typed(server, browsers):
    page = browsers.open(server, "ben", "/submit")
    verdict = page.get_by_role("region", name="If you submit it now")
    line = """printf '%s|' "two words" it\\'s ''"""
    field(page, "Command").fill(line)
    field(page, "GPUs").fill("6")
    expect(verdict).to_contain_text("It would be refused.")
    expect(verdict).to_contain_text("$15.00 / h")
    button(page, "Submit").click()
    refusal = "The submitter may use 4 GPUs and is using 0; this job needs 6."
    expect(page.get_by_role("alert")).to_contain_text(refusal)
    expect(page.get_by_role("table", name="My refused submissions")).to_contain_text(refusal)

    button(verdict, "Ask for more quota").click()
    field(page, "GPUs at once").fill("6")
    field(page, "Reason").fill("A larger model")
    assert_accessible(page)
    button(page, "Send the request").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    (asked,) = server.ask("ben", "{ approvals(filter: {mine: true}) { nodes { id quotaChanges } } }")["nodes"]
    assert asked["quotaChanges"] == {"max_concurrent_gpus": 6}
    server.ask("admin", "mutation($id: ID!) { decideApproval(id: $id, approve: true) { id } }", id=asked["id"])
    expect(verdict).to_contain_text("It would start at once.")
    expect(page.get_by_text("The job was refused.")).to_have_count(0)

    limit = field(page, "Time limit")
    limit.fill("soon")
    limit.press("Enter")
    expect(limit).to_have_accessible_description(re.compile("'soon' is not a duration"))
    expect(field(page, "Command")).to_have_value(line)
    limit.fill("1h")
    limit.press("Enter")
    expect(page.get_by_role("log")).to_have_text("two words|it's||")

    page.get_by_role("link", name="Edit a copy").click()
    expect(limit).to_have_value("1h")
    expect(field(page, "Command")).to_have_value("""printf '%s|' 'two words' 'it'\\''s' ''""")
    field(page, "Command").fill("echo $GREETING | tr a-z A-Z")
    field(page, "Environment variables").fill("GREETING=a=b")
    button(page, "Submit").click()
    expect(page.get_by_role("log")).to_have_text("A=B")


def test_a_job_is_excepted_paused_resumed_cancelled_and_retried_from_its_page(server, browsers):
    id = server.submit("ana", "detector", 8, noBorrow=True)
    page = browsers.open(server, "ana", f"/jobs/{id}")
    expect(page.get_by_text("Team Vision is guaranteed 4 GPUs and is using 0; this job needs 8")).to_be_visible()
    button(page, "Ask for an exception").click()
    field(page, "Reason").fill("A deadline")
    button(page, "Send the request").click()
    expect(page.get_by_text("It is with admin")).to_be_visible()
    button(page, "Withdraw").click()
    expect(button(page, "Ask for an exception")).to_be_visible()

    button(page, "Pause").click()
    expect(page.get_by_text("Paused until someone resumes it")).to_be_visible()
    button(page, "Resume").click()
    expect(page.get_by_role("region", name="Why it waits")).to_be_visible()
    button(page, "Cancel").click()
    button(page, "Cancel the job").click()
    button(page, "Retry").click()
    expect(page.get_by_role("region", name="Details")).to_contain_text(f"Retry ofJob {id}")

    stranger = browsers.open(server, "ben", f"/jobs/{id}")
    expect(stranger.get_by_text("The command and logs are private")).to_be_visible()
    expect(stranger.get_by_role("main").get_by_role("button")).to_have_count(0)
    assert "$" not in stranger.get_by_role("main").inner_text()


def test_ten_thousand_jobs_are_paged_filtered_through_the_address_and_acted_on_together(server, browsers):
    held = {"project": "detector", "profile": "test", "gpus": 8, "noBorrow": True, "command": FOREVER}
    for start in range(0, 10_000, 1_000):
        jobs = [held | {"name": f"sweep-{number:04}"} for number in range(start, start + 1_000)]
        server.ask("admin", "mutation($jobs: [SubmitJobInput!]!) { submitJobs(inputs: $jobs) { id } }", jobs=jobs)
    page = browsers.open(server, "admin", "/queue")
    expect(page.get_by_text("10,000 jobs")).to_be_visible()
    expect(page.get_by_role("row")).to_have_count(51)
    button(page, "Next").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("sweep-0050")
    page.get_by_role("link", name="sweep-0050").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("sweep-0050")
    page.go_back()
    expect(page.get_by_text("Page 2 of 200", exact=True)).to_be_visible()

    page.get_by_role("searchbox").fill("sweep-7")
    expect(page).to_have_url(re.compile(r"/queue\?search=sweep-7$"))
    expect(page.get_by_text("Page 1 of 20", exact=True)).to_be_visible()
    page.reload()
    field(page, "Select the jobs on this page").check()
    button(page, "Select all 1,000").click()
    # A thousand jobs take the server far longer than a page does, and on a busy machine it makes such work give way.
    bulk_ms = 4 * PATIENCE_MS
    expect(page.get_by_text("1,000 selected")).to_be_visible(timeout=bulk_ms)
    button(page, "Cancel").click()
    button(page, "Cancel 1,000 jobs").click()
    expect(page.get_by_text("No job matches")).to_be_visible(timeout=bulk_ms)
    assert server.ask("admin", "{ jobs(filter: {states: [QUEUED]}) { totalCount } }")["totalCount"] == 9_000
