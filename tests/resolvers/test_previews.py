"""Expected starts, previews and the report on soft mode, on a live queue of real processes."""

from datetime import datetime, timedelta

import pytest

from tests.support.server import Server
from tests.support.waiting import until

CLUSTER = """
settings: {enforce: true, preemption: false, min_runtime: 0s, grace_period: 5s}
series: [{id: test, nodes: 2, gpus_per_node: 2}]
rates: [{series: test, price: "1"}]
users: [{username: ada, quota: {max_concurrent_gpus: 8}}, {username: bo, quota: {max_concurrent_gpus: 8}}]
teams:
  - {key: a, quota: {max_concurrent_gpus: 2}, monthly_budget: null, members: {ada: member}, projects: [a]}
  - {key: b, quota: {max_concurrent_gpus: 4}, members: {bo: member}, projects: [b]}
"""
EXPECTED = "queuePlace forecast { expectedStart status assumptions message }"
PREVIEW = """query($change: ChangeInput!) { previewChange(input: $change) {
    startCount starts { job { id } afterReclaim } pauseCount pauses { job { id } pausedBy reclaimedFor }
    waitCount newlyHeldCount waits { job { id } newlyHeld reasons { code inner { code } } } } }"""


@pytest.fixture(scope="module")
def running_server():
    with Server() as server:
        yield server


@pytest.fixture
def server(running_server):
    running_server.apply(CLUSTER)
    yield running_server
    running_server.cancel_all()


def run(server, user, project, gpus, **more):
    id = server.submit(user, project, gpus, **more)
    return id, started(server.reach(id, "RUNNING"))


def started(job):
    return datetime.fromisoformat(job["attempts"][0]["startedAt"])


def expected_start(server, id):
    forecast = until(
        "a forecast", lambda: (f := server.job(id, fields=EXPECTED)["forecast"])["status"] != "PENDING" and f
    )
    return forecast["expectedStart"] and datetime.fromisoformat(forecast["expectedStart"])


def test_waiting_jobs_have_a_place_and_a_start_that_follows_from_time_limits(server):
    running, since = run(server, "bo", "b", 4, timeLimit="1h")
    first, second = server.submit("bo", "b", 4, timeLimit="30m"), server.submit("bo", "b", 4)
    third, never = server.submit("bo", "b", 1), server.submit("ada", "a", 4)

    assert expected_start(server, first) == since + timedelta(hours=1)
    assert expected_start(server, second) == since + timedelta(minutes=90)
    waiting = [server.job(id, "ada", EXPECTED) for id in (first, second, third, never)]
    assert [job["queuePlace"] for job in waiting] == [1, 2, 3, 4]
    assert [job["forecast"]["status"] for job in waiting] == ["KNOWN", "KNOWN", "NO_TIME_LIMIT", "BLOCKED"]
    assert waiting[0]["forecast"]["assumptions"] == ["NO_NEW_JOBS", "NO_CHANGES", "TIME_LIMITS"]
    assert server.job(running, fields=EXPECTED) == {"queuePlace": None, "forecast": None}
    assert "Place in its series' queue: 2.\n  Expected to start at" in server.cli("why", second, user="bo").stdout
    assert f"{(since + timedelta(hours=1)).astimezone():%H:%M:%S}" in server.cli("queue").stdout

    server.act("bo", "cancel", first)
    until("the forecast follows", lambda: expected_start(server, second) == since + timedelta(hours=1))


def test_a_check_says_where_and_when_a_job_would_start_and_leaves_no_trace(server):
    check = f'{{ checkJob(input: {{project: "a", profile: "test", gpus: 2, command: ["true"]}}) {{ {EXPECTED} }} }}'
    assert server.ask("ada", check) == {"queuePlace": None, "forecast": None}
    _, since = run(server, "bo", "b", 4, timeLimit="1h")
    waiting = server.submit("bo", "b", 4, timeLimit="1h")
    found = until("a forecast", lambda: (c := server.ask("ada", check))["forecast"]["status"] == "KNOWN" and c)
    assert found["queuePlace"] == 2
    assert datetime.fromisoformat(found["forecast"]["expectedStart"]) == since + timedelta(hours=2)
    assert expected_start(server, waiting) == since + timedelta(hours=1)
    words = "submit", "--project", "a", "--profile", "test", "--dry-run", "true"
    assert "Expected to start at" in server.cli(*words, user="ada").stdout


def preview(server, **change):
    found = server.ask("admin", PREVIEW, change=change)
    assert [found[f"{what}Count"] for what in ("start", "pause", "wait")] == [
        len(found[what]) for what in ("starts", "pauses", "waits")
    ]
    return (
        {start["job"]["id"]: start["afterReclaim"] for start in found["starts"]},
        {pause["job"]["id"]: pause["reclaimedFor"] or pause["pausedBy"] for pause in found["pauses"]},
        {w["job"]["id"]: [(r["inner"] or r)["code"] for r in w["reasons"]] for w in found["waits"] if w["newlyHeld"]},
    )


