"""Reading the audit log. `Change.audit` writes it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Text, or_, select

from policy.model.text import check_text
from policy.model.units import Instant
from services.core.access import Caller
from services.core.change import AuditSource
from services.core.paging import Page, newest_first, page_by_id
from store.rows import read_row
from store.tables import audit_log

_entry = audit_log.c


class AuditEntry(NamedTuple):
    id: int
    at: Instant
    actor: str | None
    action: str
    subject: str | None
    summary: str
    before: Any
    after: Any
    source: AuditSource | None


class AuditFilter(NamedTuple):
    search: str | None = None
    actor: str | None = None
    action: str | None = None
    subject: str | None = None
    since: Instant | None = None
    until: Instant | None = None


async def list_audit_entries(caller: Caller, filter: AuditFilter, first: int, after: str | None) -> Page[AuditEntry]:
    caller.require_auditor()
    wanted = select(audit_log).where(*_conditions(filter))
    rows = await caller.cluster.database.rows(newest_first(wanted, _entry.id, first, after))
    return page_by_id([read_row(AuditEntry, row) for row in rows], first)


def _conditions(filter: AuditFilter) -> Iterator[ColumnElement[bool]]:
    for field in "search", "actor", "action", "subject":
        if (text := getattr(filter, field)) and text.strip():
            check_text(text, field, 300)
    texts = _entry.actor, _entry.action, _entry.summary, _entry.before.cast(Text), _entry.after.cast(Text)
    for word in (filter.search or "").split():
        yield or_(*(text.icontains(word, autoescape=True) for text in texts))
    if filter.actor:
        yield _entry.actor == filter.actor
    if filter.action:
        yield or_(_entry.action == filter.action, _entry.action.startswith(f"{filter.action}.", autoescape=True))
    if filter.subject:
        yield _entry.subject == filter.subject
    if filter.since is not None:
        yield _entry.at >= filter.since
    if filter.until is not None:
        yield _entry.at < filter.until
