"""A month day by day: GPU time, and its cost, on the day on which it ran."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from sqlalchemy import ColumnElement, case, exists, false, func, or_, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.billing.pricing import price_at, round_cost
from policy.model.calendar import local_date
from policy.model.units import HOUR, MICROSECOND
from services.billing.day_sums import ZONES_APART_US, midnights_in, summed_until
from services.billing.selection import Selection
from services.billing.statements import Statement, read_statement
from services.core.metering import time_between, with_price_changes
from store.rows import AnyRow
from store.tables import charges, day_sums, jobs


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

    def sorted_lines(self) -> list[tuple[str | None, Metered]]:
        return sorted(self.lines.items(), key=lambda line: (line[0] is None, line[0] or ""))

    def add(self, key: str | None, gpu_us: int, exact_cost: int) -> None:
        for metered in self.total, self.lines[key]:
            metered.gpu_us += gpu_us
            metered.exact_cost += exact_cost


async def statement_days(selection: Selection) -> list[Day]:
    """Of the selection's own jobs, so that with what is carried in and adjusted the days add up to its total."""
    async with selection.caller.cluster.database.consistent_read() as connection:
        months = (replace(selection, name=month, months=(month,)) for month in selection.months)
        return [
            day for month in months for day in await _month_days(connection, await read_statement(connection, month))
        ]


async def _month_days(connection: AsyncConnection, statement: Statement) -> list[Day]:
    """A charge keeps the month that it got under the time zone and clock of its day. Time that now falls outside the
    month is put on its first or last day.
    """
    selection = replace(statement.selection, config=statement.config)
    (start, end), (month,), ended_at = selection.period, selection.months, jobs.c.ended_at
    if not statement.total.jobs and selection.now < start:
        return []
    its_charge = charges.c.job_id == jobs.c.id, ~charges.c.priced_late
    its_month = select(charges.c.month).where(*its_charge).scalar_subquery()
    ours: ColumnElement[bool] = case(
        (ended_at.between(start + ZONES_APART_US, end - ZONES_APART_US), true()),
        (ended_at > end + ZONES_APART_US, false()),
        else_=func.coalesce(its_month == month, month == statement.books.open_month),
    )
    if statement.last_close:
        # Jobs that came late ended inside it too. And it is over, whatever the clock has been set to since.
        ours = exists().where(*its_charge, charges.c.month == month)
        selection = replace(selection, now=max(selection.now, end))
    which: list[ColumnElement[bool]] = [ours, *selection.covers(jobs)] if statement.total.jobs else [false()]
    summed: Sequence[AnyRow] = ()
    if until := statement.total.jobs and await summed_until(connection, month, selection.config):
        which.append(or_(ended_at.is_(None), ended_at.between(until, end + ZONES_APART_US)))
        group = day_sums.c[selection.group_by.column], day_sums.c.series, day_sums.c.since
        sums = select(*group, func.sum(day_sums.c.gpu_us)).where(day_sums.c.month == month, *selection.covers(day_sums))
        summed = (await connection.execute(sums.group_by(*group))).all()
    days = await _days(connection, selection, which, partial(statement.key_of, month), summed, open_ended=True)
    for line in statement.lines(include_parents=False):
        shown, own = [day.lines[line.key] for day in days if line.key in day.lines], line.own
        if missing_us := own.gpu_us - own.carried_in_gpu_us - sum(each.gpu_us for each in shown):
            ran_micros = own.amount_micros - own.carried_in_micros - own.adjusted_micros
            missing_cost = ran_micros * HOUR - sum(each.exact_cost for each in shown)
            days[0].add(line.key, missing_us, missing_cost)
    return days


async def metered_days(selection: Selection, which: Sequence[ColumnElement[bool]]) -> list[Day]:
    """Every day of the month up to today, with the time of these jobs that fell inside it."""
    if selection.now < selection.period[0]:
        return []
    async with selection.caller.cluster.database.consistent_read() as connection:
        return await _days(connection, selection, which, lambda name: name, (), open_ended=False)


async def _days(
    connection: AsyncConnection,
    selection: Selection,
    which: Sequence[ColumnElement[bool]],
    key_of: Callable[[str | None], str | None],
    summed: Sequence[AnyRow],
    *,
    open_ended: bool,
) -> list[Day]:
    """`summed` has the time of other jobs than `which`: a name, a series, an instant and the GPU time from then."""
    config, zone, start = selection.config, selection.config.settings.zone, selection.period[0]
    midnights = midnights_in(config, start, min(selection.period[1], max(start, selection.now) + 1))
    days = [Day(local_date(midnight, zone), Metered(), defaultdict(Metered)) for midnight in midnights[:-1]]
    if open_ended:
        midnights[-1] = selection.period[1] + ZONES_APART_US
    cuts = with_price_changes(config, midnights)
    statement = time_between(cuts, selection.now, jobs.c[selection.group_by.column]).where(*which)
    pieces = [
        (name, series, cuts[piece - 1], gpus * (total // MICROSECOND))
        for name, series, gpus, piece, total in await connection.execute(statement)
    ]
    for name, series, since, time in *pieces, *summed:
        if gpu_us := int(time):
            cost = gpu_us * (price_at(config.rates.get(series, ()), since) or 0)
            days[bisect_right(midnights, since) - 1].add(key_of(name), gpu_us, cost)
    return days
