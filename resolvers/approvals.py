"""Ask for exceptions and quota changes, and decide them."""

from typing import Annotated

import strawberry
from strawberry import UNSET

from schema.approvals import Approval, ApprovalConnection, ApprovalFilter
from schema.base import After, First, Micros, PageInfo, arg, object_type, resolver
from schema.context import Info
from schema.inputs import stated
from schema.quotas import QuotaInput, Until, quota_changes
from services.approvals import decisions, inbox, requests
from services.core.paging import parse_id

ApprovalId = Annotated[strawberry.ID, arg("The request's id.")]
Why = Annotated[str, arg("Why, for the person who decides.")]


@object_type
class ApprovalQueries:
    @resolver
    async def approval(self, info: Info, id: ApprovalId) -> Approval | None:
        """One request, or null. For its requester, the owners of its team and of those above, and admins."""
        record = await inbox.find_approval(info.context.caller, parse_id(id))
        return Approval.of(record) if record else None

    @resolver
    async def approvals(
        self,
        info: Info,
        filter: Annotated[ApprovalFilter | None, arg("Which requests. By default all.")] = None,
        first: First = 50,
        after: After = None,
    ) -> ApprovalConnection:
        """The requests that the caller may see, newest first."""
        wanted = (filter or ApprovalFilter()).wanted()
        page = await inbox.list_approvals(info.context.caller, wanted, first, after)
        nodes = [Approval.of(record) for record in page.items]
        return ApprovalConnection(wanted=wanted, nodes=nodes, page_info=PageInfo.of(page))


@object_type
class ApprovalMutations:
    @resolver
    async def request_exception(
        self, info: Info, job_id: Annotated[strawberry.ID, arg("A queued job of the caller's.")], reason: Why
    ) -> Approval:
        """Ask for one job to pass the team limits that block it now, and nothing else."""
        return Approval.of(await requests.request_exception(info.context.caller, parse_id(job_id, "jobId"), reason))

    @resolver
    async def request_quota(
        self,
        info: Info,
        quota: Annotated[QuotaInput, arg("The limits that are to change.")],
        reason: Why,
        team: Annotated[str | None, arg("A team that the caller owns. By default the caller's own quota.")] = None,
        until: Until = None,
    ) -> Approval:
        """Ask the admins to change a quota. Approval applies it."""
        changes = dict(quota_changes(quota) or {})
        return Approval.of(await requests.request_quota(info.context.caller, team, changes, reason, until))

    @resolver
    async def request_budget(
        self,
        info: Info,
        team: Annotated[str, arg("A team that the caller owns.")],
        reason: Why,
        budget: Annotated[Micros | None, arg("The monthly budget. Null asks for none.")] = UNSET,
        until: Until = None,
    ) -> Approval:
        """Ask the admins to change a team's monthly budget. Approval applies it."""
        wanted = stated(budget, "budget")
        return Approval.of(await requests.request_budget(info.context.caller, team, wanted, reason, until))

    @resolver
    async def decide_approval(
        self,
        info: Info,
        id: ApprovalId,
        approve: Annotated[bool, arg("False rejects it or, for its requester, withdraws it.")],
        note: Annotated[str | None, arg("For the requester.")] = None,
    ) -> Approval:
        """Decide a pending request, once. Nobody approves their own."""
        return Approval.of(await decisions.decide(info.context.caller, parse_id(id), approve=approve, note=note))
