"""Turns the jobs, arrays and labels that a submission names into ids."""

import asyncio
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, FromClause, and_, func, or_, select

from policy.model.arrays import JobReference
from policy.model.errors import Invalid, OverLimit
from policy.model.specs import Dependency
from policy.model.text import check_text, quoted
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.errors import Conflict, Forbidden, NotFound
from services.core.job_records import JobRecord, load_jobs
from services.jobs.requests import MAX_NAME_LENGTH, JobRequest
from store.tables import jobs

MAX_DEPENDENCIES = 1000

_job = jobs.c
_ITS_ARRAY_OR_ITSELF = func.coalesce(_job.array_id, _job.first_try, _job.id), _job.array_id.is_not(None)


class References:
    """For one batch, whose jobs mostly name the same ones."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._known: dict[object, dict[str, Any]] = {}
        self._looked_up = 0

    async def resolve(self, request: JobRequest) -> JobRequest:
        if not (request.after or request.run_dir_of):
            return request
        if (key := (request.after, request.run_dir_of)) not in self._known:
            self._looked_up += len(request.after)
            if self._looked_up > MAX_DEPENDENCIES:
                raise OverLimit(f"A request may name {MAX_DEPENDENCIES:,} jobs and labels to wait for.", field="after")
            self._known[key] = await self._fields(request)
        return request._replace(spec=replace(request.spec, **self._known[key]))

    async def _fields(self, request: JobRequest) -> dict[str, Any]:
        after: dict[tuple[int, bool], bool] = {}
        fields: dict[str, Any] = {}
        for text, needs_success in request.after:
            for target in await self._targets(text, "after" if needs_success else "afterAny"):
                after[target] = after.get(target, False) or needs_success
        if request.run_dir_of:
            job = await self._owner_of_run_dir(request.run_dir_of)
            fields["run_dir_of"] = job.run_dir_id
            own = _target(job, request.run_dir_of)
            if after.setdefault(whole if (whole := (job.array_id or 0, True)) in after else own, True):
                await self._check_not_retried_elsewhere(job)
        if len(after) > MAX_DEPENDENCIES:
            message = f"A job may wait for {MAX_DEPENDENCIES:,} others. An array or a sweep counts as one."
            raise OverLimit(message, field="after")
        return fields | {"after": tuple(Dependency(*target, needs) for target, needs in sorted(after.items()))}

    async def _targets(self, text: str, field: str) -> list[tuple[int, bool]]:
        check_text(text, field, MAX_NAME_LENGTH + 10)
        if JobReference.read(text):
            return [_target(await self._named(text, field), text)]
        label = text.removeprefix("label:")
        # Only their own, or anyone could hold up their jobs by using the same label.
        own = select(*_ITS_ARRAY_OR_ITSELF).where(_job.username == self._caller.username, _job.labels.contains([label]))
        if not (found := await self._caller.cluster.database.rows(own.distinct().limit(MAX_DEPENDENCIES + 1))):
            raise NotFound(f"{field}: you have no job with the label {quoted(label)}.", field=field)
        return [(id, is_array) for id, is_array in found]

    async def _named(self, text: str, field: str) -> JobRecord:
        database, reference = self._caller.cluster.database, JobReference.read(text)
        id = reference and reference.id
        if reference and "_" in text:
            which = func.min if reference.is_all else func.max
            id = await database.scalar(select(which(_job.id)).where(named_by(reference)))
        if id is None or (job := (await load_jobs(database, [id])).get(id)) is None or job.imported_id is not None:
            raise NotFound(f"{field}: there is no job {quoted(text)}.", field=field)
        return job

    async def _check_not_retried_elsewhere(self, job: JobRecord) -> None:
        """The retry's success would start the waiting job on the files of the try that failed."""
        later = select(_job.id, _job.run_dir_of).where(_job.first_try == (job.first_try or job.id), _job.id > job.id)
        for id, run_dir_of in await self._caller.cluster.database.rows(later.order_by(_job.id.desc()).limit(1)):
            if run_dir_of != job.run_dir_id:
                message = f"Job {job.id} has been retried as job {id}, which has another run directory."
                raise Conflict(message, field="runDirOf")

    async def _owner_of_run_dir(self, text: str) -> JobRecord:
        job = await self._named(text, "runDirOf")
        if job.username != self._caller.username:
            raise Forbidden(f"The run directory of job {job.id} is for its submitter's jobs alone.", field="runDirOf")
        if _target(job, text)[1] and job.run_dir_of is None:
            one = job.id if job.array_index is None else f"{job.id}_{job.array_index}"
            message = f"Each task of array {job.id} has its own run directory. Name one, as {one}."
            raise Invalid(message, field="runDirOf")
        await check_run_dir(self._caller.cluster, job)
        return job


def named_by(reference: JobReference, table: FromClause = jobs) -> ColumnElement[bool]:
    """As `JobReference.covers`."""
    job = table.c
    if reference.is_all:
        return job.array_id == reference.id
    is_its_task = and_(job.array_id == reference.id, job.array_index.is_not(None))
    if reference.task is None:
        return or_(job.id == reference.id, is_its_task)
    return and_(is_its_task, job.array_index == reference.task)


async def check_run_dir(cluster: Cluster, job: JobRecord) -> None:
    """Before another job is sent there."""
    has_run = any(attempt.started_at for attempt in job.attempts)
    if has_run and not await asyncio.to_thread(cluster.site.run_dir(job.run_dir_id).exists):
        raise Conflict(f"The run directory of job {job.id} has been cleaned away.")


def _target(job: JobRecord, named_as: str) -> tuple[int, bool]:
    is_array = named_as.endswith("_all") or (
        job.array_id == job.id and job.array_index is not None and "_" not in named_as
    )
    return (job.id, True) if is_array else (job.first_try or job.id, False)
