"""Submit, find, watch and control jobs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

import strawberry

from schema.base import After, First, PageInfo, arg, filled_from, object_type, resolver, subscription
from schema.context import Info
from schema.jobs import Job, JobConnection, load_job
from schema.reasons import gate_reasons
from schema.submissions import JobCheck, JobFilter, Refusal, RefusalConnection, SubmitJobInput, wanted_by
from services.core.paging import parse_id
from services.core.turns import breathe
from services.jobs import control, queue
from services.jobs.control import JobAction
from services.jobs.refusals import list_refusals
from services.jobs.submissions import check_job

JobId = Annotated[strawberry.ID, arg("The job's id.")]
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
    async def check_job(self, info: Info, input: Submission) -> JobCheck:
        """Whether a job would start, wait or be refused, without submitting it."""
        await breathe()
        return JobCheck(check=check_job(info.context.caller, input.request()))

    @resolver
    async def my_refusals(self, info: Info, first: First = 50, after: After = None) -> RefusalConnection:
        """The caller's refused submissions."""
        caller = info.context.caller
        page = await list_refusals(caller, first, after)
        nodes = [filled_from(refusal, Refusal, reasons=gate_reasons(refusal.reasons, caller)) for refusal in page.items]
        return RefusalConnection(nodes=nodes, page_info=PageInfo.of(page))


async def _submit(info: Info, inputs: list[SubmitJobInput]) -> list[Job]:
    requests = []
    for each in inputs:
        requests.append(each.request())
        await breathe()
    return [Job.of(job) for job in await info.context.services.submissions.submit(info.context.caller, requests)]


async def _act(info: Info, action: JobAction, ids: list[strawberry.ID], *, skip_others: bool = False) -> list[Job]:
    caller, numbers = info.context.caller, [parse_id(id) for id in ids]
    if action is JobAction.RETRY:
        jobs = await control.retry(caller, info.context.services.submissions, numbers, skip_others=skip_others)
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
    async def submit_jobs(self, info: Info, inputs: Annotated[list[SubmitJobInput], arg("The jobs.")]) -> list[Job]:
        """Up to 1,000 jobs, all or none, returned in the order given."""
        return await _submit(info, inputs)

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
    async def retry_job(self, info: Info, id: JobId) -> Job:
        """Submit a finished job again, as a new job of the same submitter, and return the new one."""
        return (await _act(info, JobAction.RETRY, [id]))[0]

    @resolver
    async def control_jobs(
        self,
        info: Info,
        action: Annotated[JobAction, arg("What to do.")],
        ids: Annotated[list[strawberry.ID], arg("Up to 1,000 jobs.")],
    ) -> list[Job]:
        """Act on many jobs, passing over those whose state rules it out. Returns the changed jobs, or the retries."""
        return await _act(info, action, ids, skip_others=True)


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
