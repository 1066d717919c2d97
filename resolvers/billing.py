"""Usage, bills, prices, spending, and importing past jobs."""

from collections.abc import AsyncIterator
from typing import Annotated

from policy.model.calendar import month_named
from schema.base import Micros, Time, arg, object_type, resolver
from schema.bills import Bill, TeamSpend
from schema.context import Info
from schema.imports import ImportReport
from schema.rates import BillChange, Rate, RatePreview
from schema.usage import BranchInput, Usage
from services.billing import budgets, prices
from services.billing.selection import GroupBy, select_jobs
from services.billing.statements import load_statement
from services.history.imports.importer import import_jobs
from services.history.imports.staging import ImportOptions
from services.history.jobs_file import SeriesNames

Month = Annotated[str | None, arg("A month, such as 2026-09. By default the current one.")]
Period = Annotated[
    str | None,
    arg(
        "A month (2026-09), a calendar quarter or year (2026-Q4, 2026), the fiscal year that ends in a year or one of"
        " its quarters (FY2026, FY2026-Q1), or a range of months (2026-01..2026-06). By default the current month."
    ),
]
Grouping = Annotated[GroupBy, arg("What the lines are.")]
OfTeam = Annotated[str | None, arg("Only the jobs of this team, and of those below it.")]
OfProject = Annotated[str | None, arg("Only this project's jobs.")]
OfUser = Annotated[str | None, arg("Only this submitter's jobs.")]
OfSeries = Annotated[str | None, arg("Only this series'.")]
OfBranch = Annotated[BranchInput | None, arg("Only the jobs of this place in the tree of teams.")]
SeriesId = Annotated[str, arg("The series' id.")]
Price = Annotated[Micros, arg("For one GPU and one hour.")]
EffectiveFrom = Annotated[
    Time | None, arg("By default now. In the past only while the series has no metered hours, or for its first price.")
]


@object_type
class BillingQueries:
    @resolver
    async def usage(
        self,
        info: Info,
        period: Period = None,
        group_by: Grouping = GroupBy.TEAM,
        team: OfTeam = None,
        project: OfProject = None,
        user: OfUser = None,
        series: OfSeries = None,
        branch: OfBranch = None,
    ) -> Usage:
        """A period's GPU time."""
        only = {"team": team, "project": project, "user": user, "series": series}
        selection = select_jobs(
            info.context.caller, period, group_by, is_bill=False, branch=branch.wanted() if branch else None, **only
        )
        return Usage(statement=await load_statement(selection))

    @resolver
    async def bill(
        self,
        info: Info,
        period: Period = None,
        group_by: Grouping = GroupBy.TEAM,
        team: OfTeam = None,
        project: OfProject = None,
        user: OfUser = None,
        series: OfSeries = None,
        branch: OfBranch = None,
    ) -> Bill:
        """A period's money: of the caller's own jobs, their teams' and those of teams below one that they own. Admins
        see all."""
        only = {"team": team, "project": project, "user": user, "series": series}
        selection = select_jobs(
            info.context.caller, period, group_by, is_bill=True, branch=branch.wanted() if branch else None, **only
        )
        return Bill(statement=await load_statement(selection))

    @resolver
    async def team_spend(
        self, info: Info, team: Annotated[str, arg("The team's key.")], period: Month = None
    ) -> TeamSpend:
        """A team's spending against its budget. For its people, the owners of the teams above it, and admins."""
        selection = select_jobs(info.context.caller, period, GroupBy.TEAM, is_bill=True, team=team)
        end = month_named(selection.name, selection.config.settings.zone)[1]
        budget = selection.config.teams[team].monthly_budget_micros
        return TeamSpend(
            selection=selection,
            period=selection.name,
            budget=None if budget is None else Micros(budget),
            spent=Micros(await budgets.spent_micros(selection, team)),
            partial=not info.context.caller.may_see_spending(team),
            resets_at=Time(end),
        )

    @resolver
    async def rates(
        self,
        info: Info,
        series: OfSeries = None,
        include_withdrawn: Annotated[bool, arg("Also those that were withdrawn.")] = False,
    ) -> list[Rate]:
        """The price list, by series and earliest first."""
        cluster = info.context.cluster
        listed = await prices.list_rates(cluster, series)
        return [Rate.of(rate, cluster.now()) for rate in listed if include_withdrawn or rate.withdrawn_at is None]

    @resolver
    async def preview_rate(
        self, info: Info, series: SeriesId, price_per_hour: Price, effective_from: EffectiveFrom = None
    ) -> RatePreview:
        """What addRate would do, failing where it would. For admins."""
        found = await prices.preview_rate(info.context.caller, series, price_per_hour, effective_from)
        return RatePreview(
            rate=Rate.of(found.rate, info.context.cluster.now()),
            previous_price_per_hour=None if found.previous_micros is None else Micros(found.previous_micros),
            months=[BillChange.of(month) for month in found.months],
            running_gpus=found.running_gpus,
        )


@object_type
class BillingMutations:
    @resolver
    async def add_rate(
        self, info: Info, series: SeriesId, price_per_hour: Price, effective_from: EffectiveFrom = None
    ) -> Rate:
        """Add a price, for good. A series' first price covers all history. For admins."""
        rate = await prices.add_rate(info.context.caller, series, price_per_hour, effective_from)
        return Rate.of(rate, info.context.cluster.now())

    @resolver
    async def withdraw_rate(
        self,
        info: Info,
        series: SeriesId,
        effective_from: Annotated[Time, arg("When the price was to take effect.")],
        dry_run: Annotated[bool, arg("Only check that it can be, and give the price as it is.")] = False,
    ) -> Rate:
        """Withdraw a price that is not yet in force. A series' first price always is, so it stays, and loses only its
        statedFrom. For admins."""
        rate = await prices.withdraw_rate(info.context.caller, series, effective_from, dry_run=dry_run)
        return Rate.of(rate, info.context.cluster.now())

    @resolver
    async def import_jobs(
        self,
        info: Info,
        text: Annotated[str, arg("A jobs CSV, or the output of sacct -P or sacct --json.")],
        dry_run: Annotated[bool, arg("Only say what would change.")] = False,
        untyped_series: Annotated[str | None, arg("The series of GPUs whose type the file does not give.")] = None,
        id_prefix: Annotated[str | None, arg("Put before each id, to tell one cluster's from another's.")] = None,
        series_for: Annotated[list[str] | None, arg("TYPE=SERIES, for each GPU type that is not a series' id.")] = None,
        accept_similar_names: Annotated[bool, arg("Add new names even if they are like known ones.")] = False,
    ) -> ImportReport:
        """Put past jobs into the ledger, all or none, skipping known ones. For admins. A file of any size can be the
        body of a POST to /files/import, with the other arguments in the query string."""

        async def content() -> AsyncIterator[bytes]:
            yield text.encode(errors="surrogatepass")

        options = ImportOptions(
            dry_run, SeriesNames.of(untyped_series, series_for or []), id_prefix, accept_similar_names
        )
        report = await import_jobs(info.context.caller, content(), options)
        return ImportReport.of(report, info.context.config.settings.currency)
