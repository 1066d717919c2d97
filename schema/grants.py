"""Grants, and how fast they and budgets are being spent."""

from datetime import date

import strawberry

from policy.model import dated
from policy.reports import spending
from schema.base import Micros, Time, about, filled_from, input_type, object_type, resolver
from schema.context import Info
from schema.inputs import optional


@object_type
class RunRate:
    """Spending at the present rate."""

    per_hour: Micros = about("What the jobs that run now cost for an hour.")
    runs_out_at: Time | None = about("When nothing will be left. Null if that is so already, or not before its end.")

    @classmethod
    def of(cls, rate: spending.RunRate) -> "RunRate":
        return filled_from(rate, cls, per_hour=rate.per_hour_micros)


@object_type
class Grant:
    """An amount for a team or a project between two dates. Once it is spent, their new jobs wait."""

    record: strawberry.Private[dated.Grant]
    name: str = about("Its permanent name.")
    team: str | None = about("The key of the team that has it, with those below it.")
    project: str | None = about("Or the project that has it.")
    amount: Micros = about("For the whole time.")
    first_day: date = about("In the service's time zone.")
    last_day: date = about("It counts to the end of this day.")

    @classmethod
    def of(cls, record: dated.Grant) -> "Grant":
        return filled_from(record, cls, record=record, amount=record.amount_micros)

    @resolver
    def in_force(self, info: Info) -> bool:
        """Whether today is between its dates."""
        start, end = self.record.span(info.context.config.settings.zone)
        return start <= info.context.cluster.now() < end

    @resolver
    async def spent(self, info: Info) -> Micros:
        """What the seconds between its dates cost, running jobs included, with the adjustments made between them."""
        return Micros(await info.context.grant_spending.load(self.record))

    @resolver
    def run_rate(self, info: Info) -> RunRate:
        """When it will be spent."""
        cluster = info.context.cluster
        return RunRate.of(spending.grant_run_rate(cluster.snapshot, self.record, cluster.now()))


@input_type
class GrantInput:
    """A new grant. The grants of one team, or of one project, may not overlap in time."""

    name: str = about("Permanent.")
    amount: Micros = about("For the whole time.")
    first_day: date = about("In the service's time zone. What has been spent since then counts.")
    last_day: date = about("It counts to the end of this day.")
    team: str | None = about("The key of the team that has it, with those below it.", default=None)
    project: str | None = about("Or the project that has it.", default=None)

    def wanted(self) -> dated.Grant:
        return dated.Grant(self.name, self.amount, self.first_day, self.last_day, self.team, self.project)


@input_type
class GrantChanges:
    """A field that is left out stays as it is."""

    amount: Micros | None = optional("For the whole time.")
    first_day: date | None = optional("In the service's time zone.")
    last_day: date | None = optional("It counts to the end of this day.")
