"""A person's own refused submissions, read back from the audit log."""

from typing import NamedTuple

from sqlalchemy import select

from policy.model.reasons import Reason
from policy.model.units import Instant
from services.core.access import Caller
from services.core.job_records import reason_from_json
from services.core.paging import Page, check_page_size, parse_id
from store.tables import audit_log


class Refusal(NamedTuple):
    id: int
    at: Instant
    name: str
    project: str
    profile: str
    gpus: int
    reasons: list[Reason]


async def list_refusals(caller: Caller, first: int, after: str | None) -> Page[Refusal]:
    check_page_size(first)
    entry = audit_log.c
    own = select(entry.id, entry.at, entry.after).where(entry.action == "job.refused", entry.actor == caller.username)
    if after is not None:
        own = own.where(entry.id < parse_id(after, "after"))
    rows = await caller.cluster.database.rows(own.order_by(entry.id.desc()).limit(first + 1))
    shown = [
        Refusal(id, at, **(asked | {"reasons": [reason_from_json(stored) for stored in asked["reasons"]]}))
        for id, at, asked in rows[:first]
    ]
    return Page(shown, len(rows) > first, str(shown[-1].id) if shown else None)
