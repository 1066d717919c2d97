"""What-ifs on imported history, each in a real process beside a real server."""

import asyncio
import json
import subprocess

import psutil
import pytest
from sqlalchemy import text

from services.planning.what_if.runs import MAX_JOBS
from store.database import Database
from store.private_postgres import PrivatePostgres
from tests.support.require import venus_trace
from tests.support.server import ALLOT, Server
from tests.support.waiting import until

CLUSTER = """
settings: {enforce: true, preemption: false, grace_period: 0s, timezone: Asia/Tokyo}
series: [{id: test, nodes: 1, gpus_per_node: 4}]
rates: [{series: test, price: "2"}]
users: [{username: ada}]
teams:
  - {key: a, quota: {max_concurrent_gpus: 2}, projects: [a]}
  - {key: b, quota: {max_concurrent_gpus: 2}, projects: [b]}
"""
HISTORY = """id,user,project,series,gpus,submitted_at,duration_seconds
before,bo,b,test,2,2024-02-29T23:59:59,3600
1,bo,b,test,2,2024-03-01T00:00:00,3600
2,bo,b,test,2,2024-03-01T00:00:00,3600
3,cy,a,test,2,2024-03-01T00:04:00,600
after,bo,b,test,2,2024-03-02T00:00:00,3600
"""
SPAN = {"from": "2024-03-01", "to": "2024-03-02"}
START = """mutation($changes: String!, $from: String!, $to: String!) {
    startWhatIf(changes: $changes, from: $from, to: $to) { id state } }"""
STATE = "query($id: ID!) { whatIf(id: $id) { state progress error result { replayed } } }"
CANCEL = "mutation($id: ID!) { cancelWhatIf(id: $id) { state } }"


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        server.apply(CLUSTER)
        (history := server.folder / "history.csv").write_text(HISTORY)
        server.cli("import", history)
        yield server


def what_if(server, changes, *options, span=SPAN):
    return server.cli("what-if", "-", "--from", span["from"], "--to", span["to"], *options, input=changes).stdout


def sides(line, field):
    return line["current"][field], line["proposed"][field]


def test_an_imported_account_has_personal_limits_only_if_the_changes_give_it_some(server):
    changes = "{teams: [{key: b, members: {bo: member}}], users: [{username: cy, quota: {max_concurrent_gpus: 1}}]}"
    a, b = json.loads(what_if(server, changes, "--json"))["teams"]
    assert (sides(a, "refused"), sides(b, "refused")) == ((0, 1), (0, 0))


def test_borrowing_is_shown_side_by_side_with_who_is_worse_off_and_nothing_changes(server):
    state = "{ clusterFile auditLog { nodes { summary } } }"
    before = server.post("admin", state).json()
    result = json.loads(what_if(server, "settings: {preemption: true}", "--json"))

    a, b = result["teams"]
    assert sides(result, "finished") == (3, 3)
    assert (sides(a, "mean_wait_seconds"), a["worse_in"]) == ((0, 360), ["MEAN_WAIT", "P99_WAIT"])
    assert (sides(b, "mean_wait_seconds"), b["worse_in"]) == ((1800, 300), [])
    assert (a["better_in"], b["better_in"]) == ([], ["MEAN_WAIT", "P99_WAIT"])
    assert sides(b, "reclaims") == (0, 1)
    assert sides(b, "amount_micros") == (8_000_000, 8_000_000)
    # Each part of the day is twelve minutes.
    assert result["proposed_use"][:7] == [4, 4, 4, 4, 4, 1.67, 0]
    assert a["current_use"][:3] == [1.33, 0.33, 0]
    assert server.post("admin", state).json() == before


