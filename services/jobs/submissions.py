"""Admit jobs to the queue, or refuse them."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlalchemy import bindparam, select, text, tuple_

from policy.model import specs
from policy.model.errors import Expected, OverLimit
from policy.model.jobs import Job
from policy.model.reasons import Reason
from policy.model.wording import explain
from policy.scheduling.gates import Gates
from policy.scheduling.plan import plan
from services.core.access import Caller
from services.core.change import Change, Topic
from services.core.cluster import Cluster
from services.core.errors import Refused
from services.core.job_records import JobRecord, load_jobs, program_as_json, reason_as_json
from services.core.turns import as_the_system, breathe, take_large_turn
from services.jobs.queue import with_stall
from services.jobs.requests import MAX_LAUNCH_BYTES, JobRequest, check_request, draft_job
from store.tables import jobs
from store.tables.base import Json, Timestamp

MAX_BATCH = 1000
MAX_BATCH_BYTES = 10_000_000
_SMALL_BATCH = 50
_NOT_YET_SUBMITTED = 2**62

_FIELDS = (*(name for name in specs.COLUMNS if name != "submitted_at"), "team", "retry_of", "state", "overlooked")
_COLUMNS = ", ".join((*_FIELDS, "launch", "idempotency_key"))
# One JSON value for all rows costs far less than twenty parameters for each.
_ADD_JOBS = text(
    f"INSERT INTO jobs ({_COLUMNS}, submitted_at, revision) SELECT {_COLUMNS}, :now, :revision"
    " FROM jsonb_populate_recordset(NULL::jobs, :rows) WITH ORDINALITY ORDER BY ordinality RETURNING id"
).bindparams(bindparam("rows", type_=Json), bindparam("now", type_=Timestamp))

IdempotencyKey = tuple[str, str]


class JobCheck(NamedTuple):
    draft: JobRecord
    job: Job
    admitted: bool
    reasons: list[Reason]
    """What refuses it or, if it is admitted, what it would wait for."""
    overlooked: list[Reason]

    @property
    def would_wait(self) -> bool:
        return self.admitted and bool(self.reasons)


def check_job(caller: Caller, request: JobRequest) -> JobCheck:
    cluster = caller.cluster
    now = cluster.now()
    check_request(request, cluster.site.backend)
    draft = draft_job(caller, request, now)
    job = Job.of(_NOT_YET_SUBMITTED, draft)
    gates = Gates(cluster.snapshot, now)
    refusals, overlooked = gates.admission(job.demand, draft.profile, wait_for_quota=draft.wait_for_quota)
    reasons = refusals or with_stall(cluster, plan(cluster.snapshot, now, job).reasons(job))
    return JobCheck(draft, job, not refusals, reasons, overlooked)


@dataclass
class _Batch:
    sender: Caller
    requests: Sequence[JobRequest]
    answer: "asyncio.Future[list[JobRecord]]"

    def submitter(self, request: JobRequest) -> Caller:
        return self.sender if request.submitter is None else Caller(self.sender.cluster, request.submitter)


class Submissions:
    """Batches that arrive while one is being written share the next transaction, and so one sync to disk."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._waiting: list[_Batch] = []
        self._writer: asyncio.Task[None] | None = None

    async def submit(self, sender: Caller, requests: Sequence[JobRequest]) -> list[JobRecord]:
        """All or none, and on disk before this returns."""
        if len(requests) > MAX_BATCH:
            raise OverLimit(f"At most {MAX_BATCH:,} jobs can be submitted at once.", field="inputs")
        if len(requests) > _SMALL_BATCH:
            await take_large_turn()
        size = 0
        for position, request in enumerate(requests, 1):
            with _naming(position, requests):
                size += check_request(request, self._cluster.site.backend)
            if size > MAX_BATCH_BYTES:
                raise too_large_a_batch()
            await breathe()
        if size > MAX_LAUNCH_BYTES:
            await take_large_turn()
        batch = _Batch(sender, requests, asyncio.get_running_loop().create_future())
        self._waiting.append(batch)
        if self._writer is None or self._writer.done():
            with as_the_system():
                self._writer = asyncio.create_task(self._write_all())
        return await batch.answer

    async def _write_all(self) -> None:
        while self._waiting:
            batches: list[_Batch] = []
            outcomes: Sequence[list[JobRecord] | Exception]
            try:
                async with self._cluster.change(None) as change:
                    batches, self._waiting = self._waiting, []
                    outcomes = await _Admission(change).run(batches)
            except Exception as error:
                if not batches:
                    batches, self._waiting = self._waiting, []
                outcomes = [error] * len(batches)
            for batch, outcome in zip(batches, outcomes, strict=True):
                if batch.answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    batch.answer.set_exception(outcome)
                else:
                    batch.answer.set_result(outcome)


