"""Requests for exceptions and quota changes."""

from contextlib import suppress

import strawberry
from strawberry.scalars import JSON

from policy.model import config
from policy.model.approvals import ApprovalKind, ApprovalState
from policy.model.errors import Expected
from policy.model.units import SECOND
from schema.base import (
    Micros,
    PageInfo,
    Time,
    about,
    filled_from,
    input_type,
    object_type,
    publish_enum,
    resolver,
)
from schema.bookings import Booking
from schema.context import Info
from schema.jobs import Job, load_job, price_per_hour
from schema.quotas import Quota
from schema.reasons import GateReason, gate_reasons
from schema.teams import Team
from schema.users import User
from services.approvals import inbox
from services.approvals.announcements import subject_of
from services.approvals.decisions import config_if_approved
from services.approvals.records import ApprovalRecord
from services.core.paging import parse_id

publish_enum(
    ApprovalKind,
    "An EXCEPTION takes one job past team limits, and a BOOKING keeps GPUs for a team. The others change a limit.",
)
publish_enum(ApprovalState, "MOOT: its job started or ended first. A withdrawn request is REJECTED by its requester.")


@object_type
class Approval:
    """A request, and its outcome."""

    record: strawberry.Private[ApprovalRecord]
    id: strawberry.ID = about("Ids rise in the order of asking.")
    kind: ApprovalKind = about("What is asked for.")
    state: ApprovalState = about("Where it stands.")
    reason: str = about("The requester's own words.")
    quota_changes: JSON | None = about("For a quota: the limits that are to change, named as in the cluster file.")
    requested_budget: Micros | None = about("For TEAM_BUDGET: the monthly budget asked for. Null asks for none.")
    until: Time | None = about("For a quota or a budget: when it is to fall back. Null is for good.")
    created_at: Time = about("When it was asked.")
    expires_at: Time = about("When it expires if nobody answers.")
    closed_at: Time | None = about("When its outcome was recorded.")
    note: str | None = about("The decider's own words.")

    @classmethod
    def of(cls, record: ApprovalRecord) -> "Approval":
        return filled_from(
            record,
            cls,
            record=record,
            requested_budget=None if record.budget_micros is None else Micros(record.budget_micros),
        )

    @resolver
    def summary(self, info: Info) -> str:
        """What is asked for, in plain English."""
        return subject_of(self.record, info.context.config)

    @resolver
    def requester(self, info: Info) -> User:
        """Who asks."""
        return User.named(info.context.config, self.record.requester)

    @resolver
    def team(self, info: Info) -> Team | None:
        """The highest team that blocked the job, or the team whose quota, budget or booking it is."""
        return Team.keyed(info.context.config, self.record.team)

    @resolver
    async def job(self, info: Info) -> Job | None:
        """For an exception: the one job."""
        return await load_job(info.context, self.record.job_id)

    @resolver
    def limits(self, info: Info) -> list[GateReason]:
        """For an exception: the team limits that it passes, with their numbers as they were when it was asked."""
        return gate_reasons(self.record.limits, info.context.caller)

    @resolver
    async def cost_per_hour(self, info: Info) -> Micros | None:
        """For an exception: what the job's GPUs cost for an hour. Null where its series has no price."""
        job = await load_job(info.context, self.record.job_id)
        return price_per_hour(info.context, job.record) if job else None

    @resolver
    async def time_limit_seconds(self, info: Info) -> float | None:
        """For an exception: how long the job may run. Null is without end."""
        job = await load_job(info.context, self.record.job_id)
        return job.record.time_limit_us / SECOND if job and job.record.time_limit_us else None

    @resolver
    def current_quota(self, info: Info) -> Quota | None:
        """For a pending quota change: the quota as it is now."""
        return self._quota_in(info.context.config)

    @resolver
    def requested_quota(self, info: Info) -> Quota | None:
        """For a pending quota change: the whole quota as it would be."""
        if self.record.quota_changes is not None:
            with suppress(Expected):  # Its user or team may have been deleted since.
                return self._quota_in(config_if_approved(info.context.config, self.record, info.context.cluster.now()))
        return None

    @resolver
    def booking(self, info: Info) -> Booking | None:
        """For BOOKING: what is asked for, with what it would break. Once approved, the booking as it is now."""
        asked = self.record.booking
        return Booking.of(info.context.config.bookings.get(asked.id, asked)) if asked else None

    @resolver
    def deciders(self, info: Info) -> list[User]:
        """While it is pending: who may decide it. Never the requester, so it can be nobody."""
        names = self.record.deciders(info.context.config) if self.state is ApprovalState.PENDING else []
        return [User.named(info.context.config, name) for name in names]

    @resolver
    def can_decide(self, info: Info) -> bool:
        """Whether the caller may approve or reject it now."""
        is_theirs = info.context.caller.username in self.record.deciders(info.context.config)
        return self.state is ApprovalState.PENDING and is_theirs

    @resolver
    def can_withdraw(self, info: Info) -> bool:
        """Whether it is the caller's own and pending. Rejecting it withdraws it."""
        return self.state is ApprovalState.PENDING and info.context.caller.acts_as(self.record.requester)

    @resolver
    def decided_by(self, info: Info) -> User | None:
        """Who approved, rejected or withdrew it."""
        return User.named(info.context.config, self.record.decided_by) if self.record.decided_by else None

    def _quota_in(self, known: config.Config) -> Quota | None:
        record = self.record
        if record.quota_changes is None or record.state is not ApprovalState.PENDING:
            return None
        holder = known.users.get(record.requester) if record.team is None else known.teams.get(record.team)
        return Quota.of(holder.quota) if holder else None


@input_type
class ApprovalFilter:
    """Which requests. All that is given must hold."""

    states: list[ApprovalState] | None = about("In one of these states.", default=None)
    to_decide: bool = about("Pending, and the caller's to decide.", default=False)
    mine: bool = about("Asked by the caller.", default=False)
    job: strawberry.ID | None = about("For this job.", default=None)

    def wanted(self) -> inbox.ApprovalFilter:
        job_id = None if self.job is None else parse_id(self.job, "job")
        return inbox.ApprovalFilter(self.states, self.to_decide, self.mine, job_id)


@object_type
class ApprovalConnection:
    """A page of requests."""

    wanted: strawberry.Private[inbox.ApprovalFilter]
    nodes: list[Approval] = about("Newest first.")
    page_info: PageInfo = about("Where the page lies.")

    @resolver
    async def total_count(self, info: Info) -> int:
        """How many requests match, on all pages."""
        return await inbox.count_approvals(info.context.caller, self.wanted)
