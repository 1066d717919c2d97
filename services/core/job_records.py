"""A job and its attempts, whole, as the database has them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import BigInteger, ColumnElement, FromClause, any_, bindparam, func, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

from backends.interface import Share
from policy.model.jobs import FINISHED_STATES, EndedBy, JobState, Run, Size
from policy.model.reasons import Reason
from policy.model.specs import Program, Submission, part_of
from policy.model.units import Instant, Span
from services.core.errors import NotFound
from store.database import Database, rows_from
from store.rows import AnyRow, read_row
from store.tables import attempts, jobs

_REASON = TypeAdapter(Reason)


class AttemptRecord(NamedTuple):
    number: int
    shares: tuple[Share, ...]
    created_at: Instant
    started_at: Instant | None = None
    ended_at: Instant | None = None
    released_at: Instant | None = None
    ended_by: EndedBy | None = None
    exit_code: int | None = None
    message: str | None = None
    reclaimed_for: str | None = None
    stopped_at: Instant | None = None
    is_guest: bool = False

    @property
    def run(self) -> Run:
        nodes = tuple(share.node for share in self.shares)
        sizes = tuple(share.size for share in self.shares)
        devices = tuple(share.devices for share in self.shares)
        times = self.started_at, self.stopped_at, self.ended_by, self.created_at, self.ended_at
        return Run(nodes, *times, self.is_guest, sizes if any(map(any, sizes)) else (), devices)


@dataclass(slots=True, kw_only=True)
class JobRecord(Submission):
    id: int = 0
    imported_id: str | None = None
    retry_of: int | None = None
    state: JobState = JobState.QUEUED
    ended_at: Instant | None = None
    paused_by: EndedBy | None = None
    auto_resume: bool = False
    message: str | None = None
    checkpoint_at: Instant | None = None
    saves_on_signal: bool = False
    is_deferred: bool = False
    overlooked: list[dict[str, Any]] | None = None
    """What would have stopped it had quotas been enforced, as `reason_as_json` writes it."""
    attempts: tuple[AttemptRecord, ...] = ()

    @property
    def is_finished(self) -> bool:
        return self.state in FINISHED_STATES

    @property
    def run_dir_id(self) -> int:
        return self.run_dir_of or self.id

    @property
    def open_attempt(self) -> AttemptRecord | None:
        return self.attempts[-1] if self.attempts and self.attempts[-1].released_at is None else None

    def spans(self, now: Instant) -> list[Span]:
        """Its metered time so far."""
        return [
            (attempt.started_at, max(attempt.started_at, now) if attempt.ended_at is None else attempt.ended_at)
            for attempt in self.attempts
            if attempt.started_at is not None
        ]

    def gpu_us(self, now: Instant) -> int:
        return self.gpus * sum(end - start for start, end in self.spans(now))


_UNSTATED = part_of(Program(), Program)
ATTEMPT_COLUMNS = [attempts.c[name].label(f"attempt_{name}") for name in AttemptRecord._fields]
_BY_IDS = (
    select(*(column for column in jobs.c if column is not jobs.c.launch), *ATTEMPT_COLUMNS)
    .outerjoin_from(jobs, attempts)
    .where(jobs.c.id == any_(bindparam("ids", type_=ARRAY(BigInteger))))
    .order_by(jobs.c.id, attempts.c.number)
)
_first_task = jobs.alias()
_ARRAYS_PROGRAM = select(_first_task.c.launch).where(_first_task.c.id == jobs.c.array_id).scalar_subquery()
PROGRAM = func.coalesce(jobs.c.launch, _ARRAYS_PROGRAM).label("launch")
_WITH_PROGRAMS = _BY_IDS.add_columns(PROGRAM)


def is_latest_try(table: FromClause = jobs) -> ColumnElement[bool]:
    job, retry = table.c, jobs.alias().c
    return ~select(retry.id).where(retry.first_try == func.coalesce(job.first_try, job.id), retry.id > job.id).exists()


async def latest_retries(source: Database | AsyncConnection, first_tries: Collection[int]) -> dict[int, int]:
    """By first try, for those that have been retried."""
    latest = select(jobs.c.first_try, func.max(jobs.c.id)).where(jobs.c.first_try.in_(first_tries))
    return {row[0]: row[1] for row in await rows_from(source, latest.group_by(jobs.c.first_try))} if first_tries else {}


async def load_jobs(
    source: Database | AsyncConnection, ids: Iterable[int], *, programs: bool = False
) -> dict[int, JobRecord]:
    """By id, less unknown ones. A program can be large, so its fields are empty unless asked for."""
    statement, values = _WITH_PROGRAMS if programs else _BY_IDS, {"ids": list(ids)}
    if not values["ids"]:
        return {}
    return _records(await rows_from(source, statement, values), programs)


async def find_job(source: Database | AsyncConnection, id: int) -> JobRecord:
    if (job := (await load_jobs(source, [id])).get(id)) is None:
        raise NotFound(f"There is no job {id}.")
    return job


def _records(rows: Iterable[AnyRow], programs: bool) -> dict[int, JobRecord]:
    found = {}
    for id, group in groupby(rows, attrgetter("id")):
        its_rows = list(group)
        ran = [attempt for row in its_rows if (attempt := attempt_in(row))]
        row = its_rows[0]
        program = row.launch if programs else None
        found[id] = read_row(JobRecord, row, **_UNSTATED | (program or {}), after=row.after or (), attempts=ran)
    return found


def attempt_in(row: AnyRow) -> AttemptRecord | None:
    """From a row that has `ATTEMPT_COLUMNS`."""
    return None if row.attempt_number is None else read_row(AttemptRecord, row, "attempt_", shares=shares_in(row))


def shares_in(row: AnyRow) -> list[Share]:
    return [Share(share["node"], tuple(share["cards"]), Size(*share.get("size", ()))) for share in row.attempt_shares]


def program_as_json(spec: Program) -> dict[str, Any]:
    return {name: value for name, value in part_of(spec, Program).items() if value}


def shares_as_json(shares: Iterable[Share]) -> list[dict[str, Any]]:
    return [
        {"node": share.node, "cards": share.devices} | ({"size": share.size} if any(share.size) else {})
        for share in shares
    ]


def reason_as_json(reason: Reason) -> dict[str, Any]:
    stated = {name: value for name, value in reason._asdict().items() if value not in (None, ())}
    return stated | ({"inner": reason_as_json(reason.inner)} if reason.inner else {})


def reason_from_json(stored: dict[str, Any]) -> Reason:
    return _REASON.validate_python(stored)
