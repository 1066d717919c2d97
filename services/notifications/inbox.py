"""A person's stored notifications. `Change.notify` writes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, delete, func, select, update

from policy.model.errors import OverLimit
from policy.model.text import count
from policy.model.units import DAY, Instant
from services.core.access import Caller
from services.core.change import NotificationKind, Topic
from services.core.cluster import Cluster
from services.core.paging import MAX_PAGE, Page, newest_first, page_by_id
from store.database import Database
from store.rows import read_row
from store.tables import notifications

KEPT_US = 90 * DAY

_row = notifications.c


@dataclass(frozen=True, slots=True)
class Notice:
    id: int
    username: str
    kind: NotificationKind
    message: str
    job_id: int | None
    data: dict[str, Any]
    created_at: Instant
    read_at: Instant | None


def hidden_kinds(caller: Caller) -> list[NotificationKind]:
    """A finding may name a job's programs, and an auditor may have been sent some in an earlier role."""
    return [NotificationKind.WATCHDOG_FINDING] if caller.is_auditor else []


def _shown_to(caller: Caller) -> list[ColumnElement[bool]]:
    return [_row.username == caller.username, *(_row.kind != kind for kind in hidden_kinds(caller))]


async def notices_after(database: Database, id: int, username: str | None = None) -> list[Notice]:
    """The next few, oldest first. Ids are made under the cluster's lock, so none can appear behind a reader."""
    whose = [] if username is None else [_row.username == username]
    rows = await database.rows(select(notifications).where(_row.id > id, *whose).order_by(_row.id).limit(MAX_PAGE))
    return [read_row(Notice, row) for row in rows]


async def latest_notice_id(database: Database) -> int:
    return await database.scalar(select(func.max(_row.id))) or 0


async def list_notices(caller: Caller, first: int, after: str | None, *, unread_only: bool) -> Page[Notice]:
    where = _shown_to(caller)
    if unread_only:
        where.append(_row.read_at.is_(None))
    rows = await caller.cluster.database.rows(newest_first(select(notifications).where(*where), _row.id, first, after))
    return page_by_id([read_row(Notice, row) for row in rows], first)


async def remove_old_notices(cluster: Cluster) -> str:
    old = select(_row.id).where(_row.created_at < cluster.now() - KEPT_US).order_by(_row.id).limit(10_000)
    removed = 0
    while rows := await cluster.database.rows(delete(notifications).where(_row.id.in_(old)).returning(_row.id)):
        removed += len(rows)
    return f"Removed {count(removed, 'notification')}."


async def count_unread(caller: Caller) -> int:
    unread = select(func.count()).where(*_shown_to(caller), _row.read_at.is_(None))
    return int(await caller.cluster.database.scalar(unread))


async def mark_read(caller: Caller, ids: Sequence[int] | None) -> int:
    """With no ids, all of them. Returns how many were unread."""
    if len(ids or ()) > MAX_PAGE:
        raise OverLimit(f"At most {MAX_PAGE} notifications can be named at once.", field="ids")
    unread = update(notifications).where(*_shown_to(caller), _row.read_at.is_(None))
    async with caller.cluster.change(caller.username) as change:
        chosen = unread if ids is None else unread.where(_row.id.in_(ids))
        change.touch(Topic.NOTIFICATIONS)
        return (await change.connection.execute(chosen.values(read_at=change.now))).rowcount
