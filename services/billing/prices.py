"""The price list, to which records are only ever added: prices, and withdrawals of those not yet in force."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import func, insert, select

from policy.billing.pricing import price_at
from policy.model.config import Config, Rate
from policy.model.text import first_few
from policy.model.units import Instant, format_money, to_datetime
from services.config.reconfigure import save_config
from services.core.access import Caller
from services.core.change import Change, Topic
from services.core.cluster import Cluster
from services.core.config_rows import RATES
from services.core.errors import Conflict, NotFound
from services.core.ledger import MonthSums, cost_at, read_books
from services.core.lookup import find
from store import tables
from store.rows import AnyRow


@dataclass(frozen=True, slots=True)
class ListedRate:
    series: str
    price_micros: int
    since: Instant | None
    """None for a series' first price, which covers all history."""
    until: Instant | None
    added_at: Instant
    added_by: str | None
    stated_since: Instant | None = None
    """The time that was given with a first price."""
    withdrawn_at: Instant | None = None
    withdrawn_by: str | None = None

    def is_in_force(self, now: Instant) -> bool:
        has_begun = self.withdrawn_at is None and (self.since is None or self.since <= now)
        return has_begun and (self.until is None or now < self.until)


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
    """With those that were withdrawn."""
    return _listed([row for row in await cluster.database.rows(RATES) if series in (None, row.series)])


def _listed(rows: Sequence[AnyRow]) -> list[ListedRate]:
    found = []
    following: dict[str, Instant] = {}
    for row in reversed(rows):
        rate = ListedRate(row.series, row.price_micros, row.effective_at, None, row.added_at, row.added_by)
        if row.number == 1:
            stated_since = row.effective_at if row.withdrawn_at is None else None
            found.append(replace(rate, since=None, until=following.get(row.series), stated_since=stated_since))
        elif row.withdrawn_at is None:
            found.append(replace(rate, until=following.get(row.series)))
            following[row.series] = row.effective_at
        else:
            found.append(replace(rate, withdrawn_at=row.withdrawn_at, withdrawn_by=row.withdrawn_by))
    return sorted(found, key=lambda rate: (rate.series, rate.since is not None, rate.since, rate.added_at))


async def withdraw_rate(caller: Caller, series: str, effective_at: Instant, *, dry_run: bool) -> ListedRate:
    """A first price covers all history whatever its date says, so of that only the date goes, which blocks others."""
    async with caller.cluster.change(caller.username) as change:
        caller.require_admin()
        find(change.config.series, series, "series")
        rows = (await change.connection.execute(RATES.where(tables.rates.c.series == series))).all()
        row = _withdrawable(rows, series, effective_at, change.now)
        rate = _listed(rows)[0] if row.number == 1 else _listed([row])[0]
        if dry_run:
            return rate
        withdrawal = {"withdrawn_at": change.now, "withdrawn_by": caller.username}
        await change.connection.execute(
            insert(tables.rate_withdrawals).values(series=series, number=row.number, **withdrawal)
        )
        price, since = format_money(row.price_micros), _iso(effective_at)
        what = "the date of the first price" if row.number == 1 else "the price"
        summary = f"Withdrew {what} of series {series}, {price} a GPU-hour from {since}"
        change.audit("rate.withdrawn", series, summary, before={"price": price, "effective_from": since})
        change.touch(Topic.CONFIG)
    if row.number == 1:
        return replace(rate, stated_since=None)
    return replace(rate, withdrawn_at=change.now, withdrawn_by=caller.username)


def _withdrawable(rows: Sequence[AnyRow], series: str, effective_at: Instant, now: Instant) -> AnyRow:
    named = [row for row in rows if row.effective_at == effective_at]
    if not named:
        coming = [_iso(row.effective_at) for row in rows if row.withdrawn_at is None and (row.effective_at or 0) > now]
        hint = f" Those to come are from {first_few(coming, 5)}." if coming else ""
        raise NotFound(f"The series {series} has no price from {_iso(effective_at)}.{hint}", field="effectiveFrom")
    if named[-1].withdrawn_at is not None:
        raise Conflict("That price has already been withdrawn.")
    if effective_at <= now:
        raise Conflict("That price has come into force. Add the right one, and credit the jobs that it billed.")
    return named[-1]


def _iso(instant: Instant) -> str:
    return to_datetime(instant).isoformat()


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
        months = [
            MonthSums(month, jobs, int(gpu_us), int(amount))
            for month, jobs, gpu_us, amount in await cluster.database.rows(by_month)
        ]
        books = await read_books(cluster.database, change.now, change.config.settings.zone)
        months = [m._replace(month=books.open_month, origin=m.month) if m.month in books.closed else m for m in months]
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
    since, stated_since = (rate.effective_at, None) if earlier else (None, rate.effective_at)
    return ListedRate(series, rate.price_micros, since, None, change.now, caller.username, stated_since)
