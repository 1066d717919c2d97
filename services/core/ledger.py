"""A finished job's charge: its GPU time, month and amount, frozen. One for a closed month goes on the open one."""

from collections.abc import Iterable
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Numeric, exists, func, insert, literal, select, text, true, update
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.billing.charges import Charge, charge_for
from policy.billing.periods import first_open
from policy.model.calendar import month_name
from policy.model.config import Config
from policy.model.units import HOUR, Instant
from services.core.errors import Conflict
from services.core.job_records import JobRecord
from store.database import Database, rows_from
from store.tables import adjustments, charges, closed_months

PAYER = "username", "project", "team", "team_path", "series"
"""The columns that jobs, charges and adjustments share."""

_HISTORY_LOCK = 0x6C6564676572
_CLOSED = select(closed_months.c.month)
_ADD_CHARGES = insert(charges)


class MonthSums(NamedTuple):
    month: str
    jobs: int
    gpu_us: int
    amount_micros: int
    origin: str | None = None
    """The closed month to which the jobs belong."""


class Books(NamedTuple):
    closed: frozenset[str]
    open_month: str
    """The one that takes adjustments, unfinished jobs and whatever comes late."""

    def book(self, charge: Charge) -> tuple[Charge, str | None]:
        """The charge as it is to be billed, and its origin if it is late."""
        return (charge.moved_to(self.open_month), charge.month) if charge.month in self.closed else (charge, None)


async def read_books(source: Database | AsyncConnection, now: Instant, zone: ZoneInfo) -> Books:
    """A close takes both the cluster's lock and the history's, so the answer holds for as long as either is held."""
    closed = frozenset(month for (month,) in await rows_from(source, _CLOSED))
    return Books(closed, first_open(month_name(now, zone), closed))


async def add_charges(
    connection: AsyncConnection, ended: Iterable[tuple[JobRecord, Instant]], config: Config, now: Instant
) -> None:
    books, rows = await read_books(connection, now, config.settings.zone), []
    for job, ended_at in ended:
        charge, origin = books.book(charge_for(config, job.series, job.gpus, job.spans(ended_at), ended_at))
        payer = {name: getattr(job, name) for name in PAYER}
        rows.append({"job_id": job.id, "origin": origin, **payer, **charge._asdict()})
    await connection.execute(_ADD_CHARGES, rows)


def rounded(exact_cost: ColumnElement[Any]) -> ColumnElement[Any]:
    """`policy.billing.pricing.round_cost` in SQL."""
    return func.div(exact_cost + HOUR // 2, HOUR)


def cost_at(gpu_us: ColumnElement[int], price_micros: int) -> ColumnElement[Any]:
    """`policy.billing.pricing.job_amount` in SQL, for time that is all at one price."""
    return rounded(gpu_us.cast(Numeric) * price_micros)


async def apply_first_price(
    connection: AsyncConnection, series: str, first_price_micros: int, now: Instant, zone: ZoneInfo
) -> None:
    """A later price never reaches a finished job, so the first alone prices them all."""
    # An import takes the cluster's lock after this one, so waiting here would be a deadlock.
    if not await connection.scalar(select(func.pg_try_advisory_xact_lock(_HISTORY_LOCK))):
        raise Conflict(
            f"An import, a credit or a close is under way. Add the first price of {series} when it has finished."
        )
    books, row = await read_books(connection, now, zone), charges.c
    amount, is_closed = cost_at(row.gpu_us, first_price_micros), row.month.in_(books.closed)
    amounts = {"amount_micros": amount, "carried_in_micros": cost_at(row.carried_in_gpu_us, first_price_micros)}
    await connection.execute(update(charges).where(row.series == series, ~is_closed).values(amounts))
    late: dict[str, Any] = {name: row[name] for name in ("job_id", "imported", *PAYER)}
    late |= {"month": literal(books.open_month), "origin": row.month, "priced_late": true(), "gpu_us": literal(0)}
    late |= {"amount_micros": amount, "carried_in_micros": amount}
    unpriced = select(*late.values()).where(row.series == series, is_closed, amount > 0)
    await connection.execute(insert(charges).from_select(list(late), unpriced))


async def check_adjustments_kept(connection: AsyncConnection, old: Config, new: Config) -> None:
    """An adjustment needs no job and no price, which otherwise keep its team and its currency."""
    if new.settings.currency != old.settings.currency and await connection.scalar(select(exists(adjustments.select()))):
        message = f"currency: adjustments exist in {old.settings.currency}, so it can no longer be changed."
        raise Conflict(message, field="currency")
    for key in sorted(old.teams.keys() - new.teams.keys()):
        if await connection.scalar(select(exists().where(adjustments.c.team_path.contains([key])))):
            raise Conflict(f"The team {key} has adjustments, so it cannot be deleted. Archive it instead.")


async def lock_history(connection: AsyncConnection) -> None:
    """Keeps imports, credits, closes and first prices out until the transaction ends. Take it before the cluster's."""
    await connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '30min'"))
    await connection.execute(select(func.pg_advisory_xact_lock(_HISTORY_LOCK)))
