"""A real server and real jobs, on GPUs that the stand-in for NVML breaks. The commands are used as an admin would."""

import json

import pytest

from tests.support.nvml import FakeNvml
from tests.support.server import Server
from tests.support.waiting import until

CLUSTER = """
settings: {grace_period: 2s}
series: [{id: h100, nodes: [{name: left, gpus: 2, devices: [0, 1]}, {name: right, gpus: 2, devices: [2, 3]}]}]
rates: [{series: h100, price: "3600"}]
users: [{username: ada}, {username: bo}]
"""
ENDS = "{ jobs(first: 200, filter: {label: $label}) { nodes { id state retryOf attempts { endedBy } } } }"


@pytest.fixture(scope="module")
def nvml(tmp_path_factory):
    return FakeNvml(tmp_path_factory.mktemp("nvml"))


@pytest.fixture(scope="module")
def _server(nvml):
    with Server(**nvml.env) as server:
        server.apply(CLUSTER)
        yield server


@pytest.fixture
def server(_server, nvml):
    yield _server
    _server.cancel_all()
    for index in range(4):
        nvml.set(index, lost=False, utilisation=0)
    _server.cli("admin", "tasks", "--run", "gpus")
    for cordon in _server.ask("admin", "{ cordons { node gpu } }"):
        _server.ask("admin", "mutation($node: String!, $gpu: Int) { uncordon(node: $node, gpu: $gpu) }", **cordon)


def submit(server, user="ada", gpus=1, **more):
    return server.submit(user, "default", gpus, profile="h100", **more)


def stream(server, folder, label, break_it):
    """Forty jobs of two people, and the node `left` breaks under the first. Returns them once over.

    The two on `right` stay until there is a cordon, so the queue goes to `left` in its order. Otherwise timing could
    send only one person's jobs there, whose failures cordon nothing.
    """
    broken = '[ -e "$CUDA_VISIBLE_DEVICES" ]'
    work = f'cd "{folder}"; until {broken} || [ -e finish ]; do sleep 0.05; done; ! {broken}'
    ids = []
    for number in range(40):
        ids.append(submit(server, ("ada", "bo")[number % 2], command=["sh", "-c", work], labels=[label]))
        if len(ids) == 4:
            for id in ids:
                server.reach(id, "RUNNING")
            break_it()
            for index in 0, 1:
                (folder / str(index)).touch()
    until("there is a cordon", lambda: server.ask("admin", "{ cordons { node } }"))
    (folder / "finish").touch()

    def over():
        jobs = server.ask("admin", f"query($label: String) {ENDS}", label=label)["nodes"]
        return all(job["state"] in ("SUCCEEDED", "FAILED") for job in jobs) and jobs

    return until("the stream is over", over)


def test_no_job_of_a_stream_fails_when_a_nodes_gpus_fall_off_the_bus(server, nvml, tmp_path):
    jobs = stream(server, tmp_path, "bus", lambda: [nvml.set(index, lost=True) for index in (0, 1)])
    assert [job["state"] for job in jobs] == ["SUCCEEDED"] * 40
    assert "NODE_FAULT" in {attempt["endedBy"] for job in jobs for attempt in job["attempts"]}
    cordons = json.loads(server.cli("admin", "cordons", "--json").stdout)
    assert sorted((each["node"], each["gpu"], each["fault"]) for each in cordons) == [
        ("left", n, "SILENT") for n in (0, 1)
    ]
    assert "NODE_UNWELL" in str(server.ask("admin", "{ myNotifications { nodes { kind } } }"))
    assert "allot_faults 2.0" in server.http.get("/metrics").text


def test_all_the_work_of_a_stream_is_done_when_a_node_breaks_and_nvml_sees_nothing(server, tmp_path):
    jobs = stream(server, tmp_path, "unseen", lambda: None)
    assert sum(job["state"] == "SUCCEEDED" for job in jobs) == 40
    assert {job["id"] for job in jobs if job["state"] == "FAILED"} == {job["retryOf"] for job in jobs} - {None}
    assert server.ask("admin", "{ cordons { node gpu fault } }") == [
        {"node": "left", "gpu": None, "fault": "FAILED_STARTS"}
    ]


def test_a_cordon_lets_jobs_finish_and_gives_its_gpu_to_none(server):
    server.reach(running := submit(server), "RUNNING")
    assert server.cli("admin", "cordon", "--node", "left", "--gpu", "1").stdout == "Cordoned GPU 1 of left: empty.\n"
    server.cli("admin", "cordon", "--node", "right", "--note", "Fan noise")
    waiting = submit(server)
    assert "cordoned until an admin lifts that" in server.cli("why", waiting).stdout
    assert "cordoned: Fan noise" in server.cli("admin", "nodes").stdout
    assert "It has 0, 1." in server.cli("admin", "cordon", "--node", "left", "--gpu", "2", check=False).stderr
    assert server.cli("admin", "cordon", "--node", "left", user="ada", check=False).returncode
    server.act("ada", "cancel", running)
    assert server.reach(waiting, "RUNNING")["attempts"][0]["shares"] == [{"node": "left", "cards": [0]}]
    server.cli("admin", "uncordon", "--node", "right")
    assert "Cordoned now: GPU 1 of left" in server.cli("admin", "uncordon", "--node", "right", check=False).stderr


def test_planned_maintenance_begins_and_ends_by_itself(server):
    server.reach(resumable := submit(server, resumable=True), "RUNNING")
    assert "Planned a drain of the cluster" in server.cli("admin", "drain", "--note", "Power", "--at", "+2h").stdout
    waiting = submit(server)
    assert "could not be gone or paused by then: Power." in server.cli("why", waiting).stdout
    assert json.loads(server.cli("admin", "drains", "--json").stdout) == []
    assert "in the past" in server.cli("admin", "drain", "--note", "x", "--at", "2020-01-01T08:00", check=False).stderr
    assert "Called off the drain of the cluster" in server.cli("admin", "undrain").stdout
    server.reach(waiting, "RUNNING")
    server.cli("admin", "drain", "--note", "Power", "--at", "+3s", "--until", "+4s")
    until(
        "it has resumed", lambda: [each["endedBy"] for each in server.job(resumable)["attempts"]] == ["DRAINED", None]
    )
    assert server.ask("admin", "{ drains(planned: true) { note } }") == []


def test_use_and_idle_cost_reach_the_command_and_the_metrics(server, nvml):
    nvml.set(0, utilisation=90, memory_used_mb=40_000)
    id = submit(server, gpus=2, name="half-idle")
    until("a sample", lambda: server.job(id, fields="gpuUse { samples { utilisation } }")["gpuUse"])
    use = server.job(id, fields="gpuUse { idleGpuSeconds idleAmount }")["gpuUse"]
    assert int(use["idleAmount"]) == round(use["idleGpuSeconds"] * 10**6) > 0
    assert server.job(id, "bo", "gpuUse { idleAmount }") == {"gpuUse": {"idleAmount": None}}
    assert "Its GPUs are 45% busy, and hold 40.0 of 160.0 GB" in server.cli("why", id).stdout
    assert "HELD AND IDLE" in server.cli("usage", "--by", "user").stdout
    assert "half-idle" in server.cli("usage", "--idle-jobs", "5").stdout
    assert 'allot_gpus_idle{series="h100",team=""} 1.0' in server.http.get("/metrics").text
