"""Whatever a member does, the time that their processes hold GPUs is billed and counts against their limits."""

from contextlib import suppress
from random import Random
from types import SimpleNamespace

import pytest

from backends.interface import Phase
from policy.model.jobs import JobState
from policy.model.reasons import GateCode
from policy.model.units import DAY, HOUR, MINUTE, SECOND
from policy.scheduling import metered
from scheduler.clock import ClockWatch
from services.core.errors import Conflict
from services.jobs.control import JobAction
from services.jobs.queue import reasons_for


async def let_go(desk, id):
    await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=137, stopped=True)


def gates(desk, id):
    return [(reason.inner or reason).code for reason in reasons_for(desk.cluster, id)]


@pytest.mark.parametrize("seed", range(3))
async def test_no_order_of_a_members_own_actions_gives_free_time_or_more_gpus(desk, seed):
    await desk.apply("users: [{username: ada, quota: {max_concurrent_gpus: 2}}]")
    random, ids, alive, held_us = Random(seed), [], set(), 0
    for _ in range(60):
        if not ids or random.random() < 0.3:
            limit_us = random.choice((None, 20 * SECOND))
            ids.append(await desk.submit(grace_us=10 * MINUTE, time_limit_us=limit_us, wait_for_quota=True))
        elif stopping := [
            id for id in sorted(alive) if desk.cluster.snapshot.jobs[id].run.stopped_at and random.random() < 0.3
        ]:
            await let_go(desk, stopping[0])
            alive.remove(stopping[0])
        else:
            action = random.choice((JobAction.PAUSE, JobAction.PAUSE, JobAction.RESUME, JobAction.CANCEL))
            with suppress(Conflict):
                await desk.act(action, random.choice(ids[-4:]))
        for id in await desk.schedule():
            await desk.report(id, Phase.RUNNING, started_at=desk.now)
            alive.add(id)
        assert len(alive) <= 2
        desk.now += 7 * SECOND
        held_us += len(alive) * 7 * SECOND
        # A GPU-second costs one unit, so a microsecond costs a micro.
        assert metered.spent_micros(desk.cluster.snapshot, "vision", desk.now) == held_us
    assert sum([(await desk.job(id)).gpu_us(desk.now) for id in ids]) == held_us > 0


@pytest.mark.parametrize(
    ("grace_us", "used_us", "paid_us"),
    [(None, MINUTE, 0), (10 * MINUTE, MINUTE, 0), (10 * MINUTE, 5 * MINUTE, 4 * MINUTE)],
)
async def test_of_a_pause_by_the_system_only_the_usual_grace_is_free(desk, grace_us, used_us, paid_us):
    await desk.apply("settings: {preemption: true}")
    lent = await desk.run("bo", "asr", gpus=8, grace_us=grace_us)
    await desk.submit(gpus=4)
    desk.now += SECOND
    await desk.schedule()
    desk.now += used_us
    await let_go(desk, lent)
    assert (await desk.job(lent)).gpu_us(desk.now) == 8 * (SECOND + paid_us)


@pytest.mark.parametrize("by_a_person", [True, False])
async def test_the_right_to_finish_survives_only_the_systems_pauses(desk, by_a_person):
    await desk.apply("teams: [{key: vision, monthly_budget: '1'}]")
    id = await desk.run()
    desk.now += MINUTE
    if by_a_person:
        await desk.act(JobAction.PAUSE, id)
        await desk.act(JobAction.RESUME, id)
    else:
        await desk.apply("series: [{id: test, windows: [{from: '01:00', to: '02:00'}]}]")
        await desk.schedule()
        await desk.apply("series: [{id: test, windows: []}]")
    await let_go(desk, id)
    assert gates(desk, id) == [GateCode.MONTHLY_BUDGET] * by_a_person


async def test_a_job_of_someone_who_has_left_the_team_waits_and_says_so(desk):
    id = await desk.submit()
    await desk.apply("teams: [{key: vision, members: {ada: viewer}}]")
    assert (await desk.schedule(), gates(desk, id)) == ([], [GateCode.NOT_A_MEMBER])
    await desk.apply("teams: [{key: vision, members: {ada: member}}]")
    assert await desk.schedule() == [id]


@pytest.mark.parametrize("step_us", [HOUR, -HOUR, 40 * DAY])
async def test_a_step_of_the_clock_changes_no_length_and_no_meter(desk, step_us, monkeypatch):
    monkeypatch.setattr("scheduler.clock.time", SimpleNamespace(monotonic_ns=lambda: 0))
    clock = ClockWatch(desk.cluster, desk.term)
    await clock.follow()
    began, id = desk.now, await desk.run(time_limit_us=30 * MINUTE)
    desk.now += step_us
    await clock.follow()
    await desk.schedule()
    assert (await desk.job(id)).state is JobState.RUNNING
    desk.now -= step_us
    await clock.follow()
    desk.now += 10 * MINUTE
    await desk.report(id, Phase.ENDED, started_at=began + step_us, ended_at=desk.now + step_us, exit_code=0)
    assert (
        (await desk.job(id)).gpu_us(desk.now)
        == metered.spent_micros(desk.cluster.snapshot, "vision", desk.now)
        == 10 * MINUTE
    )
