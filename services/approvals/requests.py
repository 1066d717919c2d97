"""Asking: for one job to pass its team limits, for a quota or a budget to change, or for a booking."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, and_, insert, select

from policy.config.dated_checks import check_dated_change
from policy.config.validation import check_config
from policy.model.approvals import ApprovalKind
from policy.model.config import Config, Quota
from policy.model.dated import Booking
from policy.model.errors import Invalid
from policy.model.jobs import JobState
from policy.model.reasons import GateCode
from policy.model.text import MAX_NOTE_LENGTH, check_text
from policy.model.units import FOREVER, Instant
from policy.reports.clashes import ClashCode
from services.approvals.announcements import announce
from services.approvals.decisions import close_lapsed, with_request_applied
from services.approvals.records import IS_OPEN, ApprovalRecord, load_approvals, select_approvals
from services.config.administration import may_manage
from services.config.edits.dated import clash_if_added
from services.config.edits.quotas import to_merge
from services.core.access import Caller
from services.core.change import Change
from services.core.errors import Conflict, Forbidden
from services.core.job_records import find_job, reason_as_json
from services.core.lookup import find
from services.jobs.queue import reasons_for
from store.tables import approvals

_row = approvals.c


async def request_exception(caller: Caller, job_id: int, reason: str) -> ApprovalRecord:
    async with caller.cluster.change(caller.username) as change:
        job = await find_job(change.connection, job_id)
        if job.username != caller.username:
            raise Forbidden(f"Only its submitter may ask for an exception for job {job_id}.")
        if job.state is not JobState.QUEUED:
            raise Conflict(f"Job {job_id} is {job.state.lower()}, and an exception is for a queued job.")
        if job.team and not change.config.may_submit_for(caller.user, job.team):
            raise Forbidden(f"Only those who may submit for team {job.team} may ask it for an exception.")
        limits = [each for each in reasons_for(caller.cluster, job_id) if each.code is GateCode.TEAM_QUOTA]
        if not limits:
            raise Conflict(f"No team limit holds job {job_id}, and an exception passes nothing else.")
        asked = {
            "kind": ApprovalKind.EXCEPTION,
            "job_id": job_id,
            "attempts_before": len(job.attempts),
            "team": next(team for team in job.team_path if any(limit.team == team for limit in limits)),
            "limits": [reason_as_json(limit) for limit in limits],
        }
        return await _open(change, reason, asked, _row.job_id == job_id)


async def request_quota(
    caller: Caller, team: str | None, changes: dict[str, Any], reason: str, until: Instant | None = None
) -> ApprovalRecord:
    """With no team, the caller's own. `changes` is a quota as the cluster file has it; what it omits stays."""
    kind = ApprovalKind.USER_QUOTA if team is None else ApprovalKind.TEAM_QUOTA
    holder = caller.user if team is None else find(caller.cluster.config.teams, team, "team")
    wanted = to_merge(holder.quota, changes, until)
    return await _request_change(caller, kind, team, reason, {"quota_changes": wanted, "until": until})


async def request_budget(
    caller: Caller, team: str, budget_micros: int | None, reason: str, until: Instant | None = None
) -> ApprovalRecord:
    requested = {"budget_micros": budget_micros, "until": until}
    return await _request_change(caller, ApprovalKind.TEAM_BUDGET, team, reason, requested)


async def request_booking(caller: Caller, booking: Booking, reason: str) -> ApprovalRecord:
    """It may clash with a guarantee or a booking, which an admin can change before they approve."""
    async with caller.cluster.change(caller.username) as change:
        config, now = change.config, change.now
        find(config.teams, booking.team, "team")
        if not may_manage(caller, booking.team):
            raise Forbidden(f"Only an owner of team {booking.team} may ask for a booking.")
        if (clash := clash_if_added(config, booking, now)) and clash.code is ClashCode.CAPACITY:
            raise Invalid(clash.message, field="gpus")
        series, starts_at, ends_at = (_row.booking[name].astext for name in ("series", "starts_at", "ends_at"))
        overlaps = starts_at.cast(BigInteger) < booking.ends_at, ends_at.cast(BigInteger) > booking.starts_at
        asked = {"kind": ApprovalKind.BOOKING, "team": booking.team, "booking": asdict(booking)}
        same = and_(_row.team == booking.team, series == booking.series, *overlaps)
        return await _open(change, reason, asked, same, expires_by=booking.ends_at)


async def _request_change(
    caller: Caller, kind: ApprovalKind, team: str | None, reason: str, requested: dict[str, Any]
) -> ApprovalRecord:
    async with caller.cluster.change(caller.username) as change:
        config = change.config
        if team is not None:
            _check_owner(caller, config, team)
        check_config(new := with_request_applied(config, change.now, kind, caller.username, team, **requested))
        check_dated_change(config, new, change.now)
        # To a team, a quota that limits nothing is the same as none.
        if new == config or (team and config.teams[team].quota is None and new.teams[team].quota == Quota()):
            field = "budget" if kind is ApprovalKind.TEAM_BUDGET else "quota"
            raise Invalid(f"{field}: that is what it already is.", field=field)
        whose = _row.requester == caller.username if team is None else _row.team == team
        asked = {"kind": kind, "team": team, **requested}
        return await _open(change, reason, asked, (_row.kind == kind) & whose, expires_by=requested["until"])


def _check_owner(caller: Caller, config: Config, team: str) -> None:
    find(config.teams, team, "team")
    if not may_manage(caller, team):
        raise Forbidden(f"Only an owner of team {team} may ask to change its quota or budget.")


async def _open(
    change: Change, reason: str, asked: dict[str, Any], same: ColumnElement[bool], expires_by: Instant | None = None
) -> ApprovalRecord:
    check_text(reason, "reason", MAX_NOTE_LENGTH, multiline=True)
    await close_lapsed(change)
    if earlier := await change.connection.scalar(select(_row.id).where(IS_OPEN, same)):
        raise Conflict(f"Request {earlier} for this is still open. Wait for its answer, or withdraw it.")
    expires_at = min(change.now + change.config.settings.approval_ttl_us, expires_by or FOREVER)
    times = {"created_at": change.now, "expires_at": expires_at}
    row = {"requester": change.actor, "reason": reason.strip(), **times, **asked}
    id = await change.connection.scalar(insert(approvals).values(row).returning(_row.id))
    (request,) = await load_approvals(change.connection, select_approvals(change.now).where(_row.id == id))
    await announce(change, request)
    return request
