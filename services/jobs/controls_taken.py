"""When a job was paused, resumed or cancelled, and by whom, as the audit log has it."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select

from policy.model.units import Instant
from services.jobs.control import JobAction
from store.database import Database
from store.tables.records import IS_JOB_CONTROL, audit_log

_ACTIONS = {
    "job.cancelled": JobAction.CANCEL,
    "job.paused": JobAction.PAUSE,
    "job.set_aside": JobAction.PAUSE,
    "job.resumed": JobAction.RESUME,
}


class ControlTaken(NamedTuple):
    action: JobAction
    at: Instant
    by: str | None


async def load_controls(database: Database, ids: Sequence[int]) -> list[list[ControlTaken]]:
    """For each job, earliest first."""
    entry, found = audit_log.c, {str(id): list[ControlTaken]() for id in ids}
    wanted = select(entry.subject, entry.action, entry.at, entry.actor).where(IS_JOB_CONTROL, entry.subject.in_(found))
    for row in await database.rows(wanted.order_by(entry.id)):
        found[row.subject].append(ControlTaken(_ACTIONS[row.action], row.at, row.actor))
    return [found[str(id)] for id in ids]
