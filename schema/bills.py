"""Bills, and a team's spending against its budget."""

from typing import Annotated
from urllib.parse import urlencode

import strawberry

from policy.model.units import SECOND
from schema.base import After, First, Micros, PageInfo, Time, about, arg, object_type, resolver
from schema.books import Adjustment, AdjustmentConnection, ClosedMonth, LateLine
from schema.usage import ByPlace, IncludeParents, LineFields, LineInput, MonthFields
from services.billing.adjustments import count_adjustments, list_adjustments
from services.billing.budgets import budget_burn
from services.billing.days import statement_days
from services.billing.drill_down import LineKey
from services.billing.notes import bill_notes
from services.billing.selection import Selection

WORKBOOK_PATH = "/files/bill.xlsx"
CSV_PATH = "/files/bill.csv"


@object_type
class BillLine(LineFields):
    """What one team, project, user or cost centre is billed."""

    @resolver
    def amount(self) -> Micros:
        """The sum of its jobs' amounts and its adjustments."""
        return Micros(self.line.own.amount_micros)

    @resolver
    def adjusted_amount(self) -> Micros:
        """The part of the amount that is adjustments."""
        return Micros(self.line.own.adjusted_micros)

    @resolver
    def unfinished_amount(self) -> Micros:
        """The part of the amount that is of unfinished jobs."""
        return Micros(self.line.own.unfinished_micros)

    @resolver
    def carried_in_amount(self) -> Micros:
        """The part of the amount that ran before the month."""
        return Micros(self.line.own.carried_in_micros)

    @resolver
    def subtree_amount(self) -> Micros | None:
        """By team: its own amount and those of the teams below it."""
        return Micros(self.line.subtree.amount_micros) if self.line.subtree else None

    @resolver
    def cost_centre(self) -> str | None:
        """By team: its cost centre, now or at the month's close, for a caller who may see that team's money."""
        return self.statement.cost_centre(self.line)

    @resolver
    def partial(self) -> bool:
        """Whether jobs of this line, or of its subtree, are left out because the caller may not see their cost."""
        return self.line.is_partial


@object_type
class UnpricedSeries:
    """A series that has GPU time and no price. It counts as 0 until it gets one."""

    series: str = about("The series' id.")
    gpu_seconds: float = about("GPUs times metered seconds.")


@object_type
class BillDayLine:
    """One line's part of a day."""

    key: str | None = about("The line's key.")
    gpu_seconds: float = about("GPUs times metered seconds.")
    amount: Micros = about("What they cost.")


@object_type
class BillDay:
    """The GPU time that fell inside one day, and its cost."""

    date: str = about("The day in the service's time zone, such as 2026-09-01.")
    gpu_seconds: float = about("Of all lines together.")
    amount: Micros = about("What they cost.")
    lines: list[BillDayLine] = about("The lines that ran on this day.")


