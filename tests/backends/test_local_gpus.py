"""GPUs cannot be had in tests, so NVML is faked. The processes that it names are real."""

import os
from types import SimpleNamespace

import pynvml
import pytest

from backends.interface import Phase, Share
from backends.local.gpus import series_id
from policy.model.config import Node, Series

H100, A100 = "NVIDIA H100 80GB HBM3", "NVIDIA A100-SXM4-40GB"


@pytest.fixture
def rig(local_rig):
    return local_rig


@pytest.fixture
def gpus(monkeypatch):
    found = [SimpleNamespace(model=model, pids=[]) for model in (H100, A100, H100, H100)]
    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: len(found),
        "nvmlDeviceGetHandleByIndex": found.__getitem__,
        "nvmlDeviceGetName": lambda gpu: gpu.model,
        "nvmlDeviceGetComputeRunningProcesses": lambda gpu: [SimpleNamespace(pid=pid) for pid in gpu.pids],
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    return found


@pytest.mark.parametrize(
    ("model", "id"),
    [(H100, "h100"), ("Tesla V100-SXM2-32GB", "v100"), ("NVIDIA GeForce RTX 4090", "rtx-4090"), ("NVIDIA", "gpu")],
)
def test_a_series_is_named_after_its_model(model, id):
    assert series_id(model) == id


async def test_each_model_is_a_series_with_its_own_indexes(bench, gpus):
    found = [(one.id, one.display_name, one.gpus, one.nodes[0].devices) for one in await bench.backend.detect()]
    assert found == [("h100", H100, 3, (0, 2, 3)), ("a100", A100, 1, (1,))]


async def test_without_a_driver_nothing_is_detected_or_seen(bench, monkeypatch):
    def fail():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    monkeypatch.setattr(pynvml, "nvmlInit", fail)
    assert (await bench.backend.detect(), await bench.backend.gpu_use([])) == ([], None)


async def test_a_gpu_that_has_fallen_off_the_bus_hides_no_other(bench, gpus, monkeypatch):
    def handle(index):
        if index == 2:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)
        return gpus[index]

    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", handle)
    gpus[3].pids = [os.getpid()]
    assert [one.nodes[0].devices for one in await bench.backend.detect()] == [(0, 3), (1,)]
    assert [use.description.rpartition(": ")[2] for use in await bench.backend.gpu_use([])] == ["GPU 3"]
    found = await bench.backend.diagnose(bench.folder, [Series("h100", (Node("a", 4),))])
    assert [check.detail for check in found if not check.ok] == ["GPU 2 does not answer NVML."]


async def test_gpu_use_tells_an_over_user_an_idler_and_a_stranger_apart(bench, gpus):
    script = "sleep 300 & echo $! > pids; echo ready; wait"
    greedy = await bench.start(script, shares=(Share("one", (0,)),))
    idle = await bench.start(script, shares=(Share("one", (3,)),))
    for launch in greedy, idle:
        await bench.reach(launch, Phase.RUNNING)
        await bench.says(launch, "ready")
    gpus[0].pids = gpus[1].pids = bench.pids(greedy)
    gpus[2].pids = [os.getpid()]

    uses = {use.attempt: use for use in await bench.backend.gpu_use([])}
    assert {attempt: (use.gpus, use.idle_gpus, use.certain) for attempt, use in uses.items()} == {
        greedy.attempt: (2, 0, True),
        idle.attempt: (0, 1, True),
        None: (1, 0, False),
    }
    assert f"process {os.getpid()}" in uses[None].description


@pytest.mark.parametrize(
    ("nodes", "ok", "detail"),
    [
        ((Node("a", 2), Node("b", 2, devices=(2, 3))), True, "4 of the 4 GPUs"),
        ((Node("a", 8),), False, "GPU 4 is registered, but NVML finds only 4."),
        ((Node("a", 2), Node("b", 2)), False, "GPU 0 is registered twice"),
    ],
)
async def test_the_doctor_compares_the_registry_with_the_gpus(bench, gpus, nodes, ok, detail):
    found = await bench.backend.diagnose(bench.folder, [Series("h100", nodes)])
    (check,) = (check for check in found if check.subject == "GPUs")
    assert (check.ok, detail in check.detail) == (ok, True)
