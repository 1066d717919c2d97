"""Why a job waits or was refused."""

from collections.abc import Iterable

from policy.model.reasons import GateCode, GateDetail, Reason, Remedy
from policy.model.wording import explain
from schema.base import Micros, Time, about, object_type, publish_enum, time_of
from services.core.access import Caller

publish_enum(GateCode, "Which gate blocks a job.")
publish_enum(
    GateDetail,
    "With CAPACITY: no free GPUs, free but scattered, held for another job, being reclaimed for this one, or borrowers"
    " protected until clearsAt. NO_BORROW: the job may not pass its team's guarantee."
    " QUEUE_FULL: 20,000 unfinished jobs.",
)
publish_enum(Remedy, "What helps most.")


@object_type
class GateReason:
    """One gate that blocks a job."""

    code: GateCode = about("Which gate.")
    message: str = about("The reason in plain English, with its numbers and what can be done.")
    team_key: str | None = about("With TEAM_QUOTA: the key of the team whose limit it is.")
    inner: "GateReason | None" = about("With TEAM_QUOTA: the limit itself.")
    clears_at: Time | None = about("When it clears by itself, where that is known.")
    detail: GateDetail | None = about("Which case of the code it is.")
    remedy: Remedy = about("What helps most.")
    series: str | None = about("The series that it is about, if only one.")
    limit: float | None = about("In the code's unit: GPUs, jobs, GPU-hours or GB. With CAPACITY, all GPUs.")
    used: float | None = about("How much of the limit is taken.")
    requested: int | None = about("The GPUs or jobs asked for.")
    budget: Micros | None = about("With MONTHLY_BUDGET, for a caller who may see that team's money.")
    spent: Micros | None = about("What has been spent of the budget, for the same callers.")
    note: str | None = about("With MAINTENANCE, the drain's note; with PROFILE_NOT_ALLOWED, the profile.")


def gate_reasons(reasons: Iterable[Reason], caller: Caller) -> list[GateReason]:
    return [_gate_reason(reason, reason, caller) for reason in reasons]


def _gate_reason(reason: Reason, whole: Reason, caller: Caller) -> GateReason:
    config = caller.cluster.config
    is_about_money = (whole.inner or whole).code is GateCode.MONTHLY_BUDGET
    show_money = is_about_money and caller.may_see_money(
        config.path(whole.team if whole.team in config.teams else None)
    )
    has_amounts = show_money and reason.code is GateCode.MONTHLY_BUDGET
    return GateReason(
        code=reason.code,
        message=explain(whole, config.settings, show_money=show_money),
        team_key=reason.team,
        inner=_gate_reason(reason.inner, whole, caller) if reason.inner else None,
        clears_at=time_of(reason.clears_at),
        detail=reason.detail,
        remedy=reason.remedy,
        series=reason.series,
        limit=None if is_about_money else reason.limit,
        used=None if is_about_money else reason.used,
        requested=reason.requested,
        budget=Micros(int(reason.limit or 0)) if has_amounts else None,
        spent=Micros(int(reason.used or 0)) if has_amounts else None,
        note=reason.note,
    )
