"""What is particular to the Ray backend, on a real two-node cluster with logical GPUs."""

import asyncio
import os
import random
import signal
import sys
import zipfile
from dataclasses import replace

import pytest

from backends.interface import BackendUnavailable, Phase, Share
from backends.ray.backend import RayBackend
from backends.ray_jobs_api import RayJobsApi
from policy.model.config import Node, Series
from policy.model.specs import LaunchMode
from policy.model.units import SECOND
from tests.support.backend_bench import alive, eventually
from tests.support.ray_cluster import NODES

WAITS = "echo $$ > pids; (echo ready; exec sleep 300) & wait"
HOARDER = """
import os, ray, signal, sys, time
ray.init(logging_level="ERROR")
there = {"ray.io/node-id": os.environ["ALLOT_RAY_NODE_IDS"]}

@ray.remote(num_gpus=1, num_cpus=0, label_selector=there)
class Worker:
    def variables(self):
        return os.environ["ALLOT_ATTEMPT"], os.environ["COLOUR"]

ray.util.placement_group([{"GPU": 1}], lifetime="detached", bundle_label_selector=[there]).wait(90)
task = ray.remote(num_gpus=1, num_cpus=0, label_selector=there)(lambda: time.sleep(300)).remote()
worker = Worker.options(lifetime="detached").remote()
signal.signal(signal.SIGTERM, lambda *_: (print("saved"), sys.exit()))
print("worker has", *ray.get(worker.variables.remote()))
time.sleep(300)
"""


@pytest.fixture
def rig(ray_rig):
    return ray_rig


async def standing_nodes(bench, series):
    """Without the one that another test adds and kills, which Ray goes on listing."""
    found = await bench.backend.nodes(series)
    return {id: {node: count for node, count in nodes.items() if node.name in NODES} for id, nodes in found.items()}


async def test_nodes_are_found_and_matched_to_series_by_their_labels(bench, rig):
    (detected,) = await bench.backend.detect()
    first, second = (Node(name, 4, cpus=2, memory_gb=4) for name in ("ray-1", "ray-2"))
    assert replace(detected, display_name=None) == replace(rig.series, nodes=(first, second))
    series = [
        Series("rest"),
        Series("second", node_labels={"allotment/node": "ray-2"}),
        Series("h", node_labels={"a": "b"}),
    ]
    assert await standing_nodes(bench, series) == {"rest": {first: 0}, "second": {second: 0}, "h": {}}


async def test_a_driver_is_charged_with_all_it_takes_and_leaves_nothing_detached(bench, rig):
    driver = await bench.start(
        [sys.executable, "-c", HOARDER], mode=LaunchMode.DRIVER, runtime_env={"env_vars": {"COLOUR": "teal"}}
    )
    await bench.says(driver, "worker has 1 teal")

    async def used():
        return [(use.attempt, use.gpus, use.certain) for use in await bench.backend.gpu_use([rig.series])]

    async def unavailable():
        return list((await standing_nodes(bench, [rig.series]))["h100"].values())

    await eventually(used, [(driver.attempt, 3, True)])
    assert await unavailable() == [2, 0]
    (seen_by_another,) = await rig.make_backend(bench.folder / "another").gpu_use([rig.series])
    assert (seen_by_another.attempt, seen_by_another.gpus, seen_by_another.certain) == (None, 3, False)

    await bench.stop(driver)
    end = await bench.ended(driver)
    assert (end.stopped, end.exit_code, end.message) == (True, 0, None)
    assert "saved" in bench.log(driver).splitlines()  # Ray may add a line of its own as the driver goes.
    await eventually(used, [])