def test_a_preview_shows_what_each_kind_of_change_would_do_and_does_none_of_it(server):
    running, _ = run(server, "ada", "a", 2)
    waiting = server.submit("ada", "a", 2)
    before = server.ask("admin", "{ clusterFile }")

    starts = {waiting: False}, {}, {}
    assert preview(server, teamQuota={"team": "a", "quota": {"maxConcurrentGpus": 4}}) == starts
    assert preview(server, settings={"enforce": False}) == starts
    assert preview(server, settings={"preemption": True}) == starts
    assert preview(server, teamBudget={"team": "a", "budget": "0"})[2] == {
        waiting: ["CONCURRENT_GPUS", "MONTHLY_BUDGET"]
    }
    assert preview(server, userQuota={"username": "ada"})[2] == {waiting: ["NO_QUOTA", "CONCURRENT_GPUS"]}
    assert preview(server, startDrain={}) == ({}, {running: "DRAINED"}, {waiting: ["MAINTENANCE"]})
    assert preview(server, startDrain={"node": "test-1"}) == ({waiting: False}, {running: "DRAINED"}, {})
    assert preview(server) == ({}, {}, {})

    assert server.ask("admin", "{ clusterFile }") == before
    assert [server.job(id)["state"] for id in (running, waiting)] == ["RUNNING", "QUEUED"]


def test_a_dry_run_names_the_reclaim_that_applying_then_makes(server):
    run(server, "bo", "b", 2)
    younger, _ = run(server, "bo", "b", 2)
    taker = server.submit("ada", "a", 2)
    change = "{settings: {preemption: true}, teams: [{key: b, quota: {max_concurrent_gpus: 2}}]}"

    assert preview(server, clusterFile=change) == ({taker: True}, {younger: "a"}, {})
    assert server.cli("apply", "-", "--dry-run", input=change).stdout.endswith(
        "On the live queue:\n"
        f"  1 job would start\n    {taker} sleep (ada, 2 test): once its GPUs are released\n"
        f"  1 job would be paused\n    {younger} sleep (bo, 2 test): reclaimed for a\n"
    )
    server.apply(change)
    server.reach(taker, "RUNNING")
    assert server.job(younger)["attempts"][0]["endedBy"] == "RECLAIMED"


def test_a_preview_lists_the_first_hundred_and_counts_them_all(server):
    run(server, "ada", "a", 2)
    inputs = [{"project": "a", "profile": "test", "gpus": 1 + n % 2, "command": ["true"]} for n in range(150)]
    jobs = server.ask("ada", "mutation($jobs: [SubmitJobInput!]!) { submitJobs(inputs: $jobs) { id } }", jobs=inputs)
    found = server.ask("admin", PREVIEW, change={"teamBudget": {"team": "a", "budget": "0"}})
    assert (found["waitCount"], found["newlyHeldCount"]) == (150, 150)
    assert [wait["job"] for wait in found["waits"]] == jobs[:100]


def test_a_preview_refuses_what_saving_would_and_is_for_admins(server):
    assert server.error("admin", PREVIEW, change={"teamQuota": {"team": "nobody"}})["code"] == "NOT_FOUND"
    assert "grace_period" in server.error("admin", PREVIEW, change={"settings": {"gracePeriod": "1h"}})["message"]
    assert server.error("ada", PREVIEW, change={})["status"] == 403


def test_the_report_on_soft_mode_counts_what_would_have_been_refused_or_held(server):
    server.apply("{settings: {enforce: false}, users: [{username: bo, quota: {max_concurrent_gpus: 1}}]}")
    for user, project, gpus in ("ada", "a", 1), ("ada", "a", 4), ("ada", "a", 4), ("bo", "b", 2):
        server.reach(server.submit(user, project, gpus, ["true"]), "SUCCEEDED")

    query = """query($to: String) { softModeReport(to: $to) { refused held byUser { username refused held }
        byTeam { teamKey } byLimit { code limitTeamKey }
        lines { username teamKey code limitTeamKey refused held } } }"""
    report = server.ask("admin", query)
    assert (report["refused"], report["held"]) == (1, 2)
    assert [tuple(line.values()) for line in report["lines"]] == [
        ("ada", "a", "CONCURRENT_GPUS", "a", 0, 2),
        ("bo", "b", "CONCURRENT_GPUS", None, 1, 0),
    ]
    assert [tuple(line.values()) for line in report["byUser"]] == [("ada", 0, 2), ("bo", 1, 0)]
    assert [line["teamKey"] for line in report["byTeam"]] == ["a", "b"]
    assert [line["limitTeamKey"] for line in report["byLimit"]] == ["a", None]
    assert server.ask("admin", query, to="2020-01-01")["lines"] == []
    assert "CONCURRENT_GPUS of team a" in server.cli("admin", "soft-mode-report").stdout
    assert server.error("ada", query)["status"] == 403
