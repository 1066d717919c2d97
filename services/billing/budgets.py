"""A team's spending against its monthly budget."""

from datetime import date
from itertools import accumulate
from typing import NamedTuple

from policy.billing.pricing import round_cost
from services.billing.days import metered_days
from services.billing.selection import Selection
from store.tables import jobs


class BurnDay(NamedTuple):
    date: date
    amount_micros: int
    spent_micros: int
    """From the start of the month to the end of this day."""


async def spent_micros(selection: Selection, team: str) -> int:
    if selection.is_current and selection.caller.may_see_spending(team):
        return selection.caller.cluster.snapshot.spent_micros(team, selection.now)
    return sum(day.amount_micros for day in await budget_burn(selection))


async def budget_burn(selection: Selection) -> list[BurnDay]:
    """As the budget counts: the whole subtree's seconds inside the month, whichever bill their jobs are on."""
    is_whole = selection.team is not None and selection.caller.may_see_spending(selection.team)
    days = await metered_days(selection, selection.asked_for(jobs) if is_whole else selection.covers(jobs))
    spent = [0, *map(round_cost, accumulate(day.total.exact_cost for day in days))]
    return [BurnDay(day.date, spent[place + 1] - spent[place], spent[place + 1]) for place, day in enumerate(days)]
