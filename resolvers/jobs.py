"""Submit, find, watch and control jobs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

import strawberry

from policy.model.arrays import MAX_TASKS
from policy.model.errors import Invalid
from policy.model.units import parse_duration
from schema.arrays import JobSummary
from schema.base import After, First, PageInfo, arg, filled_from, object_type, resolver, subscription
from schema.context import Info
from schema.jobs import Job, JobConnection, load_job
from schema.reasons import gate_reasons
from schema.submissions import JobCheck, JobFilter, Refusal, RefusalConnection, SubmitJobInput, wanted_by
from services.core.paging import parse_id
from services.core.turns import breathe
from services.jobs import control, queue
from services.jobs.control import JobAction
from services.jobs.ordering import move_jobs
from services.jobs.refusals import list_refusals
from services.jobs.submissions import check_job
from services.jobs.time_limits import extend

JobId = Annotated[strawberry.ID, arg("The job's id.")]
JobIds = Annotated[list[strawberry.ID], arg("Up to 1,000 jobs.")]
KeepRunDir = Annotated[bool, arg("For a retry: go on in the same run directory.")]
NewLimit = Annotated[str | None, arg("For a retry: its time limit, such as 6h, in place of the old one.")]
Once = Annotated[bool, arg("For a retry: not of a job that has a later try. It is then safe to send again.")]
Filter = Annotated[JobFilter | None, arg("Which jobs. By default all.")]
Submission = Annotated[SubmitJobInput, arg("The job.")]


@object_type
class JobQueries:
    @resolver
    async def job(self, info: Info, id: JobId) -> Job | None:
        """One job, or null."""
        return await load_job(info.context, parse_id(id))

    @resolver
    async def jobs(self, info: Info, filter: Filter = None, first: First = 50, after: After = None) -> JobConnection:
        """Unfinished jobs in queue order, then finished ones, newest first."""
        wanted = wanted_by(filter)
        page = await queue.list_jobs(info.context.cluster, wanted, first, after)
        return JobConnection(wanted=wanted, nodes=[Job.of(job) for job in page.items], page_info=PageInfo.of(page))

    @resolver
    async def job_summary(self, info: Info, filter: Filter = None) -> JobSummary:
        """How many jobs match, by state."""
        return JobSummary.of(await queue.count_by_state(info.context.cluster, wanted_by(filter)))

    @resolver
    async def check_job(self, info: Info, input: Submission) -> JobCheck:
        """Whether a job would start, wait or be refused, without submitting it."""
        await breathe()
        return JobCheck(check=await check_job(info.context.caller, input.request()))

    @resolver
    async def my_refusals(self, info: Info, first: First = 50, after: After = None) -> RefusalConnection:
        """The caller's refused submissions."""
        caller = info.context.caller
        page = await list_refusals(caller, first, after)
        nodes = [filled_from(refusal, Refusal, reasons=gate_reasons(refusal.reasons, caller)) for refusal in page.items]
        return RefusalConnection(nodes=nodes, page_info=PageInfo.of(page))


async def _submit(
    info: Info, inputs: list[SubmitJobInput], as_sweep: bool = False, sweep_id: int | None = None
) -> list[Job]:
    requests, tasks = [], 0
    for each in inputs:
        requests.append(each.request())
        if (tasks := tasks + len(requests[-1].indexes)) > MAX_TASKS:
            break  # It will be refused, and the rest would only fill memory.
        await breathe()
    submissions, caller = info.context.services.submissions, info.context.caller
    return [Job.of(job) for job in await submissions.submit(caller, requests, as_sweep=as_sweep, sweep_id=sweep_id)]


async def _act(
    info: Info,
    action: JobAction,
    ids: list[strawberry.ID],
    keep_run_dir: bool = False,
    time_limit: str | None = None,
    once: bool = False,
    *,
    skip_others: bool = False,
) -> list[Job]:
    caller, numbers = info.context.caller, [parse_id(id) for id in ids]
    if action is JobAction.RETRY:
        limit_us = None if time_limit is None else parse_duration(time_limit, "timeLimit")
        submissions = info.context.services.submissions
        jobs = await control.retry(
            caller,
            submissions,
            numbers,
            skip_others=skip_others,
            once=once,
            keep_run_dir=keep_run_dir,
            time_limit_us=limit_us,
        )
    elif keep_run_dir or time_limit is not None or once:
        raise Invalid("keepRunDir, timeLimit and once go with RETRY alone.")
    else:
        jobs = await control.control(caller, action, numbers, skip_others=skip_others)
    return [Job.of(job) for job in jobs]


