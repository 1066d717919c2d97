"""Cancel, pause, resume and retry, as people ask for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum

from sqlalchemy import Text, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.config import Role
from policy.model.errors import OverLimit
from policy.model.jobs import EndedBy, JobState
from policy.model.transitions import Event, Resumed, Stopped
from services.core.access import Caller
from services.core.change import Change
from services.core.cluster import Cluster
from services.core.errors import Conflict, Forbidden, NotFound
from services.core.job_records import PROGRAM, JobRecord, latest_retries, load_jobs
from services.core.turns import take_large_turn
from services.jobs import notices
from services.jobs.admission import MAX_BATCH
from services.jobs.lifecycle import Lifecycle, lifecycle
from services.jobs.references import check_run_dir
from services.jobs.requests import JobRequest
from services.jobs.submissions import MAX_BATCH_BYTES, Submissions, too_large_a_batch
from store.database import Database, rows_from
from store.tables import jobs


class JobAction(StrEnum):
    CANCEL = "cancel"
    PAUSE = "pause"
    RESUME = "resume"
    RETRY = "retry"


_PROGRAMS_SIZE = select(func.sum(func.octet_length(PROGRAM.cast(Text))))
_DONE = {JobAction.CANCEL: "cancelled", JobAction.PAUSE: "paused", JobAction.RESUME: "resumed"}


def applies(action: JobAction, job: JobRecord) -> bool:
    is_held = job.state is JobState.PAUSED and not job.auto_resume
    match action:
        case JobAction.CANCEL:
            return not job.is_finished
        case JobAction.PAUSE:
            return not job.is_finished and not is_held
        case JobAction.RESUME:
            return is_held
        case JobAction.RETRY:
            return job.is_finished and job.imported_id is None


async def control(caller: Caller, action: JobAction, ids: Sequence[int], *, skip_others: bool) -> list[JobRecord]:
    """Cancel, pause or resume. With `skip_others`, jobs in a state to which that does not apply are left out."""
    check_count(ids)
    async with caller.cluster.change(caller.username) as change, lifecycle(change, ids) as steps:
        chosen = _choose(caller, action, ids, steps.jobs, skip_others)
        _act(change, steps, action, chosen, caller.username)
    return [steps.jobs[job.id] for job in chosen]


async def cancel_all_of(cluster: Cluster, username: str, actor: str) -> int:
    """For an actor whose right has been checked. A batch at a time, so that others get the lock in between."""
    # Newest first: a job is cancelled before those that it waits for, and so does not end as unmet.
    ids = sorted((id for id, job in cluster.snapshot.jobs.items() if job.demand.user == username), reverse=True)
    cancelled = 0
    for start in range(0, len(ids), MAX_BATCH):
        async with cluster.change(actor) as change, lifecycle(change, ids[start : start + MAX_BATCH]) as steps:
            chosen = [job for job in steps.jobs.values() if applies(JobAction.CANCEL, job)]
            _act(change, steps, JobAction.CANCEL, chosen, actor)
        cancelled += len(chosen)
    return cancelled


def _act(change: Change, steps: Lifecycle, action: JobAction, chosen: Sequence[JobRecord], actor: str) -> None:
    done = _DONE[action]
    for job in chosen:
        before, after = job.state, steps.apply(job.id, _event(action, actor)).state
        summary = f"{done.capitalize()} job {job.id}"
        change.audit(f"job.{done}", str(job.id), summary, before={"state": before}, after={"state": after})
    if action is not JobAction.RESUME:
        notices.stopped_by_another(change, chosen, done)


async def finish(caller: Caller, id: int) -> JobRecord:
    """Its submitter is done with an interactive job. One that has ended already stays as it is."""
    async with caller.cluster.change(caller.username) as change, lifecycle(change, [id]) as steps:
        (job,) = controlled(caller, "finish", [id], steps.jobs)
        if job.username != caller.username:
            raise Forbidden(f"Only its submitter may finish job {id}.")
        if not job.interactive:
            raise Conflict(f"Job {id} is not interactive. It ends with its command, or when it is cancelled.")
        if not job.is_finished:
            is_running = job.state is JobState.RUNNING
            steps.apply(id, Stopped(EndedBy.CLOSED) if is_running else _event(JobAction.CANCEL, caller.username))
    return steps.jobs[id]


async def retry(
    caller: Caller,
    submissions: Submissions,
    ids: Sequence[int],
    *,
    skip_others: bool,
    once: bool = False,
    keep_run_dir: bool = False,
    time_limit_us: int | None = None,
) -> list[JobRecord]:
    """A finished job is frozen, so a retry is a new job, of the same submitter and through the same gates."""
    check_count(ids)
    database = caller.cluster.database
    chosen = _choose(caller, JobAction.RETRY, ids, await load_jobs(database, ids), skip_others)
    if once and skip_others:
        latest = await latest_retries(database, {job.first_try or job.id for job in chosen})
        chosen = [job for job in chosen if latest.get(job.first_try or job.id, job.id) == job.id]
    for job in chosen:
        submitter = caller.cluster.config.users[job.username]
        if not submitter.enabled:
            raise Conflict(f"Job {job.id} cannot be retried: its submitter's account is disabled.")
        if submitter.role is Role.AUDITOR:
            raise Conflict(f"Job {job.id} cannot be retried: its submitter is now an auditor.")
        if keep_run_dir or job.run_dir_of:
            await check_run_dir(caller.cluster, job)
    await take_large_turn()
    wanted = [job.id for job in chosen]
    if (await database.scalar(_PROGRAMS_SIZE.where(jobs.c.id.in_(wanted))) or 0) > 2 * MAX_BATCH_BYTES:
        raise too_large_a_batch()
    requests = await retry_requests(database, wanted, keep_run_dir=keep_run_dir, time_limit_us=time_limit_us)
    return await submissions.submit(caller, [request._replace(once=once) for request in requests])


async def retry_requests(
    source: Database | AsyncConnection,
    ids: Sequence[int],
    *,
    keep_run_dir: bool = False,
    time_limit_us: int | None = None,
) -> list[JobRequest]:
    whole, requests = await load_jobs(source, ids, programs=True), []
    # The later steps of a pipeline look for its results where its first try was to leave them.
    shared = {id for (id,) in await rows_from(source, select(jobs.c.run_dir_of).where(jobs.c.run_dir_of.in_(ids)))}
    for job in (whole[id] for id in ids):
        if keep_run_dir or job.id in shared:
            is_unpacked = keep_run_dir and any(attempt.started_at for attempt in job.attempts)
            job = replace(job, run_dir_of=job.run_dir_id, upload=None if is_unpacked else job.upload)
        job = job if time_limit_us is None else replace(job, time_limit_us=time_limit_us)
        requests.append(JobRequest(job, None, job.id, job.username, job.first_try or job.id))
    return requests


def check_count(ids: Sequence[int]) -> None:
    if len(ids) > MAX_BATCH:
        raise OverLimit(f"At most {MAX_BATCH:,} jobs can be named at once.", field="ids")


def controlled(caller: Caller, verb: str, ids: Sequence[int], known: dict[int, JobRecord]) -> Iterator[JobRecord]:
    for id in dict.fromkeys(ids):
        if (job := known.get(id)) is None:
            raise NotFound(f"There is no job {id}.")
        if not caller.may_control(job):
            raise Forbidden(f"Only its submitter, its team's owners and admins may {verb} job {id}.")
        yield job


def _choose(
    caller: Caller, action: JobAction, ids: Sequence[int], known: dict[int, JobRecord], skip_others: bool
) -> list[JobRecord]:
    chosen = []
    for job in controlled(caller, action, ids, known):
        if applies(action, job):
            chosen.append(job)
        elif not skip_others:
            state = "about to resume by itself" if job.auto_resume else job.state.lower()
            raise Conflict(f"Cannot {action} job {job.id}: it is {'imported history' if job.imported_id else state}.")
    return chosen


def _event(action: JobAction, actor: str) -> Event:
    if action is JobAction.CANCEL:
        return Stopped(EndedBy.CANCELLED, f"Cancelled by {actor}.")
    return Stopped(EndedBy.PAUSED) if action is JobAction.PAUSE else Resumed()
