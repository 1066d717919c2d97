"""Checkpoints, moves and fair share as the server stores them. The clock is faked, and sets the files' times too."""

import os

import pytest

from backends.environment import CHECKPOINT_FILE
from backends.interface import Phase
from policy.model.jobs import EndedBy, JobState
from policy.model.units import DAY, HOUR, MINUTE, SECOND
from policy.scheduling import metered
from policy.scheduling.preemption.cost import time_at_risk_us
from services.jobs.checkpoints import record_checkpoints
from services.jobs.control import JobAction


def touch(desk, id, at):
    (run_dir := desk.cluster.site.run_dir(id)).mkdir(parents=True, exist_ok=True)
    (run_dir / CHECKPOINT_FILE).touch()
    os.utime(run_dir / CHECKPOINT_FILE, ns=(at * 1000, at * 1000))


def at_risk(desk, id):
    return time_at_risk_us(desk.cluster.snapshot, desk.cluster.snapshot.jobs[id], desk.now)


async def let_go(desk, id):
    await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=143, stopped=True)


async def test_a_report_counts_once_and_not_before_its_time(desk):
    id = await desk.run()
    touch(desk, id, desk.now + 10 * MINUTE)
    desk.now += 5 * MINUTE
    assert (await record_checkpoints(desk.cluster, desk.term), at_risk(desk, id)) == (0, 5 * MINUTE)
    desk.now += 7 * MINUTE
    assert (await record_checkpoints(desk.cluster, desk.term), at_risk(desk, id)) == (1, 2 * MINUTE)
    assert await record_checkpoints(desk.cluster, desk.term) == 0


async def test_a_link_in_place_of_the_file_is_not_followed(desk):
    spy, other = await desk.run(), await desk.run()
    touch(desk, other, desk.now)
    (run_dir := desk.cluster.site.run_dir(spy)).mkdir()
    (run_dir / CHECKPOINT_FILE).symlink_to(desk.cluster.site.run_dir(other) / CHECKPOINT_FILE)
    await record_checkpoints(desk.cluster, desk.term)
    assert [(await desk.job(id)).checkpoint_at for id in (spy, other)] == [None, desk.now]


async def test_a_job_is_taken_to_save_when_signalled_only_if_it_did_so_last_time(desk):
    id = await desk.run()
    for saves, exit_code in (True, 143), (False, 143), (True, 137):
        desk.now += HOUR
        await desk.act(JobAction.PAUSE, id)
        desk.now += SECOND
        if saves:
            touch(desk, id, desk.now)
        await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=exit_code, stopped=True)
        await desk.act(JobAction.RESUME, id)
        await desk.start_running(id)
        desk.now += MINUTE
        assert at_risk(desk, id) == (0 if saves and exit_code == 143 else MINUTE)


async def test_a_profile_makes_its_jobs_resumable_unless_they_say_otherwise(desk):
    await desk.apply("profiles: [{id: saves, series: test, resumable: true}]")
    asked = [{"profile": "saves"}, {"profile": "saves", "resumable": False}, {}, {"resumable": True}]
    assert [(await desk.job(await desk.submit(**each))).resumable for each in asked] == [True, False, False, True]


@pytest.mark.parametrize("is_cancelled", [False, True])
async def test_a_move_keeps_both_places_across_a_restart_and_frees_one_if_the_job_is_cancelled(desk, is_cancelled):
    await desk.apply("{settings: {preemption: true}, series: [{id: test, nodes: 2, gpus_per_node: 4}]}")
    await desk.run("bo", "asr", gpus=2)
    gone = await desk.run("bo", "asr", gpus=2)
    mover = await desk.run("bo", "asr", gpus=2, resumable=True)
    await desk.report(gone, Phase.ENDED, ended_at=desk.now, exit_code=0)
    desk.now += MINUTE
    taker = await desk.submit(gpus=4)
    assert await desk.schedule() == []
    assert (await desk.job(mover)).paused_by is EndedBy.MOVED
    desk.cluster = await desk.another_server()
    later = await desk.submit("bo", "asr", gpus=2)
    if is_cancelled:
        await desk.act(JobAction.CANCEL, mover)
    await let_go(desk, mover)
    assert sorted(await desk.schedule()) == sorted([taker, later if is_cancelled else mover])
    assert (await desk.job(later)).state is (JobState.STARTING if is_cancelled else JobState.QUEUED)


async def test_recent_use_is_the_same_read_from_the_ledger_as_added_up_and_halves_in_its_half_life(desk):
    def uses(cluster):
        return [metered.recent_gpu_seconds(cluster.snapshot, team, desk.now) for team in ("vision", "speech")]

    first = await desk.run(gpus=2)
    desk.now += HOUR
    await desk.report(first, Phase.ENDED, ended_at=desk.now, exit_code=0)
    await desk.apply("settings: {queue_policy: fair-share, fair_share_half_life: 1d}")
    assert uses(desk.cluster) == [7097, 0]
    second = await desk.run("bo", "asr", gpus=1)
    desk.now += DAY // 2
    await desk.report(second, Phase.ENDED, ended_at=desk.now, exit_code=0)
    await desk.run("bo", "asr", gpus=3)
    desk.now += DAY // 2
    assert uses(desk.cluster) == uses(await desk.another_server()) == [3549, 135342]
