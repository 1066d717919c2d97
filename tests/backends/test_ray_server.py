"""A real server on a real Ray cluster, used through GraphQL. A relay between the two can be cut."""

import sys
import time
from datetime import datetime

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import own_browsers
from tests.support.pages import button, field, send_dialog
from tests.support.ray_cluster import LABELS
from tests.support.relay import Relay
from tests.support.researcher import upload_reach_and_copy_back
from tests.support.sbatch import check_two_node_script
from tests.support.server import Server
from tests.support.turns import take_a_turn
from tests.support.waiting import until

ORGANISATION = {
    "settings": {"enforce": True, "preemption": True, "min_runtime": "1s", "grace_period": "60s"},
    "series": [{"id": "h100", "node_labels": LABELS}],
    "teams": [
        {"key": "vision", "quota": {"max_concurrent_gpus": 8}, "members": {"ada": "member"}, "projects": ["detector"]},
        {"key": "speech", "quota": {"max_concurrent_gpus": 4}, "members": {"bo": "member"}, "projects": ["asr"]},
    ],
    "users": [{"username": name, "quota": {"max_concurrent_gpus": 16}} for name in ("ada", "bo")],
}
CHECKPOINTS = """[ -f saved$NODE_RANK ] && echo "resumed $NODE_RANK on $CUDA_VISIBLE_DEVICES" && exit
    trap 'touch saved$NODE_RANK; exit 1' TERM; (echo ready $NODE_RANK; exec sleep 600) & wait"""
TAKES_THREE = """
import ray, time
ray.init(logging_level="ERROR")
ray.util.placement_group([{"GPU": 1}] * 3).wait(90)
print("has three")
time.sleep(600)
"""
OBEYS = 'echo attempt $ALLOT_ATTEMPT; [ $ALLOT_ATTEMPT != 1 ] || until [ -f "$0" ]; do sleep 0.1; done; echo done'


@pytest.fixture(scope="module")
def relay(ray):
    with Relay(ray.port) as opened:
        yield opened


@pytest.fixture(scope="module")
def shared_server(ray, relay):
    address = f"http://127.0.0.1:{relay.port}"
    with Server(ALLOT_BACKEND="ray", ALLOT_RAY_ADDRESS=address, ALLOT_RAY_TOKEN=ray.token) as started:
        assert capacity(started) == {"h100": 8}
        started.apply(ORGANISATION)
        yield started


@pytest.fixture
def server(shared_server, relay):
    yield shared_server
    relay.mend()
    shared_server.cancel_all()


def capacity(server):
    return {one["id"]: one["free"] for one in server.ask("admin", "{ series { id free } }")}


def problem(server):
    return server.ask("admin", "{ scheduler { backendProblem } }")["backendProblem"]


def submit(server, user, gpus, *command, profile="h100", **more):
    return server.submit(user, {"ada": "detector", "bo": "asr"}[user], gpus, command, profile, **more)


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def test_a_borrower_from_the_console_on_two_nodes_is_reclaimed_checkpoints_and_resumes(server):
    with own_browsers() as browsers:
        page = browsers.open(server, "bo", "/submit")
        field(page, "GPUs").fill("8")
        field(page, "Command").fill(CHECKPOINTS)
        button(page, "Submit").click()
        for rank in 0, 1:
            expect(page.get_by_role("log")).to_contain_text(f"ready {rank}", timeout=180_000)
        taker = server.reach(submit(server, "ada", 4, "true"), "SUCCEEDED")
        job = server.reach(page.url.rpartition("/")[2], "SUCCEEDED")
        expect(page.get_by_role("log")).to_contain_text("resumed 1")
        expect(page.get_by_role("region", name="Timeline")).to_contain_text("Attempt 1 · Reclaimed for vision")

        page = browsers.open(server, "admin", "/admin/hardware")
        series = page.get_by_role("region", name="h100")
        for labels, shown in (
            ("kind=none", "This series has no nodes"),
            ("\n".join(map("=".join, LABELS.items())), "ray-2"),
        ):
            button(series, "Edit").click()
            expect(field(page, "GPUs on each node")).to_have_count(0)
            field(page, "Node labels").fill(labels)
            send_dialog(page, "Save")
            expect(series).to_contain_text(shown)

    first, second = job["attempts"]
    assert (first["endedBy"], first["reclaimedFor"], second["endedBy"]) == ("RECLAIMED", "vision", "FINISHED")
    assert sorted(share["node"] for share in first["shares"]) == ["ray-1", "ray-2"]
    assert seconds(first["releasedAt"]) <= seconds(taker["attempts"][0]["startedAt"]) <= seconds(second["startedAt"])
    assert sorted(line for line in job["logs"].splitlines() if "resumed" in line) == [
        "resumed 0 on 0,1,2,3",
        "resumed 1 on 0,1,2,3",
    ]