@object_type
class Bill(MonthFields):
    """A period's money, of the jobs whose cost the caller may see. A job counts wholly in the month in which it ended;
    unfinished jobs count in the current month."""

    @resolver
    def currency(self) -> str:
        """Of all amounts, such as USD."""
        return self.statement.config.settings.currency

    @resolver
    def total(self) -> Micros:
        """The sum of its jobs' amounts and its adjustments, and so of its lines."""
        return Micros(self.statement.total.amount_micros)

    @resolver
    def closed(self) -> bool:
        """Whether all its months are closed, so that it can no longer change."""
        return self.statement.is_closed

    @resolver
    def closed_months(self) -> list[ClosedMonth]:
        """Those of its months that are closed, with their statements' numbers."""
        return [ClosedMonth.of(each) for each in self.statement.closed.values()]

    @resolver
    def late_lines(self) -> list[LateLine]:
        """What it holds for months that had been closed, by origin and line."""
        return [LateLine.of(*each) for each in self.statement.late_lines()]

    @resolver
    def adjusted_amount(self) -> Micros:
        """The part of the total that is adjustments."""
        return Micros(self.statement.total.adjusted_micros)

    @resolver
    async def adjustments(
        self,
        line: Annotated[LineInput | None, arg("Only this line's. By default all.")] = None,
        first: First = 50,
        after: After = None,
    ) -> AdjustmentConnection:
        """Those that it includes. One to a team has no project and no user, and so is on the line whose key is null."""
        wanted = LineKey(line.key) if line else None
        page = await list_adjustments(self.statement, wanted, first, after)
        nodes, count = [Adjustment.of(each) for each in page.items], count_adjustments(self.statement, wanted)
        return AdjustmentConnection(nodes=nodes, total_count=count, page_info=PageInfo.of(page))

    @resolver
    def unfinished_amount(self) -> Micros:
        """The part of the total that is of unfinished jobs."""
        return Micros(self.statement.total.unfinished_micros)

    @resolver
    def carried_in_amount(self) -> Micros:
        """The part of the total that ran before the month, and so is not in this month's budgets."""
        return Micros(self.statement.total.carried_in_micros)

    @resolver
    def partial(self) -> bool:
        """Whether jobs are left out because the caller may not see their cost."""
        return self.statement.is_partial

    @resolver
    def lines(self, include_parents: IncludeParents = False, by_place: ByPlace = False) -> list[BillLine]:
        """In the order of their keys; a team follows its parent."""
        lines = self.statement.lines(include_parents=include_parents, by_place=by_place)
        return [BillLine(statement=self.statement, line=line) for line in lines]

    @resolver
    def unpriced_series(self) -> list[UnpricedSeries]:
        """The series that count as 0."""
        unpriced = sorted(self.statement.unpriced_gpu_us.items())
        return [UnpricedSeries(series=series, gpu_seconds=gpu_us / SECOND) for series, gpu_us in unpriced]

    @resolver
    def notes(self) -> list[str]:
        """What is closed, unfinished, carried in, adjusted, unpriced, moved, rounded or left out, in plain English."""
        return bill_notes(self.statement)

    @resolver
    def workbook_path(self) -> str:
        """Where on this server to GET it as an Excel workbook, with the same token or cookie."""
        chosen = self.statement.selection
        query = {"period": chosen.name, "by": chosen.group_by.value, **chosen.narrowed_to}
        return f"{WORKBOOK_PATH}?{urlencode(query)}"

    @resolver
    def csv_path(self) -> str:
        """The same for CSV, with a row for each job and each adjustment."""
        chosen = self.statement.selection
        return f"{CSV_PATH}?{urlencode({'period': chosen.name, **chosen.narrowed_to})}"

    @resolver
    async def days(self) -> list[BillDay]:
        """When its jobs ran: each day up to today. With carriedInAmount and adjustedAmount they add up to the total,
        but for rounding."""
        return [
            BillDay(
                date=day.date.isoformat(),
                gpu_seconds=day.total.gpu_us / SECOND,
                amount=Micros(day.total.amount_micros),
                lines=[
                    BillDayLine(key=key, gpu_seconds=part.gpu_us / SECOND, amount=Micros(part.amount_micros))
                    for key, part in day.sorted_lines()
                ],
            )
            for day in await statement_days(self.statement.selection)
        ]


@object_type
class MonthClosePreview:
    """What closing a month would fix."""

    bill: Bill = about("By team. Its unpricedSeries would stay at 0, and a first price go on the open month.")
    number: int = about("The number that its statement would get.")
    fingerprint: str = about("Of its lines, names, cost centres and unpriced hours. Pass it to closeMonth.")
    earlier_open_months: list[str] = about("Earlier months that have anything on their bills and are not closed.")


@object_type
class BurnDay:
    """One day of a team's spending."""

    date: str = about("The day in the service's time zone, such as 2026-09-01.")
    amount: Micros = about("What the subtree's seconds inside this day cost, with its adjustments.")
    spent: Micros = about("The same from the start of the month to the end of this day.")


@object_type
class TeamSpend:
    """What a team's budget is compared with: the cost of its subtree's seconds inside the month, and adjustments."""

    selection: strawberry.Private[Selection]
    period: str = about("The month, such as 2026-09.")
    budget: Micros | None = about("The team's present monthly budget, if it has one.")
    spent: Micros = about("So far, running jobs included.")
    partial: bool = about("Whether jobs of teams below it are left out, because the caller may not see their cost.")
    resets_at: Time = about("The first instant of the next month.")

    @resolver
    async def days(self) -> list[BurnDay]:
        """Its burn through the month: each day up to today."""
        return [
            BurnDay(date=day.date.isoformat(), amount=Micros(day.amount_micros), spent=Micros(day.spent_micros))
            for day in await budget_burn(self.selection)
        ]
