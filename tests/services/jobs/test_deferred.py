"""Arrays, and jobs that wait for others or for a time."""

import asyncio
import os

import pytest

from backends.environment import checkpoint_name
from backends.interface import Phase
from policy.model.arrays import JobReference, parse_array
from policy.model.errors import Invalid, OverLimit
from policy.model.jobs import FINISHED_STATES, JobState
from policy.model.units import HOUR, MINUTE
from policy.model.wording import describe
from policy.simulation.forecast import Assumption, Forecast
from schema.submissions import SubmitJobInput
from services.core.access import Caller
from services.core.errors import Conflict, Forbidden, NotFound, Refused
from services.core.pacing import Pace, copy_of_queue
from services.jobs.checkpoints import record_checkpoints
from services.jobs.control import JobAction, retry
from services.jobs.deferred import settle_deferred
from services.jobs.queue import JobFilter, count_jobs, list_jobs, reasons_for
from services.jobs.submissions import Submissions, check_job
from services.notifications.inbox import list_notices
from services.storage.run_dirs import RunDirectoryFilter, list_run_directories, remove_run_directories


def request(**more):
    return SubmitJobInput(**{"project": "detector", "profile": "test", "command": ["true"]} | more).request()


async def submit(desk, user="ada", **more):
    return (await Submissions(desk.cluster).submit(Caller(desk.cluster, user), [request(**more)]))[0].id


async def again(desk, *ids, **more):
    jobs = await retry(Caller(desk.cluster, "ada"), Submissions(desk.cluster), ids, skip_others=False, **more)
    return [job.id for job in jobs]


async def go(desk):
    """As a round of the scheduler. Returns what has begun to run."""
    while await settle_deferred(desk.cluster, desk.term):
        pass
    for id in (started := await desk.schedule()):
        await desk.report(id, Phase.RUNNING, started_at=desk.now)
        desk.cluster.site.run_dir((await desk.job(id)).run_dir_id).mkdir(parents=True, exist_ok=True)
    return started


async def end(desk, *ids, code=0):
    for id in ids:
        await desk.report(id, Phase.ENDED, exit_code=code)


def why(desk, id):
    return " ".join(describe(reason, desk.cluster.config.settings) for reason in reasons_for(desk.cluster, id))


async def told(desk):
    notices = await list_notices(Caller(desk.cluster, "ada"), 50, None, unread_only=False)
    return [(notice.kind, notice.message) for notice in reversed(notices.items)]


@pytest.mark.parametrize(
    ("text", "indexes", "throttle"),
    [("0-3", (0, 1, 2, 3), None), ("7", (7,), None), ("9,1-7:3,4%2", (1, 4, 7, 9), 2)],
)
def test_indexes_are_read(text, indexes, throttle):
    assert parse_array(text) == (indexes, throttle)


@pytest.mark.parametrize("text", ["", "3-1", "1-", "-1", "1%", "1%0", "1-5:0", "1,,2", "٣", "0-10000", "0-999999999"])
def test_other_indexes_are_refused(text):
    with pytest.raises((Invalid, OverLimit), match="array: "):
        parse_array(text)


async def test_an_array_keeps_to_its_throttle_through_a_restart_and_has_one_notice(desk):
    first = await submit(desk, array="0-8:2%2", name="eval")
    tasks = list(range(first, first + 5))
    assert await go(desk) == tasks[:2]
    assert why(desk, tasks[2]) == "Its array lets 2 tasks go at once, and others are ahead of it."
    desk.cluster = await desk.another_server()
    assert await go(desk) == []
    await end(desk, tasks[1], code=1)
    assert await go(desk) == [tasks[2]]
    await desk.act(JobAction.PAUSE, tasks[3])
    await end(desk, tasks[0], tasks[2])
    assert await go(desk) == [tasks[4]]
    await end(desk, tasks[4])
    assert [kind for kind, _ in await told(desk)] == ["JOB_STOPPED"]
    await desk.act(JobAction.CANCEL, tasks[3])
    assert ("JOB_FAILED", f"Array {first} (eval) has ended: 3 succeeded, 1 failed, 1 cancelled.") in await told(desk)

    (second,) = await again(desk, tasks[1])
    task = await desk.job(second)
    assert (task.name, task.array_id, task.array_index, task.command) == ("eval[2]", first, 2, ("true",))
    await end(desk, *await go(desk))
    assert (await told(desk))[-1] == ("JOB_ENDED", f"Array {first} (eval) has ended: 4 succeeded, 1 cancelled.")


