"""Reading requests. One is for its requester, those who oversee its team, admins and auditors."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, or_, select, true

from policy.model.approvals import ApprovalState
from services.approvals.records import IS_OPEN, ApprovalRecord, load_approvals, select_approvals, state_at
from services.core.access import Caller
from services.core.errors import Forbidden
from services.core.paging import Page, newest_first, page_by_id
from store.tables import approvals, jobs

_row = approvals.c


@dataclass(frozen=True)
class ApprovalFilter:
    states: Collection[ApprovalState] | None = None
    to_decide: bool = False
    mine: bool = False
    job_id: int | None = None


async def find_approval(caller: Caller, id: int) -> ApprovalRecord | None:
    database = caller.cluster.database
    found = await load_approvals(
        database, select_approvals(caller.cluster.now()).where(_row.id == id, _visible(caller))
    )
    if not found and await database.scalar(select(_row.id).where(_row.id == id)):
        raise Forbidden(f"Request {id} is for its requester, the owners of its team, admins and auditors.")
    return found[0] if found else None


async def list_approvals(caller: Caller, wanted: ApprovalFilter, first: int, after: str | None) -> Page[ApprovalRecord]:
    """Newest first."""
    query = select_approvals(caller.cluster.now()).where(*await _matching(caller, wanted))
    found = await load_approvals(caller.cluster.database, newest_first(query, _row.id, first, after))
    return page_by_id(found, first)


async def count_approvals(caller: Caller, wanted: ApprovalFilter) -> int:
    query = select(func.count()).select_from(approvals).where(*await _matching(caller, wanted))
    return int(await caller.cluster.database.scalar(query))


async def _matching(caller: Caller, wanted: ApprovalFilter) -> list[ColumnElement[bool]]:
    cluster, found = caller.cluster, [_visible(caller)]
    if wanted.states is not None:
        found.append(state_at(cluster.now()).in_(wanted.states))
    if wanted.mine:
        found.append(_row.requester == caller.username)
    if wanted.job_id is not None:
        found.append(_row.job_id == wanted.job_id)
    if wanted.to_decide:
        still_open = await load_approvals(cluster.database, select_approvals(cluster.now()).where(IS_OPEN, *found))
        pending = (record for record in still_open if record.state is ApprovalState.PENDING)
        found.append(_row.id.in_([each.id for each in pending if caller.username in each.deciders(cluster.config)]))
    return found


def _visible(caller: Caller) -> ColumnElement[bool]:
    if caller.audits:
        return true()
    config = caller.cluster.config
    overseen = [key for key in config.teams if caller.oversees(config.path(key))]
    of_their_job = select(jobs.c.id).where(jobs.c.id == _row.job_id, jobs.c.team_path.overlap(overseen)).exists()
    return or_(
        _row.requester == caller.username, _row.decided_by == caller.username, _row.team.in_(overseen), of_their_job
    )