async def test_an_attempt_is_metered_only_once_it_holds_its_gpus_and_gives_up_if_it_never_does(bench, ray):
    too_many = (Share("ray-2", tuple(range(5))),)
    impatient, reports = RayBackend(ray.address, ray.token, "impatient", start_timeout_us=5 * SECOND), bench.reports
    await impatient.open(reports.append)
    try:
        never = bench.launch("touch ran", shares=too_many)
        nowhere = bench.launch("touch ran", shares=(Share("ray-9", (0,)),))
        await impatient.start(never)
        await impatient.start(nowhere)
        first = await bench.start(WAITS, gpus=4)
        await bench.says(first, "ready")
        second = await bench.start("true", gpus=4)

        async def waiting():
            return "Waiting for Ray to give it its GPUs" in (bench.heard(second)[-1].message or "")

        await eventually(waiting, True)
        async with RayJobsApi(ray.address, ray.token) as api:
            (theirs,) = (one for one in await api.submissions() if one.id.endswith(f"-{second.attempt}"))
            assert (theirs.status, bench.heard(second)[-1].phase) == ("RUNNING", Phase.PENDING)
            await api.stop(theirs.id.replace(str(second.attempt), str(first.attempt)))
        stopped = await bench.reach(first, Phase.LOST)
        assert stopped.message == "It was stopped through Ray, not through Allotment."
        assert (await bench.ended(second)).started_at > stopped.ended_at
        assert not alive(bench.pids(first)[0])

        lost = await bench.reach(never, Phase.LOST, Phase.ENDED)
        assert (lost.started_at, never.run_dir.exists(), bool(lost.message)) == (None, False, True)
        assert [(report.phase, report.message) for report in bench.heard(nowhere)[1:]] == [
            (phase, "Its node ray-9 has left the Ray cluster.") for phase in (Phase.PENDING, Phase.LOST)
        ]
    finally:
        await impatient.close()


async def test_starts_that_cannot_work_say_why_and_do_not_stall_the_rest(bench, tmp_path):
    missing = {"working_dir": f"file://{tmp_path}/missing.zip"}
    cases = {
        "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES is refused": {
            "env": {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}
        },
        "RAY_ADDRESS is refused": {"runtime_env": {"env_vars": {"RAY_ADDRESS": "local"}}},
        "too large": {"env": {"NOISE": random.Random(1).randbytes(120_000).hex()}},
        "runtime environment could not be set up": {"runtime_env": missing},
        "must be of type": {"runtime_env": {"pip": 5}},
    }
    launches = {complaint: await bench.start("touch ran", **more) for complaint, more in cases.items()}
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as code:
        code.writestr("project/train.sh", "echo $OMP_NUM_THREADS threads; exec sleep 300")
    shipped = {"working_dir": f"file://{tmp_path}/code.zip"}
    limited = await bench.start(["sh", "train.sh"], runtime_env=shipped, cpus=2, time_left_us=SECOND)
    for complaint, launch in launches.items():
        end = await bench.ended(launch)
        assert (complaint in end.message, end.started_at, launch.run_dir.exists()) == (True, None, False), end
    end = await bench.ended(limited)
    assert (end.timed_out, end.stopped, bench.log(limited)) == (True, False, "2 threads\n")


async def test_a_node_without_the_run_root_is_blamed_and_a_killed_keeper_leaves_no_process(bench):
    unmounted = await bench.start("true", shares=(Share("ray-2", (0,)),), run_dir=bench.folder / "absent/1")
    orphaned = await bench.start("echo $$ $PPID > pids; echo ready; exec sleep 300")
    lost = await bench.reach(unmounted, Phase.LOST)
    assert (lost.started_at, lost.unfit_nodes, unmounted.run_dir.parent.exists()) == (None, ("ray-2",), False)
    assert "the run root is not mounted" in lost.message

    await bench.says(orphaned, "ready")
    command, keeper = bench.pids(orphaned)
    os.kill(keeper, signal.SIGKILL)
    assert (await bench.reach(orphaned, Phase.LOST)).unfit_nodes == ()
    assert not alive(command)


async def test_the_doctor_tries_the_token_the_labels_and_the_run_root(ray, rig, tmp_path):
    series = [rig.series, Series("lower", node_labels={"ray.io/accelerator-type": "h100"})]
    found, refused = await asyncio.gather(
        rig.make_backend(tmp_path).diagnose(tmp_path, series),
        RayBackend(ray.address, "wrong", "test").diagnose(tmp_path, series),
    )
    assert {check.subject: check.ok for check in found} == {
        "Ray": True,
        "Ray's token": True,
        "Series h100": True,
        "Series lower": False,
        "Run root on the nodes": True,
    }
    assert [(check.ok, "refuses the token" in check.detail) for check in refused] == [(False, True)]
    with pytest.raises(BackendUnavailable, match="wants a token"):
        await RayBackend(ray.address, None, "test").open(print)
