"""A restore's own entry in the audit log, with what it undid. It reads only columns that every release has."""

from typing import NamedTuple

from sqlalchemy import insert, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.units import Instant
from services.core.cluster import system_clock
from store.database import Database
from store.tables import audit_log

MOST_LISTED = 200

_entry = audit_log.c


class PastChange(NamedTuple):
    id: int
    at: Instant
    summary: str


async def recent_changes(database: Database) -> list[PastChange]:
    """Those that are not about single jobs, latest first. None are found in an empty or damaged database."""
    latest = select(_entry.id, _entry.at, _entry.summary).where(~_entry.action.startswith("job."))
    try:
        return [PastChange(*row) for row in await database.rows(latest.order_by(_entry.id.desc()).limit(MOST_LISTED))]
    except DBAPIError:
        return []


async def last_restored_at(connection: AsyncConnection) -> Instant | None:
    latest = select(_entry.at).where(_entry.action == "database.restored").order_by(_entry.id.desc())
    return (await connection.scalars(latest.limit(1))).first()


async def record_restore(database: Database, file_name: str, before: list[PastChange]) -> list[str]:
    kept = select(_entry.id, _entry.at).where(_entry.id.in_([change.id for change in before]))
    survivors = {(id, at) for id, at in await database.rows(kept)}
    undone = [change.summary for change in before if (change.id, change.at) not in survivors]
    entry = {"action": "database.restored", "subject": file_name, "summary": f"Restored the backup {file_name}"}
    await database.rows(
        insert(audit_log).values(at=system_clock(), after={"undone": undone}, **entry).returning(_entry.id)
    )
    return undone
