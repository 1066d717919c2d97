"""Admit jobs to the queue, or refuse them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from policy.model.arrays import MAX_TASKS, too_many_tasks
from policy.model.errors import Invalid, OverLimit
from policy.model.jobs import Job
from policy.model.reasons import GateDetail, Reason
from policy.model.specs import JobSpec
from policy.scheduling.gates import Gates
from policy.scheduling.plan import plan
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.errors import NotFound
from services.core.job_records import JobRecord, load_jobs
from services.core.turns import as_the_system, breathe, take_large_turn
from services.jobs.admission import MAX_BATCH, Admission, Batch, with_position
from services.jobs.deferred import never_starts, settle_deferred, unsuccessful
from services.jobs.drafts import draft_job
from services.jobs.queue import with_stall
from services.jobs.references import References
from services.jobs.requests import MAX_LAUNCH_BYTES, JobRequest, check_request
from store.database import DatabaseUnavailable

MAX_BATCH_BYTES = 10_000_000
_SMALL_BATCH = 50
_NOT_YET_SUBMITTED = 2**62
_MOST_TIES = 200_000
"""A person's unfinished jobs times what each waits for."""


_Answer = asyncio.Future[list[JobRecord]]


class JobCheck(NamedTuple):
    draft: JobRecord
    job: Job
    admitted: bool
    reasons: list[Reason]
    """What refuses it or, if it is admitted, what it would wait for."""
    overlooked: list[Reason]

    @property
    def would_wait(self) -> bool:
        return self.admitted and bool(self.reasons) and self.reasons[0].detail is not GateDetail.NEVER


async def check_job(caller: Caller, request: JobRequest) -> JobCheck:
    cluster = caller.cluster
    check_request(request, cluster.site.backend)
    request = await References(caller).resolve(request)
    after = request.spec.after
    never = never_starts(after, await unsuccessful(cluster.database, after))
    now = cluster.now()
    draft = draft_job(caller, request, now)
    job = Job.of(_NOT_YET_SUBMITTED, draft)
    job = job._replace(is_deferred=bool(cluster.snapshot.deferrals.reasons(job, now)))
    refusals, overlooked = Gates(cluster.snapshot, now).admission(
        job.demand, draft.profile, wait_for_quota=draft.wait_for_quota, ahead=len(request.indexes[1:])
    )
    waits = [never] if never else with_stall(cluster, plan(cluster.snapshot, now, job).reasons(job))
    return JobCheck(draft, job, not refusals, refusals or waits, overlooked)


class Submissions:
    """Batches that arrive while one is being written share the next transaction, and so one sync to disk."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._waiting: dict[_Answer, Batch] = {}
        self._writer: asyncio.Task[None] | None = None

    async def submit(
        self, sender: Caller, requests: Sequence[JobRequest], *, as_sweep: bool = False, sweep_id: int | None = None
    ) -> list[JobRecord]:
        """All or none, and on disk before this returns. Of an array, the answer holds the first task."""
        requests = await self._prepare(sender, requests)
        if as_sweep or sweep_id:
            requests = await _in_sweep(sender, requests, sweep_id)
        answer: _Answer = asyncio.get_running_loop().create_future()
        self._waiting[answer] = Batch(sender, requests, begins_sweep=as_sweep and not sweep_id)
        if self._writer is None or self._writer.done():
            with as_the_system():
                self._writer = asyncio.create_task(self._write_all())
        jobs = await answer
        # So that the answer says so, if one can never start.
        with suppress(DatabaseUnavailable):
            if any(job.after for job in jobs) and await settle_deferred(self._cluster):
                settled = await load_jobs(self._cluster.database, (job.id for job in jobs))
                return [settled[job.id] for job in jobs]
        return jobs

    async def _prepare(self, sender: Caller, requests: Sequence[JobRequest]) -> list[JobRequest]:
        """All that needs no lock."""
        if len(requests) > MAX_BATCH:
            raise OverLimit(f"At most {MAX_BATCH:,} jobs can be submitted at once.", field="inputs")
        if len(requests) > _SMALL_BATCH:
            await take_large_turn()
        if sum(len(request.indexes) for request in requests) > MAX_TASKS:
            raise too_many_tasks()
        size, references, resolved = 0, References(sender), []
        for position, request in enumerate(requests, 1):
            with with_position(position, requests):
                size += check_request(request, self._cluster.site.backend)
                resolved.append(await references.resolve(request))
            if size > MAX_BATCH_BYTES:
                raise too_large_a_batch()
            await breathe()
        awaited = sum(len(each.spec.after) * (len(each.indexes) or 1) for each in resolved)
        if size > MAX_LAUNCH_BYTES or awaited > MAX_BATCH:
            await take_large_turn()
        if awaited and awaited + self._cluster.snapshot.deferrals.awaited_by[sender.username] > _MOST_TIES:
            raise OverLimit("Too many jobs wait for too many others. Have them wait for one that waits for those.")
        for username, id in {(each.submitter or sender.username, each.spec.upload) for each in requests}:
            if id:
                await self._cluster.site.uploads.touch(username, id)
        return resolved

    async def _write_all(self) -> None:
        while self._waiting:
            batches: dict[_Answer, Batch] = {}
            outcomes: Sequence[list[JobRecord] | Exception]
            try:
                async with self._cluster.change(None) as change:
                    batches, self._waiting = self._waiting, {}
                    outcomes = await Admission(change).run(list(batches.values()))
            except Exception as error:
                if not batches:
                    batches, self._waiting = self._waiting, {}
                outcomes = [error] * len(batches)
            for answer, outcome in zip(batches, outcomes, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)


async def _in_sweep(sender: Caller, requests: Sequence[JobRequest], id: int | None) -> list[JobRequest]:
    if any(request.indexes for request in requests):
        raise Invalid("The jobs of a sweep cannot be arrays.", field="array")
    if id is not None:
        first = (await load_jobs(sender.cluster.database, [id])).get(id)
        if first is None or (first.username, first.array_id, first.array_index) != (sender.username, id, None):
            raise NotFound(f"You have no sweep {id}.", field="sweepId")

    def joined(spec: JobSpec) -> JobSpec:
        # A label that it waits for may be on the sweep's own earlier jobs too.
        return replace(spec, array_id=id, after=tuple(each for each in spec.after if each[:2] != (id, True)))

    return [request._replace(spec=joined(request.spec)) for request in requests]


def too_large_a_batch() -> OverLimit:
    return OverLimit(f"The commands and environments of one batch may take {MAX_BATCH_BYTES:,} bytes. Send fewer.")
