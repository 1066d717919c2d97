"""A job and its attempts, whole, as the database has them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypedDict

from pydantic import TypeAdapter
from sqlalchemy import BigInteger, Row, any_, bindparam, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

from backends.interface import Share
from policy.model.config import TeamPath
from policy.model.jobs import FINISHED_STATES, EndedBy, JobState
from policy.model.reasons import Reason
from policy.model.units import Instant, Span
from store.database import Database
from store.tables import attempts, jobs

_REASON = TypeAdapter(Reason)


class LaunchSpec(TypedDict, total=False):
    """What only the backend needs. Keys that were not given are left out."""

    command: list[str]
    env: dict[str, str]
    workdir: str
    image: str
    cpus: float
    memory_gb: float
    mode: str
    runtime_env: dict[str, Any]


@dataclass(slots=True)
class AttemptRecord:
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


@dataclass(slots=True)
class JobRecord:
    id: int
    name: str
    username: str
    project: str
    team: str | None
    team_path: TeamPath
    series: str
    profile: str
    gpus: int
    nodes: int | None
    labels: tuple[str, ...]
    launch: LaunchSpec | None
    """None for imported history."""
    time_limit_us: int | None
    grace_us: int | None
    no_borrow: bool
    wait_for_quota: bool
    submitted_at: Instant
    state: JobState = JobState.QUEUED
    imported_id: str | None = None
    retry_of: int | None = None
    requeued_at: Instant | None = None
    ended_at: Instant | None = None
    paused_by: EndedBy | None = None
    auto_resume: bool = False
    message: str | None = None
    used_us: int = 0
    """The metered time of its released attempts."""
    hold: Sequence[str] | None = None
    held_since: Instant | None = None
    overlooked: list[dict[str, Any]] | None = None
    """What would have stopped it had quotas been enforced, as `reason_as_json` writes it."""
    attempts: list[AttemptRecord] = field(default_factory=list)

    @property
    def is_finished(self) -> bool:
        return self.state in FINISHED_STATES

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


_JOB_COLUMNS = [jobs.c[each.name] for each in fields(JobRecord) if each.name != "attempts"]
_ATTEMPT_COLUMNS = [attempts.c[each.name] for each in fields(AttemptRecord)]
_BY_IDS = (
    select(*_JOB_COLUMNS, *_ATTEMPT_COLUMNS)
    .outerjoin_from(jobs, attempts)
    .where(jobs.c.id == any_(bindparam("ids", type_=ARRAY(BigInteger))))
    .order_by(jobs.c.id, attempts.c.number)
)


async def load_jobs(source: Database | AsyncConnection, ids: Iterable[int]) -> dict[int, JobRecord]:
    """In one statement, and in the order of their ids. Unknown ids are left out."""
    values = {"ids": list(ids)}
    if not values["ids"]:
        return {}
    if isinstance(source, Database):
        return _records(await source.rows(_BY_IDS, values))
    return _records(await source.execute(_BY_IDS, values))


def _records(rows: Iterable[Row[*tuple[Any, ...]]]) -> dict[int, JobRecord]:
    found: dict[int, JobRecord] = {}
    width = len(_JOB_COLUMNS)
    for row in rows:
        if (job := found.get(row[0])) is None:
            job = found[row[0]] = JobRecord(*row[:width])
            job.state, job.paused_by = JobState(job.state), job.paused_by and EndedBy(job.paused_by)
        if row[width] is not None:
            attempt = AttemptRecord(*row[width:])
            attempt.shares, attempt.ended_by = (
                shares_from(row[width + 1]),
                attempt.ended_by and EndedBy(attempt.ended_by),
            )
            job.attempts.append(attempt)
    return found


def shares_from(stored: Iterable[dict[str, Any]]) -> tuple[Share, ...]:
    return tuple(Share(share["node"], tuple(share["cards"])) for share in stored)


def shares_as_json(shares: Iterable[Share]) -> list[dict[str, Any]]:
    return [{"node": share.node, "cards": share.devices} for share in shares]


def reason_as_json(reason: Reason) -> dict[str, Any]:
    stated = {name: value for name, value in reason._asdict().items() if value is not None}
    return stated | ({"inner": reason_as_json(reason.inner)} if reason.inner else {})


def reason_from_json(stored: dict[str, Any]) -> Reason:
    return _REASON.validate_python(stored)
