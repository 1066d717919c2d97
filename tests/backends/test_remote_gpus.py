"""What runners tell of their GPUs, on Ray and KubeRay. NVML is a stand-in, which Ray's own copy of pynvml loads."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest

from backends.interface import AttemptId, Fault, Phase, Reading, Survey
from backends.ray import bundle
from backends.ray.gpu_status import GpuStatus, survey_of
from backends.ray.remote.writer import Writer
from backends.ray.transcript import Transcript
from policy.model.health import FaultKind
from policy.model.units import SECOND
from tests.support.backend_bench import eventually, open_bench, until
from tests.support.nvml import A100, FakeNvml
from tests.support.ray_cluster import NODES, ray_installed
from tests.support.require import require

FAILS_ON_THE_FIRST = 'echo ready; until [ -f fail ] && [ "$NODE_RANK" = 0 ]; do sleep 0.05; done; exit 3'


@pytest.fixture
def nvmls(ray):
    nvmls = [FakeNvml(ray.libraries(name)) for name in NODES]
    for nvml in nvmls:
        for index in range(4):
            nvml.set(index, utilisation=40, memory_used_mb=1000)
    yield nvmls
    for nvml in nvmls:
        nvml.uninstall()


async def is_read(bench, launch, gpus):
    wanted = Survey({launch.attempt: [Reading(0.4, 1000, 80_000)] * gpus}, ())
    await eventually(lambda: bench.backend.survey([launch.series]), wanted)


async def test_a_gang_is_read_on_each_node_and_excused_by_the_sick_gpu_of_any(ray_rig, nvmls, tmp_path):
    async with open_bench(ray_rig, tmp_path) as bench:
        launch = await bench.start(FAILS_ON_THE_FIRST, nodes=2, gpus=4)
        await is_read(bench, launch, 8)
        nvmls[0].xid(1, 13)
        nvmls[1].xid(2, 119)
        nvmls[1].set(3, lost=True)
        (launch.run_dir / "fail").touch()
        end = await bench.ended(launch)
        assert (end.exit_code, end.faults) == (
            3,
            (
                Fault(FaultKind.SILENT, "NVML: GPU is lost", 3, "ray-2", launch.attempt),
                Fault(FaultKind.XID, "Xid 119", 2, "ray-2", launch.attempt),
            ),
        )

        refused = await bench.start("true", nodes=2, gpus=4)
        lost = await bench.reach(refused, Phase.LOST)
        assert [(fault.kind, fault.node) for fault in lost.faults] == [(FaultKind.SILENT, "ray-2")]
        assert (lost.started_at, refused.run_dir.exists()) == (None, False)


async def test_a_pod_is_read_and_excused_by_a_driver_upgraded_under_it(kuberay_rig, nvmls, tmp_path):
    async with open_bench(kuberay_rig, tmp_path) as bench:
        launch = await bench.start(FAILS_ON_THE_FIRST, gpus=2)
        await is_read(bench, launch, 2)
        for nvml in nvmls:
            nvml.driver("mismatch")
        (launch.run_dir / "fail").touch()
        (fault,) = (await bench.ended(launch)).faults
        assert (fault.kind, fault.node, fault.seen_by) == (FaultKind.DRIVER, "gpu-1", launch.attempt)


async def test_a_gang_that_calls_ray_init_does_not_find_the_nodes_cluster(ray_rig, tmp_path):
    look = """
import os, ray
os.makedirs(os.environ["RAY_TMPDIR"] + "/ray")
print(ray._private.services.canonicalize_bootstrap_address(None))
"""
    with tempfile.TemporaryDirectory(dir="/tmp") as tmp:
        Path(tmp, "ray").mkdir()
        Path(tmp, "ray/ray_current_cluster").write_text("127.0.0.1:6379")  # as `ray start` leaves it; only read
        async with open_bench(ray_rig, tmp_path) as bench:
            launch = await bench.start([sys.executable, "-c", look], env={"TMPDIR": tmp})
            await bench.ended(launch)
        assert (bench.log(launch), os.listdir(tmp)) == ("None\n", ["ray"])


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """A rank's watch of its GPUs, with no cluster."""
    require("ray", ray_installed())
    from backends.ray.remote import gpu_watch

    nvml = FakeNvml(tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", nvml.env["LD_LIBRARY_PATH"])
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    monkeypatch.setattr(gpu_watch.ray, "get_runtime_context", object)
    program = bundle._program(bundle._SAMPLER) + "main()"
    return nvml, lambda *ids, in_pod=False, timeout=60: gpu_watch.GpuWatch(program, ids, in_pod, timeout)


def test_a_hung_nvml_keeps_a_rank_waiting_only_so_long(watch):
    nvml, start = watch
    nvml.driver("hung")
    gpus = start("0", timeout=0.2)
    assert (gpus.sample(0.2), gpus.examine()) == (None, [(None, "DRIVER", "NVML does not answer")])


def test_a_divided_gpu_is_a_fault_but_not_in_a_pod_whose_indexes_mean_nothing_outside(watch):
    nvml, start = watch
    nvml.set(1, mig=True, ecc_errors=1)
    assert [fault[:2] for fault in start("1").examine()] == [(1, "MIG"), (1, "ECC")]
    assert start("1", in_pod=True).examine() == [(None, "ECC", f"uncorrectable ECC errors: 1, {nvml.cards[1].uuid}")]


def test_a_rank_says_nothing_of_gpus_that_may_not_be_its_own_or_are_nominal(watch):
    nvml, start = watch
    nvml.set(0, model=A100, ecc_errors=1)
    gpus = start("0", nvml.cards[2].uuid, "7")
    assert (gpus.sample(60), gpus.examine()) == ({"readings": [None, [0, 0, 80_000], None], "faults": []}, [])
    nvml.driver("not loaded")
    gpus = start("0")
    assert (gpus.sample(60), gpus.examine()) == (None, [])


def test_news_counts_only_while_fresh_and_for_the_attempts_own_nodes_and_gpus():
    attempt, transcript = AttemptId(7, 1), Transcript(None)
    faults = [[0, 5, "XID", "Xid\n79"], [1, None, "DRIVER", "elsewhere"]]
    transcript.feed(f"@allotment {json.dumps({'read_at': 0, 'readings': [[[50, 1, 2], None]], 'faults': faults})}\n")
    news, own = GpuStatus(attempt, {"a": 2}, transcript.gpus), (Fault(FaultKind.XID, "Xid 79", 5, "a", attempt),)
    assert survey_of([news], SECOND) == Survey({attempt: [Reading(0.5, 1, 2), None]}, own)
    assert survey_of([news], 30 * SECOND) == survey_of([news._replace(event={})], 0) == Survey({}, ())
    for changed in news._replace(shares={"a": 1}), news._replace(has_whole_gpus=False):
        assert survey_of([changed], SECOND) == Survey({}, own)


async def test_a_transcript_on_the_run_root_is_synced_after_each_heartbeat(tmp_path, monkeypatch):
    path, synced = tmp_path / "transcript", []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(path.read_text()))
    with path.open("ab") as log:
        Writer(log.fileno(), is_shared=True).write({"sequence": 1})
        assert await until("it is synced", lambda: synced) == ['@allotment {"sequence": 1}\n']
