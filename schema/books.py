"""Closed months, adjustments and credits."""

import strawberry

from policy.model.units import SECOND
from schema.base import Micros, PageInfo, Time, about, filled_from, object_type, publish_enum, time_of
from services.billing import adjustments, credits, terms
from services.billing.adjustments import AdjustmentKind
from services.billing.sums import Sums

publish_enum(
    AdjustmentKind,
    "MANUAL: an amount that an admin gave. REVERSAL: undoes another. PRICE_CREDIT, LOSS_CREDIT: one attempt's part of a"
    " credit for a wrong price, or for attempts lost with a node.",
)


@object_type
class ClosedMonth:
    """A month whose bill can no longer change."""

    period: str = about("The month, such as 2026-09.")
    number: int = about("Its statement's. They count from 1 in the order of closing, with no gaps.")
    closed_at: Time = about("When it was closed.")
    closed_by: str = about("Who closed it.")

    @classmethod
    def of(cls, closed: terms.ClosedMonth) -> "ClosedMonth":
        return filled_from(closed, cls, period=closed.month)


@object_type
class LateLine:
    """What came for a month after it was closed. It is a part of the line with this key, and counts as carried in."""

    origin: str = about("The closed month.")
    key: str | None = about("The line's key.")
    job_count: int = about("The jobs that came late, or whose series got its first price late.")
    gpu_seconds: float = about("The GPU time of those that came late. The closed month has that of the others.")
    amount: Micros = about("What they add to this bill.")

    @classmethod
    def of(cls, origin: str, key: str | None, sums: Sums) -> "LateLine":
        seconds, amount = sums.gpu_us / SECOND, Micros(sums.amount_micros)
        return cls(origin=origin, key=key, job_count=sums.charges, gpu_seconds=seconds, amount=amount)


@object_type
class Adjustment:
    """An amount added to a bill. It can never be changed or removed, only reversed by another."""

    id: strawberry.ID = about("Its number.")
    at: Time = about("When it was made. It counts in that month's budgets.")
    period: str = about("The month on whose bill it is.")
    kind: AdjustmentKind = about("How it came about.")
    amount: Micros = about("Negative for a credit.")
    reason: str = about("Why it was made.")
    author: str = about("Who made it.")
    origin: str | None = about("The month of the charge, or of the adjustment, that it corrects.")
    team_key: str | None = about("The team that pays. Null for a job of no team.")
    project: str | None = about("Its job's project.")
    username: str | None = about("Its job's submitter.")
    job_id: strawberry.ID | None = about("Null for an adjustment to a team.")
    credit: int | None = about("The number of the credit of which it is a part.")
    reverses: strawberry.ID | None = about("The adjustment that it undoes.")
    reversed_by: strawberry.ID | None = about("The adjustment that has undone it, which may be on a later bill.")

    @classmethod
    def of(cls, made: adjustments.Adjustment) -> "Adjustment":
        return filled_from(made, cls, period=made.month, amount=made.amount_micros, team_key=made.team)


@object_type
class AdjustmentConnection:
    """A page of a bill's adjustments."""

    nodes: list[Adjustment] = about("Newest first.")
    total_count: int = about("How many there are, on all pages.")
    page_info: PageInfo = about("Where the page lies.")


@object_type
class TeamCredit:
    """One team's part of a credit."""

    team_key: str | None = about("Null for the jobs of no team.")
    job_count: int = about("How many of its jobs are adjusted.")
    amount: Micros = about("By how much its bill changes.")


@object_type
class Credit:
    """Many adjustments made in one step or, in a preview, those that would be."""

    number: int | None = about("For reverseCredit. Null in a preview, and where nothing was owed.")
    period: str = about("The month on whose bill it goes.")
    since: Time | None = about("The start of the time that was looked at. Null for a reversal.")
    until: Time | None = about("Its end.")
    job_count: int = about("How many jobs are adjusted. Time that has been credited before is left out.")
    amount: Micros = about("By how much the bill changes. Positive where the wrong price was too low.")
    teams: list[TeamCredit] = about("The same by team.")
    running_job_count: int = about("Jobs left out as they are still running. Credit again once they have ended.")
    still_wrong: bool = about("Whether the time reaches the present, and the right price is not yet in force.")

    @classmethod
    def of(cls, found: credits.Credit) -> "Credit":
        since, until = found.span or (None, None)
        return cls(
            number=found.number,
            period=found.month,
            since=time_of(since),
            until=time_of(until),
            job_count=found.jobs,
            amount=Micros(found.amount_micros),
            teams=[
                TeamCredit(team_key=key, job_count=jobs, amount=Micros(amount)) for key, jobs, amount in found.teams
            ],
            running_job_count=found.running_jobs,
            still_wrong=found.is_still_wrong,
        )
