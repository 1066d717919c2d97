"""Prices."""

from policy.model.units import SECOND, Instant
from schema.base import Micros, Time, about, object_type, time_of
from services.billing import prices
from services.core.ledger import MonthSums


@object_type
class Rate:
    """A price. It can never be changed or removed, only followed by another, or withdrawn before it is in force."""

    series: str = about("The series' id.")
    price_per_hour: Micros = about("For one GPU and one hour.")
    effective_from: Time | None = about("Null for a series' first price, which covers all history.")
    effective_until: Time | None = about("When the next price takes over, if there is one.")
    in_force: bool = about("Whether it is the series' price now.")
    added_at: Time = about("When it was added.")
    added_by: str | None = about("Who added it.")
    stated_from: Time | None = about(
        "The time given with a first price. Later prices must follow it, unless withdrawn."
    )
    withdrawn_at: Time | None = about("When it was withdrawn, if it was. It then never comes into force.")
    withdrawn_by: str | None = about("Who withdrew it.")

    @classmethod
    def of(cls, rate: prices.ListedRate, now: Instant) -> "Rate":
        return cls(
            series=rate.series,
            price_per_hour=Micros(rate.price_micros),
            effective_from=time_of(rate.since),
            effective_until=time_of(rate.until),
            in_force=rate.is_in_force(now),
            added_at=Time(rate.added_at),
            added_by=rate.added_by,
            stated_from=time_of(rate.stated_since),
            withdrawn_at=time_of(rate.withdrawn_at),
            withdrawn_by=rate.withdrawn_by,
        )


@object_type
class BillChange:
    """What is added to one month's bill."""

    period: str = about("The month, such as 2026-09.")
    job_count: int = about("How many finished jobs it comes from.")
    gpu_seconds: float = about("Their GPU time.")
    amount: Micros = about("By how much the bill rises.")
    origin: str | None = about("The month to which the jobs belong, where that is closed.")

    @classmethod
    def of(cls, sums: MonthSums) -> "BillChange":
        seconds, amount = sums.gpu_us / SECOND, Micros(sums.amount_micros)
        return cls(period=sums.month, job_count=sums.jobs, gpu_seconds=seconds, amount=amount, origin=sums.origin)


@object_type
class RatePreview:
    """What adding a price would do."""

    rate: Rate = about("The price as it would be listed.")
    previous_price_per_hour: Micros | None = about("The price that it follows. Null if it is the series' first.")
    months: list[BillChange] = about("The bills that a first price changes. A later price changes none.")
    running_gpus: int = about("The series' GPUs that jobs are using now.")
