"""A month day by day: GPU time, and its cost, on the day on which it ran."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import ColumnElement, case, false, func, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.billing.pricing import price_at, round_cost
from policy.model.calendar import day_of, local_date
from policy.model.units import DAY, HOUR
from services.billing.selection import Selection
from services.billing.statements import read_statement
from services.core.metering import time_between
from store.tables import charges, jobs

_MICROSECOND = timedelta(microseconds=1)
_ZONES_APART_US = 2 * DAY


@dataclass(slots=True)
class Metered:
    gpu_us: int = 0
    exact_cost: int = 0

    @property
    def amount_micros(self) -> int:
        return round_cost(self.exact_cost)


@dataclass(frozen=True, slots=True)
class Day:
    date: date
    total: Metered
    lines: dict[str | None, Metered]

    def add(self, key: str | None, gpu_us: int, exact_cost: int) -> None:
        for metered in self.total, self.lines[key]:
            metered.gpu_us += gpu_us
            metered.exact_cost += exact_cost


async def statement_days(selection: Selection) -> list[Day]:
    """Of the selection's own jobs, so that with what is carried in the days add up to its total.

    A charge keeps the month that it got under the time zone and clock of its day. Time that now falls outside the
    month is put on its first or last day.
    """
    (start, end), ended_at = selection.period, jobs.c.ended_at
    its_month = select(charges.c.month).where(charges.c.job_id == jobs.c.id).scalar_subquery()
    ours = case(
        (ended_at.between(start + _ZONES_APART_US, end - _ZONES_APART_US), true()),
        (ended_at > end + _ZONES_APART_US, false()),
        else_=func.coalesce(its_month == selection.month, selection.is_current),
    )
    async with selection.caller.cluster.database.consistent_read() as connection:
        statement = await read_statement(connection, selection)
        if not statement.total.jobs and selection.now < start:
            return []
        days = await _days(connection, selection, [ours, *selection.covers(jobs)], open_ended=True)
    for line in statement.lines(include_parents=False):
        shown, own = [day.lines[line.key] for day in days if line.key in day.lines], line.own
        if missing_us := own.gpu_us - own.carried_in_gpu_us - sum(each.gpu_us for each in shown):
            missing_cost = (own.amount_micros - own.carried_in_micros) * HOUR - sum(each.exact_cost for each in shown)
            days[0].add(line.key, missing_us, missing_cost)
    return days


async def metered_days(selection: Selection, which: Sequence[ColumnElement[bool]]) -> list[Day]:
    """Every day of the month up to today, with the time of these jobs that fell inside it."""
    if selection.now < selection.period[0]:
        return []
    async with selection.caller.cluster.database.consistent_read() as connection:
        return await _days(connection, selection, which, open_ended=False)


async def _days(
    connection: AsyncConnection, selection: Selection, which: Sequence[ColumnElement[bool]], *, open_ended: bool
) -> list[Day]:
    config, zone, start = selection.config, selection.config.settings.zone, selection.period[0]
    end = min(selection.period[1], max(start, selection.now) + 1)
    midnights = [start]
    while midnights[-1] < end:
        midnights.append(day_of(midnights[-1], zone)[1])
    days = [Day(local_date(midnight, zone), Metered(), defaultdict(Metered)) for midnight in midnights[:-1]]
    if open_ended:
        midnights[-1] = end = selection.period[1] + _ZONES_APART_US
    price_changes = (rate.effective_at or 0 for rates in config.rates.values() for rate in rates[1:])
    cuts = sorted({*midnights, *(at for at in price_changes if start < at < end)})
    statement = time_between(cuts, selection.now, jobs.c[selection.group_by.column]).where(*which)
    for key, series, gpus, piece, total in await connection.execute(statement):
        since, gpu_us = cuts[piece - 1], gpus * (total // _MICROSECOND)
        if gpu_us:
            cost = gpu_us * (price_at(config.rates.get(series, ()), since) or 0)
            days[bisect_right(midnights, since) - 1].add(key, gpu_us, cost)
    return days
