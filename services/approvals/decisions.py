"""Closing a request. It happens under the cluster's lock, so of two decisions at once the second finds it closed."""

from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import select, update

from policy.model.approvals import ApprovalKind, ApprovalState
from policy.model.config import Config
from policy.model.dated import Booking
from policy.model.text import MAX_NOTE_LENGTH, check_text
from policy.model.units import Instant
from services.approvals.announcements import announce
from services.approvals.records import IS_OPEN, ApprovalRecord, load_approvals, select_approvals, state_at
from services.config.edits.dated import add_booking, next_booking_id
from services.config.edits.quotas import merge_team_quota, merge_user_quota, set_team_budget
from services.config.reconfigure import save_config
from services.core.access import Caller
from services.core.change import AuditSource, Change, Topic
from services.core.cluster import Cluster
from services.core.errors import Conflict, Forbidden, NotFound
from store.tables import approvals, jobs

_row = approvals.c
_WHY_CLOSED = {
    ApprovalState.APPROVED: "has already been approved",
    ApprovalState.REJECTED: "has already been rejected",
    ApprovalState.EXPIRED: "has expired",
    ApprovalState.MOOT: "is no longer needed",
}


async def decide(caller: Caller, id: int, *, approve: bool, note: str | None) -> ApprovalRecord:
    if note := (note or "").strip() or None:
        check_text(note, "note", MAX_NOTE_LENGTH, multiline=True)
    async with caller.cluster.change(caller.username) as change:
        found = await load_approvals(change.connection, select_approvals(change.now).where(_row.id == id))
        if not found:
            raise NotFound(f"There is no request {id}.")
        (request,) = found
        _check_right(caller, request, approve)
        if request.state is not ApprovalState.PENDING:
            by = f" by {request.decided_by}" if request.decided_by else ""
            raise Conflict(f"Request {id} {_WHY_CLOSED[request.state]}{by}.")
        if approve and request.kind is ApprovalKind.EXCEPTION:
            await _waive(change, request)
        elif approve:
            new, site = config_if_approved(change.config, request, change.now), caller.cluster.site
            if request.booking:
                request = replace(request, booking=new.bookings[next_booking_id(change.config)])
            await save_config(change, site, new, source=AuditSource.APPROVAL)
        state = ApprovalState.APPROVED if approve else ApprovalState.REJECTED
        return await _close(change, replace(request, state=state, decided_by=caller.username, note=note))


def _check_right(caller: Caller, request: ApprovalRecord, approve: bool) -> None:
    if caller.user.username == request.requester:
        if approve:
            raise Forbidden("Nobody approves their own request. You may withdraw it, by rejecting it.")
    elif caller.username not in request.deciders(caller.cluster.config):
        owners_decide = caller.is_admin  # An admin is passed over only where owners decide.
        who = f"the owners of team {request.team}" if owners_decide else "others"
        raise Forbidden(f"Request {request.id} is for {who} to decide.")


async def _waive(change: Change, request: ApprovalRecord) -> None:
    its_job = jobs.c.id == request.job_id
    earlier = await change.connection.scalar(select(jobs.c.waivers).where(its_job)) or ()
    waivers = {*map(tuple, earlier), *((limit.team, limit.inner.code) for limit in request.limits if limit.inner)}
    await change.connection.execute(
        update(jobs).where(its_job).values(waivers=sorted(waivers), revision=change.revision)
    )
    change.touch(Topic.JOBS)


def config_if_approved(config: Config, request: ApprovalRecord, now: Instant) -> Config:
    requested = {name: getattr(request, name) for name in ("quota_changes", "budget_micros", "until", "booking")}
    return with_request_applied(config, now, request.kind, request.requester, request.team, **requested)


def with_request_applied(
    config: Config,
    now: Instant,
    kind: ApprovalKind,
    requester: str,
    team: str | None,
    *,
    quota_changes: dict[str, Any] | None = None,
    budget_micros: int | None = None,
    until: Instant | None = None,
    booking: Booking | None = None,
) -> Config:
    """The configuration with a change applied. Limits that the request does not name stay as they are now."""
    if booking:
        return add_booking(config, booking, now)
    if team is None:
        return merge_user_quota(config, requester, quota_changes, until)
    if kind is ApprovalKind.TEAM_BUDGET:
        return set_team_budget(config, team, budget_micros, until)
    return merge_team_quota(config, team, quota_changes, until)


async def sweep_approvals(cluster: Cluster, term: int | None) -> int:
    """Write down, and announce, the requests that have expired or become moot. Returns how many."""
    lapsed = select(_row.id).where(IS_OPEN, state_at(cluster.now()) != ApprovalState.PENDING)
    if await cluster.database.scalar(lapsed.limit(1)) is None:
        return 0
    async with cluster.change(None, term=term) as change:
        return await close_lapsed(change)


async def close_lapsed(change: Change) -> int:
    query = select_approvals(change.now).where(IS_OPEN, state_at(change.now) != ApprovalState.PENDING)
    lapsed = await load_approvals(change.connection, query.order_by(_row.id))
    actor, change.actor = change.actor, None  # Nobody did this, whoever happened to notice it.
    for request in lapsed:
        await _close(change, request)
    change.actor = actor
    return len(lapsed)


async def _close(change: Change, request: ApprovalRecord) -> ApprovalRecord:
    closed = replace(request, closed_at=change.now)
    outcome = {name: getattr(closed, name) for name in ("state", "closed_at", "decided_by", "note")}
    outcome["booking"] = closed.booking and asdict(closed.booking)
    await change.connection.execute(update(approvals).where(_row.id == request.id).values(outcome))
    await announce(change, closed)
    return closed
