"""Requests as the database has them."""

from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import ColumnElement, Select, case, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.approvals import ApprovalKind, ApprovalState, deciders
from policy.model.config import Config
from policy.model.dated import Booking
from policy.model.reasons import Reason
from policy.model.units import Instant
from store.database import Database, rows_from
from store.rows import read_row
from store.tables import approvals, attempts, jobs, teams

_row = approvals.c
_STARTED_AT = (
    select(func.min(attempts.c.created_at))
    .where(attempts.c.job_id == _row.job_id, attempts.c.number > _row.attempts_before)
    .scalar_subquery()
)
_ENDED_AT = select(jobs.c.ended_at).where(jobs.c.id == _row.job_id).scalar_subquery()
_TEAM_IS_GONE = _row.team.is_not(None) & ~exists().where(teams.c.key == _row.team)

IS_OPEN = _row.state == ApprovalState.PENDING
"""As stored. It may have lapsed since: see `state_at`."""


@dataclass(frozen=True, slots=True)
class ApprovalRecord:
    id: int
    kind: ApprovalKind
    state: ApprovalState
    requester: str
    reason: str
    team: str | None
    """The team that is asked for an exception, or whose quota or budget is to change."""
    job_id: int | None
    limits: tuple[Reason, ...]
    """For an exception, the team limits that blocked the job when it was asked."""
    quota_changes: dict[str, Any] | None
    """As in the cluster file: only the limits that are to change."""
    budget_micros: int | None
    until: Instant | None
    """When the quota or budget is to fall back."""
    booking: Booking | None
    """It has an id once it is approved."""
    created_at: Instant
    expires_at: Instant
    closed_at: Instant | None
    decided_by: str | None
    note: str | None

    def deciders(self, config: Config) -> list[str]:
        return deciders(config, self.kind, self.requester, self.team, self.limits)


def state_at(now: Instant) -> ColumnElement[str]:
    """A request lapses by itself, so no reader or decider has to wait for the task that writes that down."""
    return case(
        (~IS_OPEN, _row.state),
        (func.least(_STARTED_AT, _ENDED_AT) < _row.expires_at, ApprovalState.MOOT.value),
        (_row.expires_at <= now, ApprovalState.EXPIRED.value),
        (_TEAM_IS_GONE, ApprovalState.MOOT.value),
        else_=_row.state,
    )


def select_approvals(now: Instant) -> Select[*tuple[Any, ...]]:
    names = (each.name for each in fields(ApprovalRecord))
    return select(*(state_at(now).label(name) if name == "state" else _row[name] for name in names))


async def load_approvals(source: Database | AsyncConnection, query: Select[*tuple[Any, ...]]) -> list[ApprovalRecord]:
    return [read_row(ApprovalRecord, row) for row in await rows_from(source, query)]
