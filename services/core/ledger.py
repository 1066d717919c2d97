"""A finished job's charge: its GPU time, month and amount, frozen."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Numeric, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.billing.charges import charge_for
from policy.model.config import Config
from policy.model.units import HOUR, Instant
from services.core.errors import Conflict
from services.core.job_records import JobRecord
from store.tables import charges

_HISTORY_LOCK = 0x6C6564676572


class MonthSums(NamedTuple):
    month: str
    jobs: int
    gpu_us: int
    amount_micros: int


def charge_row(job: JobRecord, config: Config, ended_at: Instant) -> dict[str, Any]:
    payer = {name: getattr(job, name) for name in ("username", "project", "team", "team_path", "series")}
    charge = charge_for(config, job.series, job.gpus, job.spans(ended_at), ended_at)
    return {"job_id": job.id, **payer, **charge._asdict()}


def cost_at(gpu_us: ColumnElement[int], price_micros: int) -> ColumnElement[Any]:
    """`policy.billing.pricing.job_amount` in SQL, for time that is all at one price."""
    return func.div(gpu_us.cast(Numeric) * price_micros + HOUR // 2, HOUR)


async def price_history(connection: AsyncConnection, series: str, first_price_micros: int) -> None:
    """A later price never reaches a finished job, so the first alone prices them all."""
    # An import takes the cluster's lock after this one, so waiting here would be a deadlock.
    if not await connection.scalar(select(func.pg_try_advisory_xact_lock(_HISTORY_LOCK))):
        raise Conflict(f"An import is under way. Add the first price of {series} when it has finished.")
    amounts = {
        "amount_micros": cost_at(charges.c.gpu_us, first_price_micros),
        "carried_in_micros": cost_at(charges.c.carried_in_gpu_us, first_price_micros),
    }
    await connection.execute(update(charges).where(charges.c.series == series).values(amounts))


async def lock_history(connection: AsyncConnection) -> None:
    """Keeps other imports, and first prices, out until the transaction ends."""
    await connection.execute(select(func.pg_advisory_xact_lock(_HISTORY_LOCK)))