async def test_an_array_counts_whole_against_the_most_jobs_and_is_stored_once_if_sent_twice(desk, monkeypatch):
    monkeypatch.setattr("policy.scheduling.gates.MAX_UNFINISHED_JOBS", 10)
    with pytest.raises(Refused):
        await submit(desk, array="0-10")
    assert len({await submit(desk, array="1-10", idempotency_key="once") for _ in range(2)}) == 1
    assert len(desk.cluster.snapshot.jobs) == 10


async def test_a_job_waits_for_a_job_an_array_a_task_and_its_submitters_own_label(desk):
    await submit(desk, "vip", labels=["prep"], begin_at=desk.now + HOUR)
    lone, array = await submit(desk, labels=["prep"]), await submit(desk, array="5-6")
    waiting = [await submit(desk, after=[name]) for name in ("prep", f"{array}_6", str(array))]
    cleaner = await submit(desk, after_any=[str(lone), str(array)])
    assert await go(desk) == [lone, array, array + 1]
    assert [why(desk, id) for id in (*waiting, cleaner)] == [
        f"It waits for job {lone} to succeed.",
        f"It waits for job {array + 1} to succeed.",
        f"It waits for all of array {array} to succeed.",
        f"It waits for job {lone}, all of array {array} to end.",
    ]
    await end(desk, lone, array + 1)
    assert await go(desk) == waiting[:2]
    await end(desk, array, code=1)
    assert await go(desk) == [cleaner]
    assert (await desk.job(waiting[2])).state is JobState.CANCELLED
    for name in "nothing", "999", f"{array}_7":
        with pytest.raises(NotFound, match="after: "):
            await submit(desk, after=[name])


async def test_a_broken_pipeline_ends_clearly_and_goes_on_in_its_directory_when_retried(desk):
    prep = await submit(desk)
    train = await submit(desk, run_dir_of=str(prep))
    evals = await submit(desk, run_dir_of=str(train), array="0-1", begin_at=desk.now + HOUR)
    await end(desk, *await go(desk), code=2)
    assert await go(desk) == []
    never = f"It can never start: it needs job {prep} to succeed, which did not happen."
    assert (await desk.job(train)).message == never
    assert await told(desk) == [
        ("JOB_FAILED", f"Job {prep} (true) failed with exit code 2."),
        ("JOB_FAILED", f"Job {train} (true) can never start, as what it waited for did not succeed."),
        ("JOB_FAILED", f"Array {evals} (true) has ended: 2 cancelled. What it waited for did not succeed."),
    ]
    check = await check_job(Caller(desk.cluster, "ada"), request(after=[str(prep)]))
    assert describe(check.reasons[0], desk.cluster.config.settings) == never
    assert (await desk.job(await submit(desk, after=[str(prep)]))).message == never

    desk.now += HOUR
    retries = await again(desk, prep, train, evals, evals + 1)
    with pytest.raises(Conflict, match="has yet to end"):
        await again(desk, train)
    with pytest.raises(Conflict, match="still needs the run directory"):
        await remove_run_directories(Caller(desk.cluster, "ada"), [prep])
    for step in retries[:1], retries[1:2], retries[2:]:
        assert await go(desk) == step
        await end(desk, *step)
    assert {(await desk.job(id)).run_dir_id for id in retries} == {prep}


async def test_two_tries_of_a_job_cannot_be_continued_in_one_request(desk):
    first = await submit(desk)
    await end(desk, *await go(desk), code=2)
    (second,) = await again(desk, first, keep_run_dir=True)
    await end(desk, *await go(desk), code=2)

    with pytest.raises(Conflict, match=f"Job 2 of 2: A try of job {first} has yet to end"):
        await again(desk, first, second, keep_run_dir=True)
    assert await go(desk) == []
    (third,) = await again(desk, second, keep_run_dir=True)
    assert (await desk.job(third)).run_dir_id == first


