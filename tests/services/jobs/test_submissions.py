from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.server import UNFINISHED
from tests.support.two_teams import SUBMIT, SUBMIT_MANY, job_input, never_starting

CHECK = "query($job: SubmitJobInput!) { checkJob(input: $job) { admitted pricePerHour reasons { code message } } }"


def unfinished(server):
    return server.ask("admin", "query($s: [JobState!]) { jobs(filter: {states: $s}) { totalCount } }", s=UNFINISHED)[
        "totalCount"
    ]


@pytest.mark.parametrize(
    ("changes", "code", "field"),
    [
        ({"gpus": -1}, "INVALID", "gpus"),
        ({"gpus": -1}, "INVALID", "gpus"),
        ({"gpus": 2**31 - 1}, "INVALID", "gpus"),
        ({"gpus": 3, "nodes": 2}, "INVALID", "nodes"),
        ({"nodes": 0}, "INVALID", "nodes"),
        ({"name": "a\0b"}, "INVALID", "name"),
        ({"name": "x" * 201}, "INVALID", "name"),
        ({"idempotencyKey": "a\0"}, "INVALID", "idempotencyKey"),
        ({"command": []}, "INVALID", "command"),
        ({"command": ["echo", "\0"]}, "INVALID", "command"),
        ({"command": ["echo", "\ud800"]}, "INVALID", "command"),
        ({"command": ["echo", "x" * 200_000]}, "LIMIT", "command"),
        ({"env": [{"name": "A=B", "value": ""}]}, "INVALID", "env"),
        ({"env": [{"name": "CUDA_VISIBLE_DEVICES", "value": "0,1"}]}, "INVALID", "env"),
        ({"workdir": "here"}, "INVALID", "workdir"),
        ({"timeLimit": "soon"}, "INVALID", "timeLimit"),
        ({"gracePeriod": "11m"}, "INVALID", "gracePeriod"),
        ({"mode": "DRIVER"}, "INVALID", "mode"),
        ({"project": "nowhere"}, "NOT_FOUND", "project"),
        ({"profile": "h900"}, "NOT_FOUND", "profile"),
        ({"project": "asr"}, "FORBIDDEN", "project"),
    ],
)
def test_a_bad_submission_is_refused_by_field_and_changes_nothing(two_teams, changes, code, field):
    error = two_teams.error("ada", SUBMIT, job=job_input(**changes))
    assert (error["code"], error["field"], unfinished(two_teams)) == (code, field, 0)


def test_a_refusal_gives_the_numbers_and_stays_readable(two_teams):
    two_teams.reach(two_teams.submit("ada", "detector", 4), "RUNNING")
    error = two_teams.error("ada", SUBMIT, job=job_input(gpus=5, name="greedy"))
    assert [(r["code"], r["limit"], r["used"], r["requested"]) for r in error["reasons"]] == [
        ("CONCURRENT_GPUS", 8, 4, 5)
    ]
    (kept,) = two_teams.ask("ada", "{ myRefusals(first: 1) { nodes { name reasons { message } } } }")["nodes"]
    assert kept == {"name": "greedy", "reasons": [{"message": error["message"]}]}


def test_a_batch_is_all_or_none_and_counts_its_own_jobs(two_teams):
    error = two_teams.error("few", SUBMIT_MANY, jobs=[never_starting(project="asr")] * 4)
    assert (error["code"], error["message"][:10], unfinished(two_teams)) == ("REFUSED", "Job 4 of 4", 0)
    names = [f"n{number}" for number in range(1000)]
    sent = two_teams.ask(
        "few", SUBMIT_MANY, jobs=[never_starting(project="asr", name=n, waitForQuota=True) for n in names]
    )
    assert [job["name"] for job in sent] == names
    assert two_teams.job(sent[617]["id"])["name"] == "n617"
    assert two_teams.error("ada", SUBMIT_MANY, jobs=[job_input()] * 1001)["code"] == "LIMIT"


def test_no_race_takes_a_user_past_a_limit(two_teams):
    two_teams.token("few")
    with ThreadPoolExecutor(12) as pool:
        replies = list(
            pool.map(lambda _: two_teams.post("few", SUBMIT, job=never_starting(project="asr")).json(), range(12))
        )
    assert (sum("errors" not in reply for reply in replies), unfinished(two_teams)) == (3, 3)


def test_one_idempotency_key_makes_one_job_for_each_user(two_teams):
    two_teams.token("ada")
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: two_teams.submit("ada", "detector", idempotencyKey="race"), range(8)))
    assert len(ids) == 1
    assert two_teams.submit("vip", "detector", idempotencyKey="race") not in ids


def test_a_check_gives_the_answer_that_the_job_then_gets(two_teams):
    assert two_teams.ask("ada", CHECK, job=job_input(gpus=2)) == {
        "admitted": True,
        "pricePerHour": "7200000000",
        "reasons": [],
    }
    for user, project in ("vip", "detector"), ("bo", "asr"):
        two_teams.reach(two_teams.submit(user, project, 4), "RUNNING")
    check = two_teams.ask("ada", CHECK, job=job_input())
    assert [reason["code"] for reason in check["reasons"]] == ["TEAM_QUOTA", "CAPACITY"]
    job = two_teams.job(two_teams.submit("ada", "detector"), "ada", "gateReasons { code message }")
    assert job["gateReasons"] == check["reasons"]
    assert two_teams.ask("olga", CHECK, job=job_input())["admitted"] is False


def test_a_job_gets_its_variables_and_others_never_see_them(two_teams):
    script = 'echo "$SECRET $ALLOT_JOB_ID $ALLOT_ATTEMPT $CUDA_VISIBLE_DEVICES"; [ "$PWD" = "$ALLOT_RUN_DIR" ]'
    id = two_teams.submit("ada", "detector", 2, ["sh", "-c", script], env=[{"name": "SECRET", "value": "hunter2"}])
    assert two_teams.reach(id, "SUCCEEDED")["logs"] == f"hunter2 {id} 1 0,1\n"
    assert two_teams.job(id, "olga", "launch { envNames }") == {"launch": {"envNames": ["SECRET"]}}
    assert two_teams.job(id, "bo", "name logs launch { command } amount") == {
        "name": "sh",
        "logs": None,
        "launch": None,
        "amount": None,
    }


def test_a_command_that_does_not_exist_fails_and_says_so(two_teams):
    job = two_teams.reach(two_teams.submit("ada", "detector", 1, ["no-such-program"]), "FAILED")
    assert "no-such-program" in job["message"]
