"""The transaction in which batches of jobs meet the personal limits, and get their rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from operator import attrgetter

from sqlalchemy import bindparam, select, text, tuple_

from policy.model import specs
from policy.model.errors import Expected
from policy.model.jobs import Job
from policy.model.specs import Dependency
from policy.model.text import count
from policy.model.units import to_datetime
from policy.model.wording import explain
from policy.scheduling.gates import Gates
from services.core.access import Caller
from services.core.change import Change, Topic
from services.core.errors import Conflict, Refused
from services.core.job_records import JobRecord, latest_retries, load_jobs, program_as_json, reason_as_json
from services.jobs.arrays import add_tasks, group_as_array
from services.jobs.drafts import draft_job
from services.jobs.requests import JobRequest
from store.tables import jobs
from store.tables.base import Json, Timestamp

MAX_BATCH = 1000

_STATUS = "retry_of", "state", "is_deferred", "overlooked"
_FIELDS = (*(name for name in specs.COLUMNS if name != "submitted_at"), "team", *_STATUS)
_values_of = attrgetter(*_FIELDS)
_COLUMNS = ", ".join((*_FIELDS, "launch", "idempotency_key"))
# One JSON value for all rows costs far less than twenty parameters for each.
_ADD_JOBS = text(
    f"INSERT INTO jobs ({_COLUMNS}, submitted_at, revision) SELECT {_COLUMNS}, :now, :revision"
    " FROM jsonb_populate_recordset(NULL::jobs, :rows) WITH ORDINALITY ORDER BY ordinality RETURNING id"
).bindparams(bindparam("rows", type_=Json), bindparam("now", type_=Timestamp))

IdempotencyKey = tuple[str, str]


@dataclass
class Batch:
    sender: Caller
    requests: Sequence[JobRequest]
    begins_sweep: bool = False
    is_automatic: bool = False
    """The server sends it for `sender`, with their rights."""

    @property
    def actor(self) -> str | None:
        return None if self.is_automatic else self.sender.username

    def submitter(self, request: JobRequest) -> Caller:
        return self.sender if request.submitter is None else Caller(self.sender.cluster, request.submitter)


@dataclass(slots=True)
class _Entry:
    """A job that the answer will hold. It has no id until the rows are inserted."""

    job: JobRecord
    idempotency_key: str | None
    indexes: tuple[int, ...] = ()


class Admission:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._gates = Gates(change.snapshot, change.now)
        self._ahead: Counter[str] = Counter()
        self._by_key: dict[IdempotencyKey, _Entry] = {}
        self._new: list[_Entry] = []
        self._latest_retries: dict[int, int] = {}

    async def run(self, batches: list[Batch]) -> list[list[JobRecord] | Exception]:
        await self._load_repeats(batches)
        guarded = {each.first_try for batch in batches for each in batch.requests if each.once and each.first_try}
        self._latest_retries = await latest_retries(self._change.connection, guarded)
        outcomes: list[list[_Entry] | Exception] = []
        admitted = []
        for batch in batches:
            known = len(self._new)
            try:
                outcomes.append(self._admit(batch))
            except Expected as error:
                outcomes.append(error)
            if new := self._new[known:]:
                admitted.append((batch, new))
        if self._new:
            await self._insert()
        for batch, new in admitted:
            for together in [new] if batch.begins_sweep else ([entry] for entry in new if entry.indexes):
                await self._group_as_array(together)
            first, last = new[0].job.id, new[-1].job.id
            which = f"job {first}" if len(new) == 1 else f"{len(new):,} jobs, {first} to {last}"
            if tasks := sum(len(entry.indexes) for entry in new):
                which += f", with {count(tasks, 'task')}"
            self._change.audit("job.submitted", str(first), f"Submitted {which}", actor=batch.actor)
        return [each if isinstance(each, Exception) else [entry.job for entry in each] for each in outcomes]

    async def _load_repeats(self, batches: list[Batch]) -> None:
        keys = [
            (batch.sender.username, request.idempotency_key)
            for batch in batches
            for request in batch.requests
            if request.idempotency_key
        ]
        for start in range(0, len(keys), MAX_BATCH):
            known = select(jobs.c.id, jobs.c.idempotency_key).where(jobs.c.idempotency_key.is_not(None))
            same = known.where(tuple_(jobs.c.username, jobs.c.idempotency_key).in_(keys[start : start + MAX_BATCH]))
            key_of = {row.id: row.idempotency_key for row in await self._change.connection.execute(same)}
            for id, job in (await load_jobs(self._change.connection, key_of)).items():
                self._by_key[job.username, key_of[id]] = _Entry(job, key_of[id])

    def _admit(self, batch: Batch) -> list[_Entry]:
        ahead = self._ahead.copy()
        answer: list[_Entry] = []
        new: list[_Entry] = []
        by_key: dict[IdempotencyKey, _Entry] = {}
        for position, request in enumerate(batch.requests, 1):
            username = batch.submitter(request).user.username
            key = username, request.idempotency_key or ""
            if (entry := self._by_key.get(key) or by_key.get(key)) is None:
                with with_position(position, batch.requests):
                    ahead[username] += len(request.indexes[1:])
                    entry = _Entry(self._gate(batch, request, ahead[username], new), key[1] or None, request.indexes)
                ahead[username] += 1
                new.append(entry)
                if request.idempotency_key:
                    by_key[key] = entry
            answer.append(entry)
        self._ahead = ahead
        self._by_key |= by_key
        self._new += new
        return answer

    def _gate(self, batch: Batch, request: JobRequest, ahead: int, earlier: list[_Entry]) -> JobRecord:
        """`earlier` are the new jobs before it in its own batch."""
        job = draft_job(batch.submitter(request), request, self._change.now, batch.sender)
        if job.first_try and job.retry_of and (request.once or job.run_dir_of):
            is_doubled = any(entry.job.first_try == job.first_try for entry in (*self._new, *earlier))
            if request.once:
                self._check_latest(job.retry_of, job.first_try, is_doubled)
            if job.run_dir_of:
                self._check_alone(job.first_try, is_doubled)
        refusals, overlooked = self._gates.admission(
            Job.of(0, job).demand, job.profile, wait_for_quota=job.wait_for_quota, ahead=ahead
        )
        if refusals:
            message = " ".join(explain(reason, self._change.config.settings) for reason in refusals)
            asked = {"name": job.name, "project": job.project, "profile": job.profile, "gpus": job.gpus}
            after = asked | {"reasons": [reason_as_json(reason) for reason in refusals]}
            self._change.audit(
                "job.refused", job.username, f"Refused {job.name}: {message}", after=after, actor=batch.actor
            )
            raise Refused(message, refusals)
        return replace(job, overlooked=[reason_as_json(reason) for reason in overlooked]) if overlooked else job

    def _check_latest(self, id: int, first_try: int, is_doubled: bool) -> None:
        if (latest := self._latest_retries.get(first_try, id)) > id:
            raise Conflict(f"Job {id} has been retried already, as job {latest}.")
        if is_doubled:
            raise Conflict(f"Job {id} is being retried already.")

    def _check_alone(self, first_try: int, is_doubled: bool) -> None:
        """Two tries in one run directory would overwrite each other's checkpoints."""
        if is_doubled or self._change.snapshot.deferrals.is_unfinished(Dependency(first_try)):
            raise Conflict(f"A try of job {first_try} has yet to end, and has the same run directory.")

    async def _group_as_array(self, entries: list[_Entry]) -> None:
        await group_as_array(self._change.connection, [entry.job.id for entry in entries])
        for entry in entries:
            entry.job = replace(entry.job, array_id=entries[0].job.id)
        if more := entries[0].indexes[1:]:
            await add_tasks(self._change.connection, entries[0].job, more)

    async def _insert(self) -> None:
        change = self._change
        rows = [_row_of(entry) for entry in self._new]
        added = await change.connection.execute(
            _ADD_JOBS, {"rows": rows, "now": change.now, "revision": change.revision}
        )
        for entry, id in zip(self._new, sorted(added.scalars()), strict=True):
            entry.job.id = id
        change.touch(Topic.JOBS)


def _row_of(entry: _Entry) -> dict[str, object]:
    """What is left out is null."""
    job = entry.job
    row = {name: value for name, value in zip(_FIELDS, _values_of(job), strict=True) if value is not None}
    row["after"], row["launch"] = job.after or None, program_as_json(job)
    if job.begin_at:
        row["begin_at"] = to_datetime(job.begin_at)
    if entry.idempotency_key:
        row["idempotency_key"] = entry.idempotency_key
    return row


@contextmanager
def with_position(position: int, requests: Sequence[JobRequest]) -> Iterator[None]:
    """Makes an error say which job of a batch it is about."""
    try:
        yield
    except Expected as error:
        if len(requests) > 1:
            error.args = (f"Job {position} of {len(requests)}: {error} None was submitted.",)
        raise