@dataclass(slots=True)
class _Entry:
    """A job that the answer will hold. It has no id until the rows are inserted."""

    job: JobRecord
    idempotency_key: str | None


class _Admission:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._gates = Gates(change.snapshot, change.now)
        self._ahead: Counter[str] = Counter()
        self._by_key: dict[IdempotencyKey, _Entry] = {}
        self._new: list[_Entry] = []

    async def run(self, batches: list[_Batch]) -> list[list[JobRecord] | Exception]:
        await self._load_repeats(batches)
        outcomes: list[list[_Entry] | Exception] = []
        admitted = []
        for batch in batches:
            known = len(self._new)
            try:
                outcomes.append(self._admit(batch))
            except Expected as error:
                outcomes.append(error)
            if new := self._new[known:]:
                admitted.append((batch.sender.username, new))
        if self._new:
            await self._insert()
        for actor, new in admitted:
            first, last = new[0].job.id, new[-1].job.id
            which = f"job {first}" if len(new) == 1 else f"{len(new):,} jobs, {first} to {last}"
            self._change.audit("job.submitted", str(first), f"Submitted {which}", actor=actor)
        return [each if isinstance(each, Exception) else [entry.job for entry in each] for each in outcomes]

    async def _load_repeats(self, batches: list[_Batch]) -> None:
        keys = {
            (batch.sender.username, request.idempotency_key)
            for batch in batches
            for request in batch.requests
            if request.idempotency_key
        }
        for chunk in _chunks(list(keys)):
            known = select(jobs.c.id, jobs.c.idempotency_key).where(jobs.c.idempotency_key.is_not(None))
            same = known.where(tuple_(jobs.c.username, jobs.c.idempotency_key).in_(chunk))
            key_of = {row.id: row.idempotency_key for row in await self._change.connection.execute(same)}
            for id, job in (await load_jobs(self._change.connection, key_of)).items():
                self._by_key[job.username, key_of[id]] = _Entry(job, key_of[id])

    def _admit(self, batch: _Batch) -> list[_Entry]:
        ahead = self._ahead.copy()
        answer: list[_Entry] = []
        new: list[_Entry] = []
        by_key: dict[IdempotencyKey, _Entry] = {}
        for position, request in enumerate(batch.requests, 1):
            username = batch.submitter(request).user.username
            key = username, request.idempotency_key or ""
            if (entry := self._by_key.get(key) or by_key.get(key)) is None:
                with _naming(position, batch.requests):
                    entry = _Entry(self._gate(batch, request, ahead[username]), key[1] or None)
                ahead[username] += 1
                new.append(entry)
                if request.idempotency_key:
                    by_key[key] = entry
            answer.append(entry)
        self._ahead = ahead
        self._by_key |= by_key
        self._new += new
        return answer

    def _gate(self, batch: _Batch, request: JobRequest, ahead: int) -> JobRecord:
        job = draft_job(batch.submitter(request), request, self._change.now)
        refusals, overlooked = self._gates.admission(
            Job.of(0, job).demand, job.profile, wait_for_quota=job.wait_for_quota, ahead=ahead
        )
        if refusals:
            message = " ".join(explain(reason, self._change.config.settings) for reason in refusals)
            asked = {"name": job.name, "project": job.project, "profile": job.profile, "gpus": job.gpus}
            after = asked | {"reasons": [reason_as_json(reason) for reason in refusals]}
            self._change.audit(
                "job.refused", job.username, f"Refused {job.name}: {message}", after=after, actor=batch.sender.username
            )
            raise Refused(message, refusals)
        return replace(job, overlooked=[reason_as_json(reason) for reason in overlooked]) if overlooked else job

    async def _insert(self) -> None:
        change = self._change
        rows = [
            {name: getattr(entry.job, name) for name in _FIELDS}
            | {"launch": program_as_json(entry.job), "idempotency_key": entry.idempotency_key}
            for entry in self._new
        ]
        added = await change.connection.execute(
            _ADD_JOBS, {"rows": rows, "now": change.now, "revision": change.revision}
        )
        for entry, id in zip(self._new, sorted(added.scalars()), strict=True):
            entry.job = replace(entry.job, id=id)
        change.touch(Topic.JOBS)


def too_large_a_batch() -> OverLimit:
    return OverLimit(f"The commands and environments of one batch may take {MAX_BATCH_BYTES:,} bytes. Send fewer.")


@contextmanager
def _naming(position: int, requests: Sequence[JobRequest]) -> Iterator[None]:
    try:
        yield
    except Expected as error:
        if len(requests) > 1:
            error.args = (f"Job {position} of {len(requests)}: {error} None was submitted.",)
        raise


def _chunks(keys: list[tuple[str, str]]) -> list[list[tuple[str, str]]]:
    return [keys[at : at + MAX_BATCH] for at in range(0, len(keys), MAX_BATCH)]
