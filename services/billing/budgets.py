"""A team's spending against its monthly budget."""

from datetime import date
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY

from policy.billing.pricing import round_cost
from policy.model.calendar import wall_clock
from policy.model.units import HOUR
from policy.scheduling import metered
from services.billing.days import metered_days
from services.billing.selection import Selection
from store.tables import adjustments, jobs
from store.tables.base import Timestamp


class BurnDay(NamedTuple):
    date: date
    amount_micros: int
    spent_micros: int
    """From the start of the month to the end of this day."""


async def spent_micros(selection: Selection, team: str) -> int:
    if selection.is_current and selection.caller.may_see_spending(team):
        return metered.spent_micros(selection.caller.cluster.snapshot, team, selection.now)
    return sum(day.amount_micros for day in await budget_burn(selection))


async def budget_burn(selection: Selection) -> list[BurnDay]:
    """As the budget counts: the whole subtree's seconds inside the month, whichever bill their jobs are on, and the
    adjustments made in it."""
    is_whole = selection.team is not None and selection.caller.may_see_spending(selection.team)
    counted = selection.asked_for if is_whole else selection.covers
    days = await metered_days(selection, counted(jobs))
    adjusted = await _adjusted_by_day(selection, [day.date for day in days], counted(adjustments))
    spent = [0, *map(round_cost, accumulate(day.total.exact_cost + adjusted.get(day.date, 0) * HOUR for day in days))]
    return [BurnDay(day.date, spent[place + 1] - spent[place], spent[place + 1]) for place, day in enumerate(days)]


async def _adjusted_by_day(
    selection: Selection, dates: list[date], which: list[ColumnElement[bool]]
) -> dict[date, int]:
    (start, end), row = selection.period, adjustments.c
    midnights = [wall_clock(day, 0, selection.config.settings.zone) for day in dates]
    place = func.width_bucket(row.at, literal(midnights, ARRAY(Timestamp))).label("place")
    sums = select(place, func.sum(row.amount_micros)).where(row.at >= start, row.at < end, *which).group_by("place")
    rows = await selection.caller.cluster.database.rows(sums) if dates else ()
    return {dates[place - 1]: int(amount) for place, amount in rows}
