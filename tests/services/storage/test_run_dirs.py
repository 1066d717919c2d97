"""The storage limit, `allot clean` and background tasks, on a real server with real files."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from store.private_postgres import PrivatePostgres
from tests.support.server import Server
from tests.support.waiting import until

CLUSTER = """
settings: {enforce: true}
series: [{id: test, nodes: 1, gpus_per_node: 8}]
teams: [{key: vision, members: {ada: member, bo: owner, cy: member}, projects: [detector]}]
users:
  - {username: ada, quota: {max_concurrent_gpus: 8, storage_gb: 0.003}}
  - {username: bo, quota: {max_concurrent_gpus: 8}}
  - {username: cy, quota: {max_concurrent_gpus: 8}}
"""
SUBMIT = 'mutation { submitJob(input: {project: "detector", profile: "test", command: ["true"]}) { id } }'
REMOVE = "mutation($ids: [ID!]!) { removeRunDirectories(jobIds: $ids) { removedJobIds remainingJobIds freedBytes } }"
TASKS = "{ backgroundTasks { name lastStartedAt lastEndedAt succeeded outcome nextRunAt requested } }"


@pytest.fixture(scope="module")
def server():
    with Server() as started:
        started.apply(CLUSTER)
        yield started


def finished(server, user, script, **more):
    id = server.submit(user, "detector", command=["sh", "-c", script], **more)
    server.reach(id, "SUCCEEDED")
    return id, Path(server.job(id, fields="launch { runDir }")["launch"]["runDir"])


def test_a_full_quota_refuses_until_its_owner_cleans_what_they_choose(server):
    model, model_dir = finished(server, "ada", "head -c 1000000 /dev/urandom > model")
    junk, junk_dir = finished(server, "ada", "head -c 2500000 /dev/urandom > junk; echo kept", name="[bold]junk")
    assert "MB in the run directories" in server.cli("admin", "tasks", "--run", "storage").stdout
    refusal = server.error("ada", SUBMIT)
    assert [reason["code"] for reason in refusal["reasons"]] == ["STORAGE"]
    assert "allot clean" in refusal["message"]

    for answer, code in ("\n", 0), ("", 1), (f"{junk} 999999\n", 1):
        asked = server.cli("clean", user="ada", input=answer, check=False)
        assert (asked.returncode, junk_dir.exists()) == (code, True)
    assert all(text in asked.stdout for text in ("1.0 MB", "2.5 MB", "[bold]junk", "only copy"))

    assert "Cleaned 1 job, which freed 2.5 MB." in server.cli("clean", user="ada", input=f"{junk}\n").stdout
    assert (junk_dir.exists(), model_dir.exists()) == (False, True)
    assert server.job(junk)["logs"] == "kept\n"
    assert [each["job"]["id"] for each in json.loads(server.cli("clean", "--json", user="ada").stdout)] == [model]
    server.ask("ada", SUBMIT)
    entry = server.ask("admin", '{ auditLog(filter: {action: "storage"}) { nodes { actor after } } }')["nodes"][0]
    assert (entry["actor"], entry["after"]["jobs"]) == ("ada", [int(junk)])


def test_no_link_is_followed_and_no_tree_is_too_deep_or_too_locked(server, tmp_path):
    (tmp_path / "data").write_bytes(os.urandom(2_000_000))
    tmp_path.chmod(0o500)
    script = f"ln -s {tmp_path} folder; ln -s {tmp_path}/data file; mkdir locked; touch locked/x; chmod 500 locked"
    linking, _ = finished(server, "bo", script, labels=["links"])
    swapped, swapped_dir = finished(server, "bo", "true", labels=["links"])
    swapped_dir.rmdir()
    swapped_dir.symlink_to(tmp_path)
    deep, deep_dir = finished(server, "bo", "true")
    subprocess.run(["mkdir", "-p", "d/" * 1500], cwd=deep_dir, check=True)

    listed = json.loads(server.cli("clean", "--json", "--label", "links", user="bo").stdout)
    assert {each["job"]["id"]: each["bytes"] < 100_000 for each in listed} == {linking: True, swapped: True}
    assert server.ask("bo", REMOVE, ids=[linking, swapped, deep])["removedJobIds"] == [linking, swapped, deep]
    assert ((tmp_path / "data").stat().st_size, tmp_path.stat().st_mode & 0o777) == (2_000_000, 0o500)
    assert server.ask("bo", REMOVE, ids=[deep]) == {"removedJobIds": [], "remainingJobIds": [], "freedBytes": 0}


def test_only_finished_jobs_of_ones_own_are_cleaned_and_a_refusal_removes_nothing(server):
    done, done_dir = finished(server, "cy", "touch model")
    paused = server.submit("cy", "detector")
    server.reach(paused, "RUNNING")
    server.act("cy", "pause", paused)

    assert server.error("cy", REMOVE, ids=[done, paused])["code"] == "CONFLICT"
    assert server.error("cy", REMOVE, ids=[done, "999999"])["code"] == "NOT_FOUND"
    assert server.error("cy", REMOVE, ids=[done, "../logs"])["code"] == "INVALID"
    assert server.error("bo", REMOVE, ids=[done])["status"] == 403
    assert server.error("bo", '{ runDirectories(filter: {user: "cy"}) { nodes { path } } }')["status"] == 403
    assert "No such finished job" in server.cli("clean", "--older-than", "1d", "--yes", user="cy").stdout
    assert done_dir.exists()
    assert "Cleaned 1 job" in server.cli("clean", "--user", "cy", "--yes").stdout
    assert [path.name for path in done_dir.parent.iterdir() if path.name in (done, paused)] == [paused]


def test_admins_see_how_tasks_went_and_run_them_from_any_server(server):
    def task():
        return next(each for each in server.ask("admin", TASKS) if each["name"] == "storage")

    run_now = "mutation($name: String!) { runBackgroundTask(name: $name) { requested } }"
    assert server.error("ada", TASKS)["status"] == server.error("ada", run_now, name="storage")["status"] == 403
    assert "storage, watchdog" in server.error("admin", run_now, name="sweep")["message"]

    run_dirs = server.data_dir / "runs/jobs"
    run_dirs.rename(away := run_dirs.with_name("away"))
    failed = server.cli("admin", "tasks", "--run", "storage", check=False)
    away.rename(run_dirs)
    assert (failed.returncode, "Failed: FileNotFoundError" in failed.stdout) == (1, True)

    with Server(ALLOT_DATABASE_URL=PrivatePostgres(server.data_dir).running_url()) as other:
        other.tokens = {"other": server.token("admin")}
        assert other.ask("other", run_now, name="storage") == {"requested": True}
    after = until("the leader has run it", lambda: not (now := task())["requested"] and now)
    assert after["succeeded"]
    assert after["lastStartedAt"] <= after["lastEndedAt"] < after["nextRunAt"]