def test_nothing_is_closed_or_run_twice_while_ray_is_out_of_reach_and_the_server_crashes(server, ray, relay, tmp_path):
    ends, stays, deleted = (submit(server, "ada", 1, "sh", "-c", OBEYS, str(tmp_path / name)) for name in "abc")
    for id in ends, stays, deleted:
        server.await_output(id, "attempt 1")
        server.reach(id, "RUNNING")
    relay.cut()
    until("the server says that Ray is out of reach", lambda: "does not answer" in (problem(server) or ""))
    undelivered = submit(server, "ada", 1, "echo", "ran")
    until("its page says why it waits", lambda: "does not answer" in str(server.job(undelivered)["attempts"]))
    (tmp_path / "a").touch()
    with httpx.Client(base_url=ray.address, headers={"Authorization": f"Bearer {ray.token}"}, trust_env=False) as api:
        paths = {
            job["submission_id"].split("-")[2]: f"/api/jobs/{job['submission_id']}"
            for job in api.get("/api/jobs/").json()
            if job["status"] == "RUNNING"
        }
        api.post(f"{paths[deleted]}/stop").raise_for_status()
        until("it can be deleted", lambda: api.delete(paths[deleted]).is_success)
        until("the first has ended", lambda: ends not in paths or api.get(paths[ends]).json()["status"] == "SUCCEEDED")
    over_by = time.time()
    server.kill()
    server.start()
    until("the new server says so too", lambda: "does not answer" in (problem(server) or ""))
    assert [server.job(id)["state"] for id in (ends, stays, deleted, undelivered)] == [*["RUNNING"] * 3, "STARTING"]

    relay.mend()
    (tmp_path / "b").touch()
    jobs = {id: server.reach(id, "SUCCEEDED") for id in (ends, stays, deleted, undelivered)}
    assert [[attempt["endedBy"] for attempt in job["attempts"]] for job in jobs.values()] == [
        ["FINISHED"],
        ["FINISHED"],
        ["LOST", "FINISHED"],
        ["FINISHED"],
    ]
    assert jobs[ends]["logs"] == jobs[stays]["logs"] == "attempt 1\ndone\n"
    assert jobs[undelivered]["logs"] == "ran\n"
    assert all(seconds(jobs[id]["attempts"][0]["endedAt"]) < over_by for id in (ends, deleted))
    assert "no longer knows" in jobs[deleted]["attempts"][0]["message"]
    assert seconds(jobs[undelivered]["attempts"][0]["startedAt"]) > over_by
    assert problem(server) is None


def test_a_job_whose_node_dies_is_closed_when_last_seen_and_runs_again_elsewhere(server, ray, tmp_path):
    ray.add_node("ray-3", gpus=1)
    try:
        until("the new node is found", lambda: capacity(server) == {"h100": 9})
        id = submit(server, "ada", 1, "sh", "-c", OBEYS, str(tmp_path / "never"))
        server.await_output(id, "attempt 1")
    finally:
        ray.remove_node("ray-3")
    removed_at = time.time()
    job = server.reach(id, "SUCCEEDED")
    first, *_, last = job["attempts"]
    assert (first["shares"][0]["node"], first["endedBy"], "was lost" in first["message"]) == ("ray-3", "LOST", True)
    assert seconds(first["endedAt"]) < removed_at + 2
    assert last["shares"][0]["node"] != "ray-3"
    until("the dead node's GPU is not given", lambda: capacity(server) == {"h100": 8})


def test_a_job_that_declares_one_gpu_and_takes_three_is_reported_and_in_stop_mode_stopped(server):
    def findings():
        server.ask("admin", 'mutation { runBackgroundTask(name: "watchdog") { name } }')
        time.sleep(0.3)
        return server.ask("admin", "query($id: ID) { findings(jobId: $id) { nodes { kind certain } } }", id=id)["nodes"]

    id = submit(server, "ada", 1, sys.executable, "-c", TAKES_THREE, mode="DRIVER")
    server.await_output(id, "has three")
    (finding,) = until("it is reported", findings)
    assert (finding["kind"], finding["certain"]) == ("OVERUSE", True)
    until("what it took is given to nobody else", lambda: capacity(server)["h100"] <= 5)
    assert findings() and server.job(id)["state"] == "RUNNING"

    server.apply({"settings": {"watchdog": "stop"}})
    until("it is stopped", lambda: findings() and server.job(id)["state"] == "FAILED")
    until("its GPUs are free", lambda: capacity(server) == {"h100": 8})


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("env", [{"name": "RAY_ADDRESS", "value": "local"}]),
        ("runtimeEnv", {"env_vars": {"RAY_ADDRESS": "local"}}),
        ("runtimeEnv", {"env_vars": {"CUDA_VISIBLE_DEVICES": "0,1"}}),
        ("runtimeEnv", {"env_vars": {"EPOCHS": 3}}),
    ],
)
def test_variables_that_ray_must_not_get_are_refused_at_submission(server, field, value):
    job = {"project": "detector", "profile": "h100", "gpus": 1, "command": ["true"], field: value}
    error = server.error("ada", "mutation($job: SubmitJobInput!) { submitJob(input: $job) { id } }", job=job)
    assert (error["code"], error["field"]) == ("INVALID", field)


def test_a_turn_is_taken(server):
    take_a_turn(server, "bo", "asr", 8, "h100")


def test_an_upload_is_reached_by_a_shell_and_a_port_and_copied_back(server, tmp_path):
    upload_reach_and_copy_back(server, "ada", "detector", "h100", tmp_path)


def test_a_slurm_script_runs_unchanged_on_two_nodes(server):
    check_two_node_script(server, "ada", "detector", "h100")
