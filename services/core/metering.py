"""Read today's hours and this month's cost from the ledger. After this the mirror adds each attempt as it closes."""

from datetime import timedelta

from sqlalchemy import Interval, func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.billing.pricing import price_at
from policy.model.calendar import day_of, month_of
from policy.model.config import Config
from policy.model.jobs import Demand
from policy.model.units import Instant
from policy.scheduling.meter import Meter
from store.tables import attempts, jobs
from store.tables.base import Timestamp

_MICROSECOND = timedelta(microseconds=1)


async def load_meter(connection: AsyncConnection, config: Config, now: Instant) -> Meter:
    zone = config.settings.zone
    (day_start, day_end), (month_start, month_end) = day_of(now, zone), month_of(now, zone)
    price_changes = {rate.effective_at or 0 for rates in config.rates.values() for rate in rates[1:]}
    # Time is summed from each of these instants on; two neighbouring sums differ by the time at one price.
    # The ends are among them, since a clock that was ahead may have left attempts after them.
    cuts = sorted(
        {month_start, day_start, day_end, month_end, *(at for at in price_changes if month_start < at < month_end)}
    )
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
        .where(attempts.c.ended_at > month_start, attempts.c.released_at.is_not(None))
        .where(attempts.c.started_at.is_not(None))
        .group_by(*group)
    )
    meter = Meter()
    for username, path, series, gpus, *totals in await connection.execute(statement):
        demand = Demand(username, path, series, gpus)
        gpu_us = [gpus * (total // _MICROSECOND) if total else 0 for total in totals]
        meter.add_gpu_time(day_start, demand, gpu_us[cuts.index(day_start)] - gpu_us[cuts.index(day_end)])
        for position, cut in enumerate(cuts[:-1]):
            price = price_at(config.rates.get(series, ()), cut) or 0
            meter.add_cost(month_start, demand, price * (gpu_us[position] - gpu_us[position + 1]))
    return meter
