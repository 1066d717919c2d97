"""Races between people, the scheduler and the backend, in each order."""

import pytest
from sqlalchemy import select

from backends.interface import Phase
from policy.model.jobs import EndedBy, JobState
from policy.model.units import HOUR, MINUTE, SECOND
from scheduler.applier import apply_plan
from services.core.errors import Conflict, LeadershipLost
from services.core.leadership import take_lead
from services.jobs.control import JobAction
from store.tables import charges, notifications


async def charge_of(desk, id):
    return (await desk.database.rows(select(charges).where(charges.c.job_id == id)))[0]


async def test_a_job_that_had_exited_before_the_signal_has_simply_finished(desk):
    id = await desk.run(gpus=2)
    exited_at = desk.now + 5 * SECOND
    desk.now += 8 * SECOND
    await desk.apply("series: [{id: test, windows: [{from: '01:00', to: '02:00'}]}]")
    await desk.schedule()
    await desk.report(id, Phase.ENDED, ended_at=exited_at, exit_code=0, message="The backend's note.")
    job = await desk.job(id)
    assert (job.state, job.ended_at, job.attempts[0].ended_by) == (JobState.SUCCEEDED, exited_at, EndedBy.FINISHED)
    assert (await charge_of(desk, id)).amount_micros == 10_000_000
    assert job.attempts[0].message.startswith("The backend's note. It ended by itself before the pause reached it")


async def test_a_cancel_during_a_pause_wins_and_is_charged_once(desk):
    id = await desk.run()
    desk.now += SECOND
    await desk.act(JobAction.PAUSE, id)
    desk.now += SECOND
    await desk.act(JobAction.CANCEL, id)
    await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=0, stopped=True)
    assert (await desk.job(id)).state is JobState.CANCELLED
    assert (await charge_of(desk, id)).gpu_us == 2 * SECOND
    with pytest.raises(Conflict):
        await desk.act(JobAction.RESUME, id)


async def test_a_cancel_of_a_job_that_ended_unseen_bills_only_what_it_ran(desk):
    id = await desk.run()
    exited_at = desk.now + SECOND
    desk.now += MINUTE
    await desk.act(JobAction.CANCEL, id)
    await desk.report(id, Phase.ENDED, ended_at=exited_at, exit_code=0)
    assert (await charge_of(desk, id)).gpu_us == SECOND


async def test_a_resume_during_the_grace_waits_for_the_old_attempt(desk):
    id = await desk.run()
    await desk.act(JobAction.PAUSE, id)
    await desk.act(JobAction.RESUME, id)
    assert await desk.schedule() == []
    await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=0, stopped=True)
    assert await desk.schedule() == [id]


async def test_a_persons_pause_outlasts_the_systems(desk):
    await desk.apply("settings: {preemption: true}")
    lent = await desk.run("bo", "asr", gpus=8)
    await desk.submit(gpus=4)
    await desk.schedule()
    await desk.act(JobAction.PAUSE, lent)
    await desk.report(lent, Phase.ENDED, ended_at=desk.now, exit_code=0, stopped=True)
    assert (await desk.job(lent)).state is JobState.PAUSED


async def test_a_vanished_attempt_closes_when_last_seen_and_is_queued_again_three_times(desk):
    id = await desk.submit()
    for _ in range(4):
        await desk.start_running(id)
        last_seen = desk.now + SECOND
        desk.now += MINUTE
        await desk.report(id, Phase.LOST, ended_at=last_seen)
    job = await desk.job(id)
    assert (job.state, [a.ended_by for a in job.attempts]) == (JobState.FAILED, [EndedBy.LOST] * 4)
    assert (await charge_of(desk, id)).gpu_us == 4 * SECOND
    kinds = [kind for (kind,) in await desk.database.rows(select(notifications.c.kind))]
    assert kinds == ["JOB_LOST"] * 4 + ["JOB_FAILED"]


async def test_the_time_limit_runs_over_all_attempts_and_its_grace_is_paid_for(desk):
    id = await desk.run(time_limit_us=10 * MINUTE)
    desk.now += 6 * MINUTE
    await desk.act(JobAction.PAUSE, id)
    await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=0, stopped=True)
    desk.now += HOUR
    await desk.act(JobAction.RESUME, id)
    await desk.start_running(id)
    assert desk.cluster.current_plan().wake_at == desk.now + 4 * MINUTE
    desk.now += 4 * MINUTE + SECOND
    await desk.schedule()
    await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=0, stopped=True)
    job = await desk.job(id)
    assert (job.state, job.gpu_us(desk.now), job.message) == (
        JobState.FAILED,
        10 * MINUTE + SECOND,
        "It reached its time limit of 10m.",
    )


async def test_a_job_is_charged_in_the_month_of_its_end_with_the_earlier_part_named(desk):
    id = await desk.run()
    desk.now += 5 * HOUR
    await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=0)
    charge = await charge_of(desk, id)
    assert (charge.month, charge.amount_micros, charge.carried_in_micros) == ("2026-04", 18_000 * 10**6, 14_400 * 10**6)


async def test_soft_mode_records_what_would_have_stopped_a_job(desk):
    await desk.apply("settings: {enforce: false}")
    job = await desk.job(await desk.run("olga", gpus=8))
    assert [(each["code"], each.get("team")) for each in job.overlooked] == [
        ("NO_QUOTA", None),
        ("TEAM_QUOTA", "vision"),
    ]


async def test_a_deposed_leader_commits_nothing(desk):
    id = await desk.submit()
    await take_lead(await desk.another_server(), "test", None)
    with pytest.raises(LeadershipLost):
        await apply_plan(desk.cluster, desk.term)
    assert (await desk.job(id)).state is JobState.QUEUED


async def test_a_job_that_finished_in_time_but_unseen_has_not_failed_at_its_limit(desk):
    id = await desk.run(time_limit_us=HOUR)
    exited_at = desk.now + 50 * MINUTE
    desk.now += 2 * HOUR
    await desk.schedule()
    await desk.report(id, Phase.ENDED, ended_at=exited_at, exit_code=0)
    job = await desk.job(id)
    assert (job.state, job.gpu_us(desk.now), job.message) == (JobState.SUCCEEDED, 50 * MINUTE, None)


async def test_a_backends_message_that_no_database_could_hold_stops_nothing(desk):
    id = await desk.run()
    await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=1, message="a\0b\ud800")
    assert (await desk.job(id)).message == "a\ufffdb\ufffd"


async def test_gpus_in_use_cannot_be_moved_to_another_node(desk):
    await desk.run(gpus=4)
    with pytest.raises(Conflict, match="Drain it first"):
        await desk.apply("series: [{id: test, nodes: 0}, {id: other, nodes: 1, gpus_per_node: 8}]")
    await desk.apply("series: [{id: test, nodes: 1, gpus_per_node: 2}]")