@pytest.mark.parametrize("is_one_server", [True, False])
async def test_of_two_retries_at_once_that_ask_for_only_one_one_wins(desk, is_one_server):
    first = await submit(desk)
    await end(desk, *await go(desk), code=2)
    one = Submissions(desk.cluster)
    both = one, one if is_one_server else Submissions(await desk.another_server())
    tries = (retry(Caller(desk.cluster, "ada"), each, [first], skip_others=False, once=True) for each in both)
    outcomes = await asyncio.gather(*tries, return_exceptions=True)
    assert {type(each) for each in outcomes} == {list, Conflict}
    assert len(await go(desk)) == 1


async def test_a_task_retried_before_its_array_ends_dooms_nothing(desk):
    array = await submit(desk, array="0-1")
    last = await submit(desk, after=[str(array)])
    await go(desk)
    await end(desk, array, code=1)
    retried = await again(desk, array)
    await end(desk, array + 1)
    assert await go(desk) == retried
    await end(desk, *retried)
    assert await go(desk) == [last]


async def test_of_several_retries_of_one_job_the_last_counts(desk):
    prep = await submit(desk)
    train = await submit(desk, after=[str(prep)])
    for _ in range(2):
        await end(desk, *await go(desk), code=1)
        await go(desk)
        last = await again(desk, prep, train)
    await end(desk, *await go(desk))
    assert await go(desk) == last[1:]
    with pytest.raises(Conflict, match=f"has been retried as job {last[0]}"):
        await submit(desk, run_dir_of=str(prep))
    assert (await desk.job(await submit(desk, run_dir_of=str(prep), after_any=[str(prep)]))).run_dir_of == prep


async def test_a_sweep_does_not_wait_for_itself_and_can_be_waited_for_whole(desk):
    caller, submissions = Caller(desk.cluster, "ada"), Submissions(desk.cluster)
    await submit(desk, labels=["run"])
    line = request(labels=["run"], after=["run"])
    (first,) = await submissions.submit(caller, [line], as_sweep=True)
    await submissions.submit(caller, [line], sweep_id=first.id)
    last = await submit(desk, after=[f"{first.id}_all"])
    await end(desk, *await go(desk))
    assert await go(desk) == [first.id, first.id + 1]
    await end(desk, first.id)
    assert why(desk, last) == f"It waits for all of array {first.id} to succeed."


async def test_a_persons_jobs_can_wait_for_only_so_much_in_all(desk, monkeypatch):
    monkeypatch.setattr("services.jobs.submissions._MOST_TIES", 10)
    after = [str(await submit(desk)) for _ in range(2)]
    await submit(desk, after=after, array="1-5")
    with pytest.raises(OverLimit, match="Too many jobs wait"):
        await submit(desk, after=after[:1])
    await submit(desk, "vip", after=after)


async def test_a_shared_run_directory_is_as_old_as_its_last_use(desk):
    async def older_than_an_hour():
        wanted = RunDirectoryFilter(ended_before=desk.now - HOUR)
        page = await list_run_directories(Caller(desk.cluster, "ada"), wanted, 10, None)
        return [(each.job.id, each.shared_with) for each in page.items]

    await submit(desk, run_dir_of=str(first := await submit(desk)))
    for _ in range(2):
        started = await go(desk)
        desk.now += 2 * HOUR
        await end(desk, *started)
    assert await older_than_an_hour() == []
    desk.now += 2 * HOUR
    assert await older_than_an_hour() == [(first, 1)]


async def test_only_ones_own_run_directory_that_still_exists_can_be_shared(desk):
    own, array = await submit(desk), await submit(desk, array="0-1")
    await end(desk, *await go(desk))
    with pytest.raises(Forbidden):
        await submit(desk, "vip", run_dir_of=str(own))
    with pytest.raises(Invalid, match=f"Name one, as {array}_0"):
        await submit(desk, run_dir_of=str(array))
    await remove_run_directories(Caller(desk.cluster, "ada"), [own])
    for doing in submit(desk, run_dir_of=str(own)), again(desk, own, keep_run_dir=True):
        with pytest.raises(Conflict, match="cleaned away"):
            await doing