def test_waits_compare_the_same_jobs_and_the_others_are_counted_apart(server):
    refusing = json.loads(what_if(server, "users: [{username: bo, quota: {max_concurrent_gpus: 1}}]", "--json"))
    assert refusing["same_jobs"] == {"compared": 1, "gained": 0, "lost": 2}
    assert sides(refusing, "mean_wait_seconds") == (0, 0)
    assert [(team["worse_in"], team["better_in"]) for team in refusing["teams"]] == [([], []), (["REFUSED"], [])]

    server.apply("teams: [{key: b, quota: {max_concurrent_gpus: 1}}]")
    raised = json.loads(what_if(server, "teams: [{key: b, quota: {max_concurrent_gpus: 2}}]", "--json"))["teams"][1]
    server.apply(CLUSTER)
    assert (raised["worse_in"], raised["better_in"], raised["same_jobs"]["gained"]) == ([], ["WAITING"], 2)


def test_it_answers_whether_to_turn_turns_on_for_a_share_of_resumable_jobs(server):
    changes = "{settings: {preemption: true, turn: 10m}, teams: [{key: a, quota: {max_concurrent_gpus: 0}}]}"
    found = {share: json.loads(what_if(server, changes, "--resumable-share", share, "--json")) for share in "01"}
    assert [each["proposed"]["pauses"]["YIELDED"] for each in found.values()] == [0, 1]
    assert [each["teams"][0]["proposed"]["max_wait_seconds"] for each in found.values()] == [3360, 360]
    lending = [what_if(server, "settings: {preemption: true}", "--resumable-share", share, "--json") for share in "01"]
    assert [sides(json.loads(each), "repeated_gpu_seconds") for each in lending] == [(0, 1200), (0, 0)]
    too_many = 'mutation { startWhatIf(changes: "", from: "2024-03-01", to: "2024-03-02", resumableShare: 70) { id } }'
    assert "from 0 to 1" in str(server.error("admin", too_many))


def test_the_table_shows_only_what_differs(server):
    lines = [line.split() for line in what_if(server, "rates: [{series: test, price: '3'}]").splitlines()]
    assert lines[2] == ["b", "30m", "1h", "0", "0", "0.0", "0", "0", "8.00", "->", "12.00", "cost"]


@pytest.mark.parametrize(
    ("changes", "field", "expected"),
    [
        ("{series: [{id: test, nodes: 2}], teams: [{key: b, quota: null}]}", "max_wait_seconds", (3600, 0)),
        ("teams: [{key: a, monthly_budget: '0'}]", "waiting", (0, 1)),
        ("users: [{username: bo, quota: {max_concurrent_gpus: 1}}]", "refused", (0, 2)),
        ("projects: [b]", "max_wait_seconds", (3600, 3360)),
        ("rates: [{series: test, price: '0', effective_from: 2024-03-01T01:00:00}]", "amount", ("8666667", "4666667")),
    ],
)
def test_each_kind_of_change_is_replayed(server, changes, field, expected):
    id = server.ask("admin", START, changes=changes, **SPAN)["id"]
    summary = "{ max_wait_seconds: maxWaitSeconds waiting refused amount }"
    query = f"query($id: ID!) {{ whatIf(id: $id) {{ result {{ current {summary} proposed {summary} }} }} }}"
    assert sides(until("it is done", lambda: server.ask("admin", query, id=id)["result"]), field) == expected


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"changes": "setings: {}"}, "settings"),
        ({"changes": "teams: [{key: a, parent: a}]"}, "parent"),
        ({"changes": "\nteams: [{key: bb, quota: null}]"}, "line 2: There is no team 'bb', so no past job"),
        ({"changes": "users: [{username: boo}]"}, "Did you mean 'bo'?"),
        ({"from": "March"}, "from: "),
        ({"to": "2024-03-01"}, "to: must be later"),
        ({"from": "0001-01-01", "to": "2001-01-01"}, "No job was submitted"),
    ],
)
def test_a_bad_question_is_refused_at_once(server, given, words):
    error = server.error("admin", START, **{"changes": "{}"} | SPAN | given)
    assert error["code"] == "INVALID"
    assert words in error["message"]


