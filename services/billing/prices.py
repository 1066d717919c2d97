"""The price list, to which prices are only ever added."""

from dataclasses import dataclass, replace

from sqlalchemy import func, select

from policy.billing.pricing import price_at
from policy.model.config import Config, Rate
from policy.model.units import Instant
from services.config.reconfigure import save_config
from services.core.access import Caller
from services.core.change import Change
from services.core.cluster import Cluster
from services.core.ledger import MonthSums, cost_at
from services.core.lookup import find
from store import tables


@dataclass(frozen=True, slots=True)
class ListedRate:
    series: str
    price_micros: int
    since: Instant | None
    """None for a series' first price, which covers all history."""
    until: Instant | None
    added_at: Instant
    added_by: str | None

    def is_in_force(self, now: Instant) -> bool:
        return (self.since is None or self.since <= now) and (self.until is None or now < self.until)


@dataclass(frozen=True, slots=True)
class RatePreview:
    rate: ListedRate
    previous_micros: int | None
    months: list[MonthSums]
    """What a first price adds to each month's bill for the jobs that have finished. A later price changes none."""
    running_gpus: int


def price_per_hour(config: Config, series: str, gpus: int, now: Instant) -> int | None:
    price = price_at(config.rates.get(series, ()), now)
    return None if price is None else price * gpus


async def list_rates(cluster: Cluster, series: str | None) -> list[ListedRate]:
    row, found = tables.rates.c, []
    following = func.lead(row.effective_at, type_=row.effective_at.type)
    until = following.over(partition_by=row.series, order_by=row.number).label("until")
    for each in await cluster.database.rows(select(tables.rates, until).order_by(row.series, row.number)):
        if series in (None, each.series):
            since = None if each.number == 1 else each.effective_at
            found.append(ListedRate(each.series, each.price_micros, since, each.until, each.added_at, each.added_by))
    return found


async def add_rate(caller: Caller, series: str, price_micros: int, effective_at: Instant | None) -> ListedRate:
    async with caller.cluster.change(caller.username) as change:
        return await _add(caller, change, series, Rate(price_micros, effective_at), dry_run=False)


async def preview_rate(caller: Caller, series: str, price_micros: int, effective_at: Instant | None) -> RatePreview:
    """Fails exactly where adding the price would."""
    cluster = caller.cluster
    async with cluster.change(caller.username) as change:
        rate = await _add(caller, change, series, Rate(price_micros, effective_at), dry_run=True)
        previous = price_at(change.config.rates.get(series, ()), rate.since or change.now)
    months = []
    if previous is None:
        row = tables.charges.c
        sums = func.count(), func.sum(row.gpu_us), func.sum(cost_at(row.gpu_us, price_micros))
        by_month = select(row.month, *sums).where(row.series == series).group_by(row.month).order_by(row.month)
        months = [MonthSums(month, *map(int, numbers)) for month, *numbers in await cluster.database.rows(by_month)]
    placed = cluster.snapshot.placed.get(series, {}).values()
    running = sum(job.demand.gpus for job in placed if job.run and job.run.ended_at is None)
    return RatePreview(rate, previous, months, running)


async def _add(caller: Caller, change: Change, series: str, rate: Rate, *, dry_run: bool) -> ListedRate:
    caller.require_admin()
    config = change.config
    find(config.series, series, "series")
    earlier = config.rates.get(series, ())
    if earlier and rate.effective_at is None:
        rate = replace(rate, effective_at=change.now)
    new = replace(config, rates={**config.rates, series: (*earlier, rate)})
    await save_config(change, caller.cluster.site, new, dry_run=dry_run)
    since = rate.effective_at if earlier else None
    return ListedRate(series, rate.price_micros, since, None, change.now, caller.username)
