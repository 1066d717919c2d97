import pytest

from backends.interface import Phase
from policy.model.errors import Invalid
from policy.model.jobs import JobState
from policy.model.units import HOUR, MINUTE
from services.approvals.requests import request_exception
from services.core.access import Caller
from services.core.errors import Conflict, Forbidden
from services.jobs.time_limits import extend


async def raise_limit(desk, id, limit_us, user="ada"):
    return (await extend(Caller(desk.cluster, user), [id], limit_us))[0].time_limit_us


async def test_new_jobs_get_the_default_or_else_the_maximum_and_only_admins_pass_that(desk):
    async def limit(user="ada", **more):
        return (await desk.job(await desk.submit(user, **more))).time_limit_us

    assert await limit() is None
    await desk.apply("settings: {max_time_limit: 4h}")
    assert await limit() == 4 * HOUR
    await desk.apply("settings: {default_time_limit: 1h}")
    assert [await limit(), await limit(time_limit_us=4 * HOUR)] == [HOUR, 4 * HOUR]
    assert await limit("admin", time_limit_us=9 * HOUR) == 9 * HOUR
    with pytest.raises(Invalid, match="at most 4h"):
        await limit(time_limit_us=5 * HOUR)
    with pytest.raises(Invalid, match="above max_time_limit"):
        await desk.apply("settings: {default_time_limit: 5h}")


async def test_an_extension_moves_the_deadline_once_however_often_it_is_asked(desk):
    await desk.apply("settings: {max_time_limit: 4h}")
    id, began = await desk.run(time_limit_us=HOUR), desk.now
    assert [await raise_limit(desk, id, 2 * HOUR) for _ in range(2)] == [2 * HOUR] * 2
    assert (await desk.another_server()).snapshot.deadlines == {id: began + 2 * HOUR}
    for limit_us, complaint in (HOUR, "Give the new total"), (5 * HOUR, "at most 4h"):
        with pytest.raises(Invalid, match=complaint):
            await raise_limit(desk, id, limit_us)
    desk.now += 2 * HOUR
    await desk.schedule()
    with pytest.raises(Conflict, match="has met its limit"):
        await raise_limit(desk, id, 3 * HOUR)


async def test_a_job_whose_node_did_not_hear_of_the_extension_runs_again(desk):
    id = await desk.run(time_limit_us=HOUR)
    await raise_limit(desk, id, 2 * HOUR)
    for state in JobState.QUEUED, JobState.FAILED:
        desk.now += HOUR
        await desk.report(id, Phase.ENDED, exit_code=143, timed_out=True)
        assert (await desk.job(id)).state is state
        if state is JobState.QUEUED:
            await desk.start_running(id)


async def test_the_limit_that_an_approver_was_shown_stays(desk):
    id = await desk.submit(gpus=5, time_limit_us=10 * MINUTE)
    await request_exception(Caller(desk.cluster, "ada"), id, "It is short.")
    with pytest.raises(Forbidden, match="its exception"):
        await raise_limit(desk, id, HOUR)


@pytest.mark.parametrize("job", [{}, {"project": "open", "resumable": True}])
async def test_a_job_that_may_have_gone_ahead_as_a_short_one_cannot_make_itself_long(desk, job):
    await desk.apply("{settings: {preemption: true, turn: 1h}, projects: [open]}")
    id = await desk.run(time_limit_us=10 * MINUTE, **job)
    assert await raise_limit(desk, id, HOUR) == HOUR
    with pytest.raises(Forbidden, match="at most one turn"):
        await raise_limit(desk, id, 2 * HOUR)
    assert await raise_limit(desk, id, 2 * HOUR, "admin") == 2 * HOUR
