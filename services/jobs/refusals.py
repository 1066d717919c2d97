"""A person's own refused submissions, read back from the audit log."""

from typing import NamedTuple

from sqlalchemy import select

from policy.model.reasons import Reason
from policy.model.units import Instant
from services.core.access import Caller
from services.core.job_records import reason_from_json
from services.core.paging import Page, newest_first, page_by_id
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
    entry = audit_log.c
    own = select(entry.id, entry.at, entry.after).where(entry.action == "job.refused", entry.actor == caller.username)
    rows = await caller.cluster.database.rows(newest_first(own, entry.id, first, after))
    found = [
        Refusal(id, at, **(asked | {"reasons": [reason_from_json(stored) for stored in asked["reasons"]]}))
        for id, at, asked in rows
    ]
    return page_by_id(found, first)
