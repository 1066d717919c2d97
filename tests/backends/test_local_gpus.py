"""GPUs cannot be had in tests, so NVML is a stand-in. The processes that it names are real."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from backends.interface import BackendUnavailable, Fault, Phase, Reading, Share, Survey
from backends.local import health, nvml_link
from backends.local.gpu_numbers import number_cards
from backends.local.gpus import series_id
from backends.local.record import now_us
from policy.model.config import Node, Series
from policy.model.health import FaultKind
from policy.model.units import MINUTE
from tests.support.nvml import A100, H100, RTX, Card, FakeNvml

ALL = [Series("h100", (Node("one", 4),))]
WAITS = "echo $$ > pids; echo ready; until [ -f code ]; do sleep 0.02; done; exit $(cat code)"
MISMATCH = "NVML: RM has detected an NVML/RM version mismatch"


@pytest.fixture
def nvml(tmp_path, monkeypatch):
    nvml = FakeNvml(tmp_path / "nvml", [H100, A100, H100, H100])
    for name, value in nvml.env.items():
        monkeypatch.setenv(name, value)
    return nvml


@pytest.fixture
def rig(local_rig, nvml):
    return local_rig


async def running(bench, *devices):
    launch = await bench.start(WAITS, shares=(Share("one", devices),))
    await bench.reach(launch, Phase.RUNNING)
    await bench.says(launch, "ready")
    return launch


async def exits(bench, launch, code):
    (launch.run_dir / "draft").write_text(str(code))
    (launch.run_dir / "draft").rename(launch.run_dir / "code")
    return await bench.ended(launch)


async def complaints(bench, series=ALL):
    return [check.detail for check in await bench.backend.diagnose(bench.folder, series) if not check.ok]


async def restart(bench):
    await bench.backend.close()
    await bench.open()


@pytest.mark.parametrize(
    ("model", "id"),
    [(H100, "h100"), ("Tesla V100-SXM2-32GB", "v100"), ("NVIDIA GeForce RTX 4090", "rtx-4090"), ("NVIDIA", "gpu")],
)
def test_a_series_is_named_after_its_model(model, id):
    assert series_id(model) == id


async def test_each_model_is_a_series_with_its_own_indexes(bench):
    found = [(one.id, one.display_name, one.gpus, one.nodes[0].devices) for one in await bench.backend.detect()]
    assert found == [("h100", H100, 3, (0, 2, 3)), ("a100", A100, 1, (1,))]


@pytest.mark.parametrize("lack", [FakeNvml.uninstall, lambda nvml: nvml.driver("not loaded")])
async def test_a_host_that_never_had_a_driver_has_nominal_gpus_and_waits_for_no_look(bench, nvml, lack):
    lack(nvml)
    (bench.folder / "state" / "gpus.json").unlink()
    await restart(bench)
    assert (await bench.backend.detect(), await bench.backend.gpu_use(ALL)) == ([], None)
    assert (await bench.backend.survey(ALL), await complaints(bench)) == (Survey(), [])
    FakeNvml(bench.folder / "nvml").driver("mismatch")  # which a look would find
    assert (await exits(bench, await running(bench, 0), 1)).faults == ()


@pytest.mark.parametrize(("state", "detail"), [("mismatch", MISMATCH), ("not loaded", "NVML: Driver Not Loaded")])
async def test_a_broken_driver_is_a_fault_and_not_a_host_without_gpus(bench, nvml, state, detail):
    launch = await running(bench, 0)
    nvml.driver(state)
    await restart(bench)
    fault = Fault(FaultKind.DRIVER, detail)
    assert await bench.backend.survey(ALL) == Survey({launch.attempt: [None]}, (fault,))
    assert await complaints(bench) == [f"The NVIDIA driver cannot be used ({detail})."]
    with pytest.raises(BackendUnavailable, match=detail):
        await bench.backend.gpu_use(ALL)
    assert (await exits(bench, launch, 1)).faults == (fault,)
    nvml.driver("ok")
    assert await bench.backend.survey(ALL) == Survey({}, ())


async def test_a_hung_driver_holds_a_failure_back_only_until_the_time_out(bench, nvml, monkeypatch):
    good, bad = await running(bench, 0), await running(bench, 1)
    nvml.driver("hung")
    monkeypatch.setattr(nvml_link, "TIMEOUT_SECONDS", 1000)
    assert (await exits(bench, good, 0)).faults == ()
    monkeypatch.setattr(nvml_link, "TIMEOUT_SECONDS", 0.3)
    assert (await exits(bench, bad, 1)).faults == (Fault(FaultKind.DRIVER, "NVML does not answer"),)


async def test_a_slow_look_is_no_fault_on_a_host_that_never_had_gpus(bench, nvml, monkeypatch):
    nvml.driver("hung")
    monkeypatch.setattr(nvml_link, "TIMEOUT_SECONDS", 0.1)
    (bench.folder / "state" / "gpus.json").unlink()
    await restart(bench)
    assert await bench.backend.survey(ALL) == Survey()


async def test_a_survey_reads_each_attempts_gpus_and_finds_faults_of_registered_ones(bench, nvml):
    launch = await running(bench, 2, 0, 1)
    nvml.set(2, utilisation=85, memory_used_mb=30_000, model=RTX)
    nvml.set(1, mig=True)
    nvml.set(3, ecc_errors=2)
    survey = await bench.backend.survey(ALL)
    assert survey.readings == {launch.attempt: [Reading(0.85, 30_000, 80_000), Reading(0, 0, 80_000), None]}
    assert [(fault.kind, fault.device) for fault in survey.faults] == [(FaultKind.MIG, 1), (FaultKind.ECC, 3)]
    assert not (await bench.backend.survey([Series("h100", (Node("one", 2, (0, 2)),))])).faults
    assert [one.nodes[0].devices for one in await bench.backend.detect()] == [(0, 3), (2,)]
    assert await complaints(bench) == ["GPU 1 is unfit for jobs (MIG mode is on)."]


async def test_a_fatal_xid_is_in_a_minutes_surveys_and_excuses_only_the_job_that_met_it(bench, nvml, monkeypatch):
    victim, culprit = await running(bench, 1), await running(bench, 2)
    nvml.xid(2, 31)
    nvml.xid(1, 119)
    xid = (Fault(FaultKind.XID, "Xid 119", 1),)
    assert [(await bench.backend.survey(ALL)).faults for _ in range(2)] == [xid, xid]
    with monkeypatch.context() as later:
        later.setattr(health, "now_us", lambda: now_us() + MINUTE)
        assert not (await bench.backend.survey(ALL)).faults
    assert ((await exits(bench, victim, 1)).faults, (await exits(bench, culprit, 1)).faults) == (xid, ())
    assert (await exits(bench, await running(bench, 1), 1)).faults == ()
    again = await running(bench, 1)
    nvml.xid(1, 79)
    nvml.set(1, lost=True)
    assert [fault.detail for fault in (await exits(bench, again, 1)).faults] == ["NVML: GPU is lost", "Xid 79"]


async def test_only_an_attempt_that_failed_or_was_lost_is_told_of_its_own_gpus_faults(bench, nvml):
    failed, lost, stopped, elsewhere = [await running(bench, gpu) for gpu in (2, 2, 2, 3)]
    nvml.set(2, lost=True)
    gone = (Fault(FaultKind.SILENT, "NVML: GPU is lost", 2),)
    report = await exits(bench, failed, 3)
    assert (report.exit_code, report.faults) == (3, gone)
    bench.rig.make_vanish(bench, lost)
    assert (await bench.reach(lost, Phase.LOST)).faults == gone
    await bench.stop(stopped)
    assert ((await bench.ended(stopped)).faults, (await exits(bench, elsewhere, 3)).faults) == ((), ())
    await restart(bench)
    assert bench.heard(failed)[-1] == report


async def test_a_number_stays_with_its_card_when_the_indexes_shift(bench, nvml):
    first, _, third, fourth = nvml.cards
    nvml.plug([first, third, fourth])
    await restart(bench)
    gone = (Fault(FaultKind.SILENT, "NVML no longer lists it", 1),)
    assert ((await bench.backend.survey(ALL)).faults, await complaints(bench)) == (
        gone,
        ["GPU 1 does not answer NVML."],
    )
    refused = await bench.reach(await bench.start("true", shares=(Share("one", (1,)),)), Phase.LOST)
    assert (refused.started_at, refused.faults) == (None, gone)

    nvml.plug([first, third, fourth, Card(A100, utilisation=50)])
    assert not (await bench.backend.survey(ALL)).faults
    nvml.driver("mismatch")  # which leaves the indexes as they were
    assert (await bench.backend.survey(ALL)).faults
    launch = await bench.start("echo sees $CUDA_VISIBLE_DEVICES; sleep 300", shares=(Share("one", (1, 3)),))
    nvml.driver("ok")
    await bench.says(launch, "sees 3,2")
    await bench.reach(launch, Phase.RUNNING)
    assert [one.utilisation for one in (await bench.backend.survey(ALL)).readings[launch.attempt]] == [0.5, 0]


@pytest.mark.parametrize(
    ("pinned", "listed", "numbers"),
    [("", "a?c", "012"), ("abc", "cab", "201"), ("abc", "xabc", "3012"), ("abc", "c?x", "210"), ("abc", "?b", "01")],
)
def test_cards_are_numbered_by_their_uuids(pinned, listed, numbers):
    gpus = [{} if uuid == "?" else {"uuid": uuid} for uuid in listed]
    cards = number_cards({"gpus": gpus}, dict(enumerate(pinned)))
    assert cards.indexes == {int(number): index for index, number in enumerate(numbers)}


@pytest.mark.parametrize("error", [15, 999])
async def test_a_gpu_that_has_fallen_off_the_bus_hides_no_other(bench, nvml, error):
    nvml.set(2, error=error)
    nvml.set(3, pids=[os.getpid()])
    assert [one.nodes[0].devices for one in await bench.backend.detect()] == [(0, 3), (1,)]
    assert [use.description.rpartition(": ")[2] for use in await bench.backend.gpu_use([])] == ["GPU 3"]
    assert await complaints(bench) == ["GPU 2 does not answer NVML."]


async def test_a_gpu_that_cannot_be_read_is_no_fault_and_is_not_taken_for_unused(bench, nvml):
    nvml.set(2, error=17)
    assert not (await bench.backend.survey(ALL)).faults
    with pytest.raises(BackendUnavailable, match="GPU 2 cannot be read"):
        await bench.backend.gpu_use(ALL)


async def test_graphics_processes_count_but_for_the_display_server(bench, nvml):
    launch = await running(bench, 0)
    with subprocess.Popen([shutil.copy(shutil.which("cat"), bench.folder / "Xorg")], stdin=subprocess.PIPE) as display:
        nvml.set(0, graphics_pids=[*bench.pids(launch), display.pid])
        nvml.set(1, graphics_pids=[os.getpid()])
        uses = await bench.backend.gpu_use(ALL)
    assert [(use.attempt, use.gpus, use.idle_gpus) for use in uses] == [(launch.attempt, 1, 0), (None, 1, 0)]


def test_a_node_offers_no_divided_gpu_and_does_not_start_on_a_broken_driver(nvml):
    def offer(gpus):
        code = f"from allotment.node.machine import *; print(this_machine('a', 's', {gpus}, 1, 1, {{}}).gpus)"
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        return json.loads(done.stdout or "null"), done.stderr

    nvml.set(2, mig=True)
    assert "GPU 2 is in MIG mode" in offer(None)[1]
    assert offer(2)[0] == 2
    nvml.driver("mismatch")
    assert MISMATCH in offer(None)[1]


async def test_gpu_use_tells_an_over_user_an_idler_and_a_stranger_apart(bench, nvml):
    greedy, idle = await running(bench, 0), await running(bench, 3)
    nvml.set(0, pids=bench.pids(greedy))
    nvml.set(1, pids=bench.pids(greedy))
    nvml.set(2, pids=[os.getpid()])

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
async def test_the_doctor_compares_the_registry_with_the_gpus(bench, nodes, ok, detail):
    found = await bench.backend.diagnose(bench.folder, [Series("h100", nodes)])
    (check,) = (check for check in found if check.subject == "GPUs")
    assert (check.ok, detail in check.detail) == (ok, True)
