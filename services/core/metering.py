"""Read today's hours, this month's cost, what grants have paid and recent use from the ledger.

The mirror then adds attempts as they close.
"""

from collections import Counter
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Double, Grouping, Interval, func, literal, or_, select, text, true
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.billing.pricing import price_at
from policy.model.calendar import day_of, month_name, month_of
from policy.model.config import Config, TeamPath
from policy.model.dated import Grant
from policy.model.jobs import Demand
from policy.model.units import HOUR, MICROSECOND, SECOND, Instant
from policy.scheduling.meter import Meter
from policy.scheduling.recent_use import RecentUse
from store.tables import adjustments, attempts, day_sums, jobs, summed_months
from store.tables.base import Timestamp

_HALF_LIVES_READ = 10
"""Older use weighs under a thousandth."""
_IS_CLOSED = attempts.c.released_at.is_not(None), attempts.c.started_at.is_not(None)


async def load_meter(connection: AsyncConnection, config: Config, now: Instant) -> Meter:
    zone = config.settings.zone
    (day_start, day_end), (month_start, month_end) = day_of(now, zone), month_of(now, zone)
    # Time is summed from each of these instants on; two neighbouring sums differ by the time at one price.
    # The ends are among them, since a clock that was ahead may have left attempts after them.
    cuts = with_price_changes(config, {month_start, day_start, day_end, month_end})
    sums = (
        func.sum(attempts.c.ended_at.op("-")(func.greatest(attempts.c.started_at, literal(cut, Timestamp))))
        .filter(attempts.c.ended_at > cut)
        .cast(Interval)
        for cut in cuts
    )
    group = jobs.c.username, jobs.c.team_path, jobs.c.series, jobs.c.gpus
    statement = (
        select(*group, *sums)
        .join_from(attempts, jobs)
        .where(attempts.c.ended_at > month_start, *_IS_CLOSED)
        .group_by(*group)
    )
    meter = Meter()
    if until := await _summed_until(connection, config, now):
        await _add_day_sums(connection, meter, config, now)
        is_later = or_(jobs.c.ended_at >= until, jobs.c.ended_at.is_(None) & (jobs.c.used_us > 0))
        statement = statement.where(is_later)
    for username, path, series, gpus, *totals in await connection.execute(statement):
        demand = Demand(username, path, series, gpus)
        gpu_us = [gpus * (total // MICROSECOND) if total else 0 for total in totals]
        meter.add_gpu_time(day_start, demand, gpu_us[cuts.index(day_start)] - gpu_us[cuts.index(day_end)])
        for position, cut in enumerate(cuts[:-1]):
            price = price_at(config.rates.get(series, ()), cut) or 0
            meter.add_cost(month_start, demand, price * (gpu_us[position] - gpu_us[position + 1]))
    made, path = adjustments.c.at, adjustments.c.team_path
    adjusted = select(path, func.sum(adjustments.c.amount_micros)).where(made >= month_start, made < month_end)
    for team_path, amount_micros in await connection.execute(adjusted.group_by(path)):
        meter.add_cost(month_start, Demand("", team_path, "", 0), int(amount_micros) * HOUR)
    meter.grant_exact_cost = await grant_costs(
        connection, config, [grant for grant in config.grants.values() if grant.span(zone)[1] > now]
    )
    if half_life_us := config.settings.half_life_us:
        meter.recent_use = await _load_recent_use(connection, half_life_us, now)
    return meter


async def _summed_until(connection: AsyncConnection, config: Config, now: Instant) -> Instant | None:
    """The day sums hold every job that ran, and ended between the month's start and this instant. None if not.

    The bill's check (`billing.day_sums.summed_until`) counts the month's charges, and would not do here: after a change
    of time zone or clock, a job can end in this month and be on another's bill. A budget must still count it.
    """
    month, month_start = month_name(now, config.settings.zone), month_of(now, config.settings.zone)[0]
    ended = select(func.count()).where(
        jobs.c.ended_at >= month_start, jobs.c.ended_at < summed_months.c.until, jobs.c.used_us > 0
    )
    whole = select(summed_months.c.until).where(
        summed_months.c.month == month,
        summed_months.c.timezone == config.settings.timezone,
        summed_months.c.until <= now,
        summed_months.c.ended_inside == ended.scalar_subquery(),
    )
    until: Instant | None = await connection.scalar(whole)
    return until


async def _add_day_sums(connection: AsyncConnection, meter: Meter, config: Config, now: Instant) -> None:
    zone, row = config.settings.zone, day_sums.c
    month_start, today = month_of(now, zone)[0], day_of(now, zone)[0]
    group = row.username, row.team_path, row.series, row.since
    sums = select(*group, func.sum(row.gpu_us)).where(row.month == month_name(now, zone)).group_by(*group)
    for username, path, series, since, gpu_us in await connection.execute(sums):
        demand, price = Demand(username, path, series, 0), price_at(config.rates.get(series, ()), since) or 0
        meter.add_cost(month_start, demand, price * int(gpu_us))
        meter.add_gpu_time(today, demand, int(gpu_us) if since >= today else 0)


async def grant_costs(
    connection: AsyncConnection, config: Config, grants: Collection[Grant], now: Instant | None = None
) -> Counter[str]:
    """The exact cost of the seconds between each one's dates. Open attempts count only if `now` is given.

    The adjustments that were made between them are included.
    """
    spans, found = {grant.name: grant.span(config.settings.zone) for grant in grants}, Counter[str]()
    if not spans:
        return found
    cuts = with_price_changes(config, {edge for span in spans.values() for edge in span})
    theirs = or_(
        jobs.c.team_path.overlap([grant.team for grant in grants if grant.team]),
        jobs.c.project.in_([grant.project for grant in grants if grant.project]),
    )
    pieces = time_between(cuts, now or 0, jobs.c.team_path, jobs.c.project).where(theirs, *(() if now else _IS_CLOSED))

    def add(path: TeamPath, project: str | None, at: Instant, exact: int) -> None:
        for grant in config.grants_for(path, project):
            if grant.name in spans and spans[grant.name][0] <= at < spans[grant.name][1]:
                found[grant.name] += exact

    for path, project, series, gpus, piece, total in await connection.execute(pieces):
        price = price_at(config.rates.get(series, ()), cuts[piece - 1]) or 0
        add(path, project, cuts[piece - 1], gpus * (total // MICROSECOND) * price)
    row = adjustments.c
    made = func.width_bucket(row.at, literal(cuts, ARRAY(Timestamp))).label("piece")
    adjusted = select(row.team_path, row.project, made, func.sum(row.amount_micros)).group_by(
        row.team_path, row.project, text("piece")
    )
    for path, project, piece, micros in await connection.execute(adjusted.where(row.at >= cuts[0], row.at < cuts[-1])):
        add(path, project, cuts[piece - 1], int(micros) * HOUR)
    return found


async def _load_recent_use(connection: AsyncConnection, half_life_us: int, now: Instant) -> RecentUse:
    since = max(0, now - _HALF_LIVES_READ * half_life_us)

    def decayed(at: ColumnElement[Any]) -> ColumnElement[float]:
        within = func.least(func.greatest(at, literal(since, Timestamp)), literal(now, Timestamp))
        age = func.date_part("epoch", literal(now, Timestamp).op("-")(within), type_=Double)
        return func.power(0.5, age / (half_life_us / SECOND), type_=Double)

    group = jobs.c.username, jobs.c.team_path
    statement = (
        select(*group, func.sum(jobs.c.gpus * (decayed(attempts.c.started_at) - decayed(attempts.c.ended_at))))
        .join_from(attempts, jobs)
        .where(attempts.c.ended_at > since, *_IS_CLOSED)
        .group_by(*group)
    )
    found = RecentUse()
    for username, path, steps in await connection.execute(statement):
        found.add_steps(Demand(username, path, "", 0), 0, steps, now, half_life_us)
    return found


def with_price_changes(config: Config, cuts: Collection[Instant]) -> list[Instant]:
    """These instants in order, with every change of price that lies among them."""
    first, last = min(cuts), max(cuts)
    changes = (rate.effective_at or 0 for rates in config.rates.values() for rate in rates[1:])
    return sorted({*cuts, *(at for at in changes if first < at < last)})


def time_between(cuts: list[Instant], now: Instant, *keys: ColumnElement[Any]) -> Any:
    """Attempts are cut at each of these instants. Piece 1 is the time between the first two."""
    edges = Grouping(literal(cuts, ARRAY(Timestamp)))
    began = attempts.c.started_at
    ended = func.coalesce(attempts.c.ended_at, func.greatest(began, literal(now, Timestamp)))
    first = func.greatest(func.width_bucket(began, edges), 1)
    last = func.least(func.width_bucket(ended, edges), len(cuts) - 1)
    pieces = func.generate_series(first, last).table_valued("piece").render_derived().lateral()
    piece = pieces.c.piece
    inside = func.least(ended, edges[piece + 1]).op("-")(func.greatest(began, edges[piece]))
    group = *keys, jobs.c.series, jobs.c.gpus, piece
    return (
        select(*group, func.sum(inside).cast(Interval))
        .select_from(attempts.join(jobs).join(pieces, true()))
        .where(began < cuts[-1], or_(attempts.c.ended_at > cuts[0], attempts.c.ended_at.is_(None)))
        .group_by(*group)
    )