def test_a_span_with_too_many_jobs_is_refused(server):
    flood = """
        INSERT INTO jobs (name, username, project, team_path, series, profile, gpus, state, submitted_at, ended_at)
        SELECT 'x', 'bo', 'b', '{}', 'test', 'test', 1, 'CANCELLED', '2010-06-01', '2010-06-01'
        FROM generate_series(0, :last)"""

    async def fill():
        database = Database(PrivatePostgres(server.data_dir).running_url())
        async with database.transaction() as connection:
            await connection.execute(text(flood), {"last": MAX_JOBS})
        await database.close()

    asyncio.run(fill())
    error = server.error("admin", START, changes="{}", **{"from": "2010-01-01", "to": "2011-01-01"})
    assert (error["code"], error["message"][:22]) == ("LIMIT", "More than 250,000 jobs")


def test_what_ifs_are_for_admins(server):
    assert server.error("ada", START, changes="{}", **SPAN)["status"] == 403
    assert [server.error("ada", query, id="1")["status"] for query in (STATE, CANCEL)] == [403, 403]


def replayers(server):
    children = psutil.Process(server.process.pid).children()
    return [
        child for child in children if child.status() != "zombie" and "scheduler.simulation.what_if" in child.cmdline()
    ]


def start_frozen(server):
    """A what-if that cannot end before the test has looked at it: its process is stopped as it starts up."""
    known = replayers(server)
    id = server.ask("admin", START, changes="{}", **SPAN)["id"]
    (process,) = until("its process runs", lambda: [each for each in replayers(server) if each not in known])
    process.suspend()
    return id, process


def test_any_server_can_follow_and_cancel_one_and_only_two_run_at_once(server):
    with Server(ALLOT_DATABASE_URL=PrivatePostgres(server.data_dir).running_url()) as other:
        other.tokens["admin"] = server.token("admin")
        (cancelled, process), (interrupted, _) = start_frozen(server), start_frozen(other)
        assert other.error("admin", START, changes="{}", **SPAN)["code"] == "LIMIT"

        assert other.ask("admin", STATE, id=cancelled)["state"] == "RUNNING"
        assert other.ask("admin", CANCEL, id=cancelled)["state"] == "CANCELLED"
        until("its process has gone", lambda: not process.is_running())
        assert server.ask("admin", STATE, id=cancelled)["state"] == "CANCELLED"
    assert "stopped" in server.ask("admin", STATE, id=interrupted)["error"]


def test_a_replay_that_dies_is_reported(server):
    id, process = start_frozen(server)
    process.kill()
    until("it has failed", lambda: server.ask("admin", STATE, id=id)["state"] == "FAILED")


@pytest.mark.timeout(900)
def test_on_the_venus_trace_a_what_if_agrees_with_the_simulator_and_lending_cuts_the_wait(new_server, tmp_path):
    (cluster_file, whole), server = venus_trace(), new_server
    files = cluster_file, tmp_path / "first-days.csv"
    files[1].write_text("".join(whole.read_text().splitlines(keepends=True)[: 1 + 5_000]))
    server.apply(files[0].read_text())
    server.apply("settings: {preemption: false}")
    server.cli("import", files[1])
    id = server.ask(
        "admin", START, changes="settings: {preemption: true}", **{"from": "2020-09-01", "to": "2020-10-01"}
    )["id"]

    command = [*ALLOT, "simulate", *files, "--json", "--set", "preemption=true"]
    simulated = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["summary"]
    summary = "{ finished meanWaitSeconds reclaims }"
    query = f"query($id: ID!) {{ whatIf(id: $id) {{ result {{ current {summary} proposed {summary} }} }} }}"
    current, proposed = until("it is done", lambda: server.ask("admin", query, id=id)["result"], 600).values()
    assert list(proposed.values()) == [5_000, simulated["mean_wait_seconds"], simulated["reclaims"]]
    assert proposed["meanWaitSeconds"] < current["meanWaitSeconds"] / 20