@object_type
class JobMutations:
    @resolver
    async def submit_job(self, info: Info, input: Submission) -> Job:
        """Queue a job. It is on disk before the answer comes."""
        return (await _submit(info, [input]))[0]

    @resolver
    async def submit_jobs(
        self,
        info: Info,
        inputs: Annotated[list[SubmitJobInput], arg("The jobs.")],
        as_sweep: Annotated[bool, arg("Make them one sweep, with one row in a folded list and one notice.")] = False,
        sweep_id: Annotated[strawberry.ID | None, arg("Add them to this sweep of the caller's.")] = None,
    ) -> list[Job]:
        """Up to 1,000 jobs, all or none, returned in the order given."""
        return await _submit(info, inputs, as_sweep, None if sweep_id is None else parse_id(sweep_id, "sweepId"))

    @resolver
    async def cancel_job(self, info: Info, id: JobId) -> Job:
        """End a job. Its processes get SIGTERM, and SIGKILL after the grace period. It is metered until they go."""
        return (await _act(info, JobAction.CANCEL, [id]))[0]

    @resolver
    async def pause_job(self, info: Info, id: JobId) -> Job:
        """Stop a job, or keep it from starting, until someone resumes it."""
        return (await _act(info, JobAction.PAUSE, [id]))[0]

    @resolver
    async def resume_job(self, info: Info, id: JobId) -> Job:
        """Put a paused job back in its place in the queue."""
        return (await _act(info, JobAction.RESUME, [id]))[0]

    @resolver
    async def retry_job(
        self, info: Info, id: JobId, keep_run_dir: KeepRunDir = False, time_limit: NewLimit = None, once: Once = False
    ) -> Job:
        """Submit a finished job again, as a new job of the same submitter, and return the new one."""
        return (await _act(info, JobAction.RETRY, [id], keep_run_dir, time_limit, once))[0]

    @resolver
    async def move_jobs(
        self,
        info: Info,
        ids: Annotated[list[strawberry.ID], arg("Up to 500 queued jobs of one team, in the order wanted.")],
        last: Annotated[bool, arg("Whether they go after the team's other waiting jobs, and not before.")] = False,
    ) -> list[Job]:
        """Order a team's waiting jobs. They only change places with each other, so no other team's job moves.
        For the owners of the team and of those above it, and admins."""
        numbers = [parse_id(id, "ids") for id in ids]
        await move_jobs(info.context.caller, numbers, last=last)
        return [Job.of(record) for record in await info.context.jobs.load_many(numbers) if record]

    @resolver
    async def finish_job(self, info: Info, id: JobId) -> Job:
        """For its submitter: be done with an interactive job. If it was running, it counts as a success."""
        return Job.of(await control.finish(info.context.caller, parse_id(id)))

    @resolver
    async def extend_jobs(
        self, info: Info, ids: JobIds, time_limit: Annotated[str, arg("The new total, such as 12h.")]
    ) -> list[Job]:
        """Raise the time limit of unfinished jobs, all or none. Running ones go on undisturbed."""
        limit_us = parse_duration(time_limit, "timeLimit")
        return [Job.of(job) for job in await extend(info.context.caller, [parse_id(id) for id in ids], limit_us)]

    @resolver
    async def control_jobs(
        self,
        info: Info,
        action: Annotated[JobAction, arg("What to do.")],
        ids: JobIds,
        keep_run_dir: KeepRunDir = False,
        time_limit: NewLimit = None,
        once: Once = False,
    ) -> list[Job]:
        """Act on many jobs, passing over those whose state rules it out. Returns the changed jobs, or the retries."""
        return await _act(info, action, ids, keep_run_dir, time_limit, once, skip_others=True)


@object_type
class JobSubscriptions:
    @subscription
    async def job_updates(self, info: Info, filter: Filter = None) -> AsyncGenerator[Job, None]:
        """Each job whose state or reasons changed. Changes in quick succession may come as one."""
        async with aclosing(info.context.services.feeds.job_updates(info.context.caller, wanted_by(filter))) as jobs:
            async for job in jobs:
                yield Job.of(job)

    @subscription
    async def job_logs(
        self,
        info: Info,
        id: JobId,
        tail: Annotated[int, arg("How many earlier lines to begin with, within 2 MB.")] = 200,
        whole: Annotated[bool, arg("Begin with all earlier output, in place of `tail`.")] = False,
    ) -> AsyncGenerator[str, None]:
        """A job's output as it comes, in pieces, across attempts. Completes when the job has ended."""
        return info.context.services.logs.follow(info.context.caller, parse_id(id), None if whole else tail)
