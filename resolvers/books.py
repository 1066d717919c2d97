"""Closing a month, and putting a bill right."""

from typing import Annotated

import strawberry

from schema.base import Micros, SignedMicros, Time, arg, object_type, resolver
from schema.bills import Bill, MonthClosePreview
from schema.books import Adjustment, ClosedMonth, Credit
from schema.context import Info
from services.billing import adjustments, closing, credits
from services.billing.credited_time import LostAttempts, WrongPrice
from services.core.paging import parse_id

Month = Annotated[str, arg("A month that is over, such as 2026-09.")]
Reason = Annotated[str, arg("Why. Whoever may see the bill sees it.")]
AdjustmentId = Annotated[strawberry.ID, arg("The adjustment's id.")]
Expected = Annotated[SignedMicros | None, arg("What the preview gave. If it has changed since, nothing is done.")]
SeriesId = Annotated[str, arg("The series' id.")]
RightPrice = Annotated[Micros, arg("What one GPU and one hour should have cost.")]
Since = Annotated[Time, strawberry.argument(name="from", description="The start of the time to credit.")]
PriceUntil = Annotated[Time | None, arg("Its end. By default when the next price took over, or now.")]
LossUntil = Annotated[Time | None, arg("Its end. By default now.")]
Node = Annotated[str | None, arg("Only the attempts that ran on this node.")]


@object_type
class BooksQueries:
    @resolver
    async def preview_month_close(self, info: Info, period: Month) -> MonthClosePreview:
        """What closeMonth would fix, failing where it would. For admins and auditors."""
        found = await closing.preview_close(info.context.caller, period)
        bill = Bill(statement=found.statement)
        return MonthClosePreview(
            bill=bill,
            fingerprint=closing.fingerprint(found.statement),
            number=found.number,
            earlier_open_months=found.earlier_open_months,
        )

    @resolver
    async def adjustment(self, info: Info, id: AdjustmentId) -> Adjustment | None:
        """One adjustment, or null. For admins and auditors; others find theirs on their bills."""
        found = await adjustments.load_adjustment(info.context.caller, parse_id(id))
        return Adjustment.of(found) if found else None

    @resolver
    async def preview_price_credit(
        self, info: Info, series: SeriesId, price_per_hour: RightPrice, since: Since, to: PriceUntil = None
    ) -> Credit:
        """What creditPrice would do. For admins and auditors."""
        cause = WrongPrice(series, price_per_hour, since, to)
        return Credit.of(await credits.preview_credit(info.context.caller, cause))

    @resolver
    async def preview_loss_credit(self, info: Info, since: Since, to: LossUntil = None, node: Node = None) -> Credit:
        """What creditLosses would do. For admins and auditors."""
        return Credit.of(await credits.preview_credit(info.context.caller, LostAttempts(node, since, to)))


@object_type
class BooksMutations:
    @resolver
    async def close_month(
        self,
        info: Info,
        period: Month,
        expected_total: Expected = None,
        fingerprint: Annotated[
            str | None, arg("The preview's. If what it showed has changed, nothing is done.")
        ] = None,
    ) -> ClosedMonth:
        """Fix a month's bill for good. What comes for it later goes on the open month. For admins."""
        return ClosedMonth.of(await closing.close_month(info.context.caller, period, expected_total, fingerprint))

    @resolver
    async def add_adjustment(
        self,
        info: Info,
        amount: Annotated[SignedMicros, arg("Negative for a credit.")],
        reason: Reason,
        team: Annotated[str | None, arg("The team's key. Give this or jobId.")] = None,
        job_id: Annotated[strawberry.ID | None, arg("The job, whose team, project and user it then has.")] = None,
        idempotency_key: Annotated[str | None, arg("Sent again with the same key, it is made only once.")] = None,
    ) -> Adjustment:
        """Add an amount to the open month's bill, and to this month's spending. For admins."""
        job = None if job_id is None else parse_id(job_id, "jobId")
        return Adjustment.of(await adjustments.adjust(info.context.caller, team, job, amount, reason, idempotency_key))

    @resolver
    async def reverse_adjustment(self, info: Info, id: AdjustmentId, reason: Reason) -> Adjustment:
        """Undo an adjustment, once, by its opposite on the open month. For admins."""
        return Adjustment.of(await adjustments.reverse(info.context.caller, parse_id(id), reason))

    @resolver
    async def credit_price(
        self,
        info: Info,
        series: SeriesId,
        price_per_hour: RightPrice,
        since: Since,
        reason: Reason,
        to: PriceUntil = None,
        expected_amount: Expected = None,
    ) -> Credit:
        """Adjust each attempt that ran at a wrong price by the difference. No time is credited twice. For admins."""
        cause = WrongPrice(series, price_per_hour, since, to)
        return Credit.of(await credits.give_credit(info.context.caller, cause, reason, expected_amount))

    @resolver
    async def credit_losses(
        self,
        info: Info,
        since: Since,
        reason: Reason,
        to: LossUntil = None,
        node: Node = None,
        expected_amount: Expected = None,
    ) -> Credit:
        """Credit the whole cost of each attempt whose node or process vanished in this time, once. For admins."""
        cause = LostAttempts(node, since, to)
        return Credit.of(await credits.give_credit(info.context.caller, cause, reason, expected_amount))

    @resolver
    async def reverse_credit(
        self, info: Info, number: Annotated[int, arg("The credit's number.")], reason: Reason
    ) -> Credit:
        """Reverse all of a credit's adjustments that stand. Their time can then be credited again. For admins."""
        return Credit.of(await credits.reverse_credit(info.context.caller, number, reason))
