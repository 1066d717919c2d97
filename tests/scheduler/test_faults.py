"""One bad job stops nothing else, and a scheduler that can start nothing says so. Triggers make the faults."""

from contextlib import contextmanager

import psutil
import pytest

from tests.support.server import Server
from tests.support.two_teams import TWO_TEAMS
from tests.support.visitor import sql
from tests.support.waiting import until


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        server.apply(TWO_TEAMS)
        sql(server, "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'broken'; END$$")
        yield server


@contextmanager
def failing(server, event, table, condition):
    sql(
        server,
        f"CREATE TRIGGER broken BEFORE {event} ON {table} FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION fail()",
    )
    try:
        yield
    finally:
        sql(server, f"DROP TRIGGER broken ON {table}")


@pytest.mark.parametrize(
    ("table", "condition"),
    [("jobs", "NEW.name = 'bad' AND NEW.state = 'STARTING'"), ("attempts", "NEW.exit_code = 77")],
    ids=["its start", "its report"],
)
def test_a_job_on_which_the_server_fails_is_set_aside_and_others_go_on(server, table, condition):
    with failing(server, "INSERT OR UPDATE", table, condition):
        bad = server.submit("ada", "detector", 1, ["sh", "-c", "exit 77"], name="bad")
        assert server.reach(bad, "PAUSED")["pausedBy"] == "FAULT"
        server.reach(server.submit("bo", "asr", 4, ["true"]), "SUCCEEDED")
    notices = server.ask("admin", "{ myNotifications(first: 1) { nodes { kind job { id } } } }")["nodes"]
    assert notices == [{"kind": "JOB_SET_ASIDE", "job": {"id": bad}}]
    server.act("ada", "resume", bad)
    assert server.reach(bad, "FAILED")["exitCode"] == 77


def test_when_no_job_can_start_readiness_metrics_the_status_and_the_job_all_say_so(server):
    with failing(server, "UPDATE", "jobs", "true"):
        id = server.submit("ada", "detector", 1, ["true"])
        reasons = until("it says why", lambda: server.job(id)["gateReasons"])
        assert [reason["code"] for reason in reasons] == ["NOT_SCHEDULING"]
        assert server.http.get("/readyz?strict").status_code == 503
        assert (
            "allot_scheduling_up 0"
            in server.http.get("/metrics", headers={"Authorization": f"Bearer {server.token('admin')}"}).text
        )
        assert "keeps failing" in server.ask("ada", "{ scheduler { problem } }")["problem"]
    server.act("ada", "cancel", id)
    until("it is ready again", lambda: server.http.get("/readyz?strict").status_code == 200)


def test_a_frozen_database_fails_requests_and_does_not_hang_them(server):
    postmaster = psutil.Process(int((server.data_dir / "postgres/postmaster.pid").read_text().split()[0]))
    server.token("ada")
    frozen = [postmaster, *postmaster.children()]
    try:
        for process in frozen:
            process.suspend()
        assert server.error("ada", "{ myNotifications { nodes { id } } }")["code"] == "UNAVAILABLE"
    finally:
        for process in frozen:
            process.resume()
    until("it answers again", lambda: "errors" not in server.post("ada", "{ me { username } }").json())
