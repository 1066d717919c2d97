"""Reports of what happened before the clock was set, or before a restore. The test plays the backend."""

from backends.interface import Phase
from policy.model.jobs import EndedBy, JobState
from policy.model.units import DAY, MINUTE
from services.core.job_records import find_job
from services.operations.restores import record_restore


async def test_a_start_that_is_heard_of_after_the_clock_was_set_back_loses_none_of_its_time(desk):
    id = await desk.submit()
    await desk.schedule()
    began = desk.now + DAY
    desk.now += 5 * MINUTE
    await desk.report(id, Phase.RUNNING, started_at=began)
    desk.now += 5 * MINUTE
    await desk.report(id, Phase.ENDED, started_at=began, ended_at=began + 10 * MINUTE, exit_code=0)
    assert (await find_job(desk.database, id)).gpu_us(desk.now) == 10 * MINUTE


async def test_a_job_that_was_paused_after_the_backup_goes_on_and_is_not_called_a_success(desk):
    id = await desk.run()
    await record_restore(desk.database, "backup", [])
    await desk.report(id, Phase.ENDED, ended_at=desk.now, exit_code=0, stopped=True)
    job = await find_job(desk.database, id)
    assert (job.state, job.attempts[0].ended_by) == (JobState.QUEUED, EndedBy.RESTORED)
