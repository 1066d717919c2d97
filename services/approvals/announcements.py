"""Each request and each outcome is audited, told to the people concerned, and posted to the webhook."""

from typing import Any

from policy.model.approvals import ApprovalKind, ApprovalState
from policy.model.config import Config
from policy.model.dated import Booking
from policy.model.units import SECOND, Instant, format_cents, to_datetime
from policy.model.wording import local_time
from services.approvals.records import ApprovalRecord
from services.billing.prices import price_per_hour
from services.config.announcements import booking_in_words
from services.core.change import Change, NotificationKind, Topic
from services.core.job_records import JobRecord, load_jobs


def subject_of(request: ApprovalRecord, config: Config) -> str:
    what = _what_is_asked(request, config)
    return what if request.until is None else f"{what}, until {local_time(request.until, config.settings)}"


def _what_is_asked(request: ApprovalRecord, config: Config) -> str:
    match request.kind:
        case ApprovalKind.EXCEPTION:
            return f"an exception for job {request.job_id}"
        case ApprovalKind.BOOKING:
            return f"a booking of {request.booking and booking_in_words(request.booking, config.settings)}"
        case ApprovalKind.USER_QUOTA:
            return "a change of personal quota"
        case ApprovalKind.TEAM_QUOTA:
            return f"a change of team {request.team}'s quota"
        case ApprovalKind.TEAM_BUDGET if request.budget_micros is None:
            return f"no budget for team {request.team}"
        case ApprovalKind.TEAM_BUDGET:
            amount = f"{format_cents(request.budget_micros or 0)} {config.settings.currency}"
            return f"a monthly budget of {amount} for team {request.team}"


async def announce(change: Change, request: ApprovalRecord) -> None:
    job = (await load_jobs(change.connection, [request.job_id]))[request.job_id] if request.job_id else None
    subject, facts = subject_of(request, change.config), _facts(change, request, job)
    data = {
        "approval": str(request.id),
        "approvalKind": request.kind,
        "state": request.state,
        **{name: facts[name] for name in ("requester", "reason", "team", "decidedBy", "note")},
        "jobName": job and job.name,
    }
    if request.state is ApprovalState.PENDING:
        event, summary = "requested", f"{request.requester} asks for {subject}"
        people, kind = request.deciders(change.config), NotificationKind.APPROVAL_REQUESTED
        message = f"{summary}: {request.reason}"
    else:
        event, summary = request.state.lower(), f"The request for {subject} {_outcome(request)}"
        people = [] if request.decided_by == request.requester else [request.requester]
        kind, message = NotificationKind.APPROVAL_CLOSED, summary + (f": {request.note}" if request.note else ".")
    before = None if request.state is ApprovalState.PENDING else {"state": ApprovalState.PENDING}
    change.audit(f"approval.{event}", str(request.id), summary, before=before, after=facts)
    change.notify(people, kind, message, data, request.job_id)
    change.post(f"approval.{event}", facts)
    change.touch(Topic.APPROVALS)


def _outcome(request: ApprovalRecord) -> str:
    if request.state is ApprovalState.EXPIRED:
        return "expired with no answer"
    if request.state is ApprovalState.MOOT:
        return f"is closed, since {'the job has started or ended' if request.job_id else 'the team was deleted'}"
    if request.decided_by == request.requester:
        return "was withdrawn"
    return f"was {request.state.lower()} by {request.decided_by}"


def _facts(change: Change, request: ApprovalRecord, job: JobRecord | None) -> dict[str, Any]:
    """The webhook's `data`. Names may be added to it, and never taken away."""
    config = change.config
    return {
        "id": str(request.id),
        "kind": request.kind,
        "state": request.state,
        "requester": request.requester,
        "reason": request.reason,
        "team": request.team,
        "deciders": request.deciders(config) if request.state is ApprovalState.PENDING else [],
        "job": job and _job_facts(job, config, change.now),
        "limits": [{"team": limit.team, "code": limit.inner and limit.inner.code} for limit in request.limits],
        "quotaChanges": request.quota_changes,
        "budget": _digits(request.budget_micros),
        "until": request.until and to_datetime(request.until).isoformat(),
        "booking": request.booking and _booking_facts(request.booking),
        "currency": config.settings.currency,
        "createdAt": to_datetime(request.created_at).isoformat(),
        "expiresAt": to_datetime(request.expires_at).isoformat(),
        "decidedBy": request.decided_by,
        "note": request.note,
    }


def _job_facts(job: JobRecord, config: Config, now: Instant) -> dict[str, Any]:
    return {
        "id": str(job.id),
        "name": job.name,
        "project": job.project,
        "series": job.series,
        "gpus": job.gpus,
        "costPerHour": _digits(price_per_hour(config, job.series, job.gpus, now)),
        "timeLimitSeconds": job.time_limit_us and job.time_limit_us / SECOND,
    }


def _booking_facts(booking: Booking) -> dict[str, Any]:
    times = {"from": to_datetime(booking.starts_at).isoformat(), "to": to_datetime(booking.ends_at).isoformat()}
    return {"id": booking.id or None, "series": booking.series, "gpus": booking.gpus, **times}


def _digits(micros: int | None) -> str | None:
    return None if micros is None else str(micros)
