"""Sums by day, which spare a large month's chart the reading of every job. They are used only while they are whole."""

from sqlalchemy import ColumnElement, Grouping, Numeric, delete, extract, func, insert, literal, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.calendar import day_of, month_named
from policy.model.config import Config
from policy.model.text import count
from policy.model.units import DAY, MINUTE, SECOND, Instant
from services.core.cluster import Cluster
from services.core.ledger import PAYER
from services.core.metering import time_between, with_price_changes
from store.tables import attempts, charge_totals, charges, closed_months, day_sums, jobs, summed_months
from store.tables.base import Timestamp

ZONES_APART_US = 2 * DAY
"""More than any two time zones differ, and so than a change of zone can move the edge of a month."""
JOBS_WORTH_SUMMING = 10_000
"""Fewer are read quickly enough one by one."""
_SETTLED_US = 5 * MINUTE
"""A job's end is reported a little after it."""
_JOBS_BILLED = func.sum(charge_totals.c.jobs).filter(~charge_totals.c.priced_late)


def midnights_in(config: Config, start: Instant, end: Instant) -> list[Instant]:
    """From `start` to the first that is not before `end`."""
    found = [start]
    while found[-1] < end:
        found.append(day_of(found[-1], config.settings.zone)[1])
    return found


async def summed_until(connection: AsyncConnection, month: str, config: Config) -> Instant | None:
    """The sums hold every job of this month's bill that ended before this instant. None if they cannot be used."""
    summed = (await connection.execute(select(summed_months).where(summed_months.c.month == month))).first()
    if summed is None or summed.timezone != config.settings.timezone:
        return None
    # Charges are only ever added, so the count shows whether one has come late.
    last = month_named(month, config.settings.zone)[1] + ZONES_APART_US
    later = _count(*_billed_in(month), jobs.c.ended_at.between(summed.until, last))
    total = select(_JOBS_BILLED).where(charge_totals.c.month == month).scalar_subquery()
    return summed.until if summed.jobs == await connection.scalar(select(total - later)) else None


async def renew_day_sums(cluster: Cluster) -> str:
    config, now = cluster.config, cluster.now()
    async with cluster.database.transaction() as connection:
        # A cancelled job has no charge until its processes are gone.
        unsettled = select(func.min(jobs.c.ended_at)).join(attempts).where(attempts.c.released_at.is_(None))
        for month in (months := await _to_renew(connection, config)):
            for table in summed_months, day_sums:
                await connection.execute(delete(table).where(table.c.month == month))
            await _sum_month(
                connection, config, month, min(now - _SETTLED_US, await connection.scalar(unsettled) or now)
            )
    return f"Summed {count(len(months), 'month')} by day."


async def _to_renew(connection: AsyncConnection, config: Config) -> list[str]:
    total, summed = charge_totals.c, summed_months.c
    large = select(total.month, _JOBS_BILLED).group_by(total.month).having(_JOBS_BILLED >= JOBS_WORTH_SUMMING)
    known = {row.month: row.jobs for row in await connection.execute(select(summed.month, summed.jobs))}
    closed = set(await connection.scalars(select(closed_months.c.month)))
    return [
        month
        for month, billed in (await connection.execute(large)).all()
        # A closed month keeps its time zone, so sums that have all its jobs stay as they are.
        if not (month in closed and known.get(month) == billed)
        if billed - known.get(month, 0) >= JOBS_WORTH_SUMMING or await summed_until(connection, month, config) is None
    ]


async def _sum_month(connection: AsyncConnection, config: Config, month: str, until: Instant) -> None:
    start, end = month_named(month, config.settings.zone)
    cuts = with_price_changes(config, [*midnights_in(config, start, end)[:-1], end + ZONES_APART_US])
    which = *_billed_in(month), jobs.c.ended_at < until
    pieces = time_between(cuts, until, *(jobs.c[name] for name in PAYER if name != "series")).where(*which).subquery()
    *payer, gpus, piece, ran = pieces.c
    gpu_us = func.sum(gpus * extract("epoch", ran).cast(Numeric) * SECOND)
    since = Grouping(literal(cuts, ARRAY(Timestamp)))[piece]
    sums = select(literal(month), *payer, since, gpu_us).group_by(*payer, piece)
    added = insert(day_sums).from_select(["month", *PAYER, "since", "gpu_us"], sums).cte()
    # In one statement, so that both are of the same charges.
    values = {
        "month": month,
        "timezone": config.settings.timezone,
        "until": until,
    }
    counts = {"jobs": _count(*which), "ended_inside": _count(*which, jobs.c.ended_at >= start, jobs.c.used_us > 0)}
    await connection.execute(insert(summed_months).values(values | counts).add_cte(added))


def _billed_in(month: str) -> tuple[ColumnElement[bool], ...]:
    return charges.c.job_id == jobs.c.id, charges.c.month == month, ~charges.c.priced_late


def _count(*which: ColumnElement[bool]) -> ColumnElement[int]:
    return select(func.count()).select_from(jobs, charges).where(*which).scalar_subquery()
