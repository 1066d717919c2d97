"""What one job comes to on a bill."""

from collections.abc import Sequence
from typing import NamedTuple

from policy.billing.pricing import job_amount
from policy.model.calendar import month_name, month_of
from policy.model.config import Config
from policy.model.units import Instant, Span


class Charge(NamedTuple):
    """Amounts are None while the series has no price. What is carried in ran before the month, and is included."""

    month: str
    gpu_us: int
    amount_micros: int | None
    carried_in_gpu_us: int
    carried_in_micros: int | None

    def moved_to(self, month: str) -> "Charge":
        """For one whose own month is closed. All of it ran before the month that takes it."""
        return self._replace(month=month, carried_in_gpu_us=self.gpu_us, carried_in_micros=self.amount_micros)


def charge_for(config: Config, series: str, gpus: int, spans: Sequence[Span], ended_at: Instant) -> Charge:
    """For an unfinished job, `ended_at` is now."""
    zone, rates = config.settings.zone, config.rates.get(series)
    month_start = month_of(ended_at, zone)[0]
    earlier = [(start, min(end, month_start)) for start, end in spans if start < month_start]
    return Charge(
        month_name(ended_at, zone),
        gpus * sum(end - start for start, end in spans),
        job_amount(rates, gpus, spans) if rates else None,
        gpus * sum(end - start for start, end in earlier),
        job_amount(rates, gpus, earlier) if rates else None,
    )
