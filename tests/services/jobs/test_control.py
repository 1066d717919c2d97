import pytest

from tests.support.server import CHECKPOINTING
from tests.support.waiting import until


def test_a_paused_job_resumes_from_its_checkpoint_when_told_to(two_teams):
    id = two_teams.submit("ada", "detector", 2, CHECKPOINTING)
    two_teams.await_output(id, "ready")
    assert two_teams.act("ada", "pause", id)["state"] == "PAUSED"
    until("its GPUs are released", lambda: two_teams.job(id)["attempts"][0]["releasedAt"])
    assert two_teams.job(id, "ada", "state actions") == {"state": "PAUSED", "actions": ["CANCEL", "RESUME"]}
    two_teams.act("olga", "resume", id)
    done = two_teams.reach(id, "SUCCEEDED")
    assert (done["logs"], [a["endedBy"] for a in done["attempts"]]) == ("ready\nresumed\n", ["PAUSED", "FINISHED"])


@pytest.mark.parametrize("verb", ["cancel", "pause", "resume", "retry"])
@pytest.mark.parametrize("user", ["bo", "vip"])
def test_neither_a_stranger_nor_a_colleague_controls_a_job(two_teams, verb, user):
    id = two_teams.submit("ada", "detector", 5)
    error = two_teams.error(user, f"mutation($id: ID!) {{ {verb}Job(id: $id) {{ id }} }}", id=id)
    assert (error["status"], error["code"], two_teams.job(id)["state"]) == (403, "FORBIDDEN", "QUEUED")


def test_a_retry_is_a_new_job_of_the_same_submitter(two_teams):
    id = two_teams.submit("ada", "detector", 2, ["sh", "-c", "echo $A; exit 3"], env=[{"name": "A", "value": "b"}])
    assert two_teams.reach(id, "FAILED")["exitCode"] == 3
    again = two_teams.act("olga", "retry", id)["id"]
    two_teams.reach(again, "FAILED")
    fields = "retryOf gpus logs user { username }"
    assert two_teams.job(again, fields=fields) == {"retryOf": id, "gpus": 2, "logs": "b\n", "user": {"username": "ada"}}
    assert two_teams.error("ada", "mutation($id: ID!) { cancelJob(id: $id) { id } }", id=id)["code"] == "CONFLICT"


def test_a_time_limit_fails_a_job(two_teams):
    job = two_teams.reach(two_teams.submit("ada", "detector", 2, timeLimit="0.5s"), "FAILED")
    assert job["message"] == "It reached its time limit of 0.5s."
    assert two_teams.job(job["id"])["gpuSeconds"] >= 1
    assert "time limit" in two_teams.cli("queue", "--all", user="ada").stdout


def test_work_left_in_the_background_is_metered_and_a_signal_is_named(two_teams):
    command = ["sh", "-c", 'trap "" TERM; sleep 600 & ulimit -c 0; kill -s SEGV $$']
    job = two_teams.reach(two_teams.submit("ada", "detector", 2, command, gracePeriod="0.5s"), "FAILED")
    assert job["gpuSeconds"] >= 1
    assert "SIGSEGV" in job["message"]


def test_a_bulk_retry_that_is_refused_makes_no_job(two_teams):
    ids = [two_teams.submit(user, "asr", 1, ["true"]) for user in ("bo", "few")]
    for id in ids:
        two_teams.reach(id, "SUCCEEDED")
    last = [two_teams.submit("few", "asr", 5) for _ in range(3)][-1]
    retry = "mutation($ids: [ID!]!) { controlJobs(action: RETRY, ids: $ids) { id } }"
    assert two_teams.error("admin", retry, ids=ids)["code"] == "REFUSED"
    assert two_teams.job(int(last) + 1) is None


def test_what_the_backend_will_not_apply_is_said(two_teams):
    words = "submit", "--project", "detector", "--profile", "test", "--image", "no/such:image"
    submitted = two_teams.cli(*words, "--", "true", user="ada")
    assert "does not use the image" in submitted.stderr
    assert "does not use the image" in two_teams.cli(*words, "--dry-run", "--", "true", user="ada").stdout
    launch = two_teams.job(submitted.stdout.strip(), fields="launch { notApplied { option } }")["launch"]
    assert launch == {"notApplied": [{"option": "image"}]}