async def test_a_job_that_begins_later_reserves_nothing_and_has_a_forecast(desk):
    await desk.apply("settings: {reserve_after: 1m}")
    late = await submit(desk, gpus=4, begin_at=desk.now + HOUR, time_limit="10m")
    then = await submit(desk, after=[str(late)])
    forecast, began = Forecast(await copy_of_queue(desk.cluster, desk.cluster.config, Pace()), desk.now), desk.now
    while forecast.step():
        pass
    assert [forecast.start_of(id) - began for id in (late, then)] == [HOUR, HOUR + 10 * MINUTE]
    assert Assumption.DEPENDENCIES_SUCCEED in forecast.assumptions(forecast.start_of(then))

    desk.now += HOUR - 1
    assert why(desk, late) == "It was asked not to begin before 2026-03-31 21:00 UTC."
    passer = await submit(desk)
    assert await go(desk) == [passer]
    desk.now += 1
    await go(desk)
    assert desk.cluster.snapshot.jobs[late].entered_queue_at == desk.now
    assert "Team vision may use 4 GPUs" in why(desk, late)


async def test_a_waiting_job_also_says_what_waiting_will_not_cure(desk):
    id = await submit(desk, gpus=5, begin_at=desk.now + HOUR)
    assert [reason.code for reason in reasons_for(desk.cluster, id)] == ["BEGIN_TIME", "TEAM_QUOTA"]


async def test_a_folded_list_has_each_array_or_sweep_once(desk):
    async def listed(**wanted):
        ids, after = [], None
        while (page := await list_jobs(desk.cluster, JobFilter(**wanted), 1, after)).items:
            ids, after = [*ids, page.items[0].id], page.end_cursor
        assert await count_jobs(desk.cluster, JobFilter(**wanted)) == len(ids)
        return sorted(ids)

    caller, submissions = Caller(desk.cluster, "ada"), Submissions(desk.cluster)
    array, lone = await submit(desk, array="0-1"), await submit(desk)
    sweep = (await submissions.submit(caller, [request()] * 2, as_sweep=True))[0].id
    await submissions.submit(caller, [request()], sweep_id=sweep)
    with pytest.raises(NotFound):
        await submissions.submit(Caller(desk.cluster, "vip"), [request()], sweep_id=sweep)
    await go(desk)
    await end(desk, array, lone)
    assert await listed(fold_arrays=True) == [array + 1, lone, sweep]
    assert await listed(fold_arrays=True, states=FINISHED_STATES) == [lone]
    await end(desk, array + 1, code=1)
    assert await listed(fold_arrays=True, search="[1]") == [array]
    assert await listed(fold_arrays=True) == [array, lone, sweep]
    assert await listed(fold_arrays=True, states=frozenset({JobState.FAILED})) == [array]
    assert (
        await listed(array=sweep)
        == await listed(named=JobReference.read(f"{sweep}_all"))
        == [sweep, sweep + 1, sweep + 2]
    )
    assert [await listed(named=JobReference(id)) for id in (array, sweep)] == [[array, array + 1], [sweep]]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/env/bin/python3.12 -u src/train.py --token secret.py", "python3.12 train.py"),
        ("torchrun --nproc-per-node 8 -m project.train", "torchrun project.train"),
        ("sh|-c|exec python train.py --key secret", "python train.py"),
        ("python -c secret.py", "python"),
        ("python --config=secret.py", "python"),
        ("sh|-c|echo secret.py", "sh"),
        ("./run.sh secret.py", "run.sh"),
    ],
)
async def test_a_default_name_has_the_script_and_no_other_argument(desk, command, name):
    check = await check_job(Caller(desk.cluster, "ada"), request(command=command.split("|" if "|" in command else " ")))
    assert check.draft.name == name


async def test_a_job_in_a_shared_run_directory_reports_only_its_own_checkpoints(desk):
    second = await submit(desk, run_dir_of=str(first := await submit(desk)))
    await end(desk, *await go(desk))
    await go(desk)
    for name, reports in (checkpoint_name(first, None), 0), (checkpoint_name(second, first), 1):
        (file := desk.cluster.site.run_dir(first) / name).touch()
        os.utime(file, ns=(desk.now * 1000,) * 2)
        assert await record_checkpoints(desk.cluster, desk.term) == reports
