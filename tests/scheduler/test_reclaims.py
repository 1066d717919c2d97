"""Reclaims and crashes, with real processes."""

from datetime import UTC, datetime, timedelta

import psutil

from tests.support.server import CHECKPOINTING, Server
from tests.support.turns import take_a_turn
from tests.support.two_teams import TWO_TEAMS
from tests.support.waiting import until

# It stops only when the test lets it, by making the file `go` in its run directory.
SLOW_TO_STOP = [
    "sh",
    "-c",
    """[ -f go ] && exit; trap 'until [ -f go ]; do sleep 0.05; done; exit' TERM; echo ready; sleep 600 & wait""",
]


def let_go(server, id):
    (server.data_dir / "runs/jobs" / id / "go").touch()


def test_a_borrower_is_paused_told_why_and_resumed(two_teams):
    two_teams.apply("settings: {preemption: true}")
    lent = two_teams.submit("bo", "asr", 8, CHECKPOINTING)
    two_teams.await_output(lent, "ready")
    assert two_teams.reach(lent, "RUNNING")["reclaimableFrom"]
    with two_teams.subscribe("bo", "subscription { preemptionNotices { message data } }") as notices:
        own = two_teams.submit("ada", "detector", 4, ["true"])
        notice = notices.next()
    assert "team vision" in notice["message"] and "checkpoint" not in notice["message"]
    done = two_teams.reach(lent, "SUCCEEDED")
    first, second = done["attempts"]
    (taker,) = two_teams.job(own)["attempts"]
    assert (first["endedBy"], first["reclaimedFor"], done["logs"]) == ("RECLAIMED", "vision", "ready\nresumed\n")
    assert first["releasedAt"] <= taker["startedAt"] <= taker["endedAt"] <= second["startedAt"]


def test_a_victim_that_ignores_the_signal_is_killed_with_its_children(two_teams):
    two_teams.apply("settings: {preemption: true}")
    stubborn = ["sh", "-c", "[ $ALLOT_ATTEMPT = 2 ] && exit; trap '' TERM; sleep 600 & echo $! ready; wait"]
    lent = two_teams.submit("bo", "asr", 8, stubborn, gracePeriod="0.3s")
    two_teams.await_output(lent, "ready")
    child = psutil.Process(int(two_teams.job(lent)["logs"].split()[0]))
    two_teams.reach(two_teams.submit("ada", "detector", 4, ["true"]), "SUCCEEDED")
    assert not child.is_running()
    assert two_teams.reach(lent, "SUCCEEDED")["attempts"][0]["exitCode"] == 137


def test_a_crash_in_the_middle_of_a_reclaim_loses_neither_the_hold_nor_the_victim():
    with Server() as server:
        server.apply(TWO_TEAMS)
        server.apply("settings: {preemption: true}")
        lent = server.submit("bo", "asr", 6, SLOW_TO_STOP)
        server.await_output(lent, "ready")
        own = server.submit("ada", "detector", 4)
        server.reach(lent, "PAUSED")
        server.kill()
        server.start()

        # Within its own guarantee, so a second taker; but the two free GPUs are the first one's.
        sneak = server.submit("few", "asr", 2)
        jobs = [server.job(id) for id in (lent, own, sneak)]
        details = [[reason["detail"] for reason in job["gateReasons"]] for job in jobs]
        assert details == [[], ["RECLAIMING"], ["RECLAIMING"]]
        let_go(server, lent)
        server.reach(own, "RUNNING")
        assert "Its borrowed GPUs were needed" in server.cli("why", lent).stdout
        assert server.job(lent)["state"] == "QUEUED"
        server.act("ada", "cancel", own)
        assert len(server.reach(lent, "SUCCEEDED")["attempts"]) == 2


def test_a_job_that_ends_while_the_server_is_down_keeps_its_exit_code_and_end():
    with Server() as server:
        server.apply(TWO_TEAMS)
        script = "echo $$ ready; until [ -f go ]; do sleep 0.05; done; exit 3"
        id = server.submit("ada", "detector", 4, ["sh", "-c", script])
        behind = server.submit("ada", "detector", 4, ["true"], waitForQuota=True)
        server.await_output(id, "ready")
        process = psutil.Process(int(server.job(id)["logs"].split()[0]))
        server.stop()
        let_go(server, id)
        until("the job has exited", lambda: not process.is_running())
        restarted_at = datetime.now(UTC) + timedelta(seconds=0.5)
        server.start()
        job = server.reach(id, "FAILED")
        (attempt,) = job["attempts"]
        assert (job["exitCode"], job["logs"].count("ready")) == (3, 1)
        assert datetime.fromisoformat(attempt["endedAt"]) < restarted_at
        server.reach(behind, "SUCCEEDED")


def test_a_resumable_borrower_reports_checkpoints_and_gives_way_after_its_turn(two_teams):
    two_teams.apply("settings: {preemption: true}")
    take_a_turn(two_teams, "admin", "asr", 5)
