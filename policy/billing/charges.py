"""What one job comes to on a bill."""

from collections.abc import Sequence
from typing import NamedTuple

from policy.billing.pricing import exact_cost, round_cost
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
    zone, rates = config.settings.zone, config.rates.get(series, ())
    month_start, ran_us, cost, earlier_us, earlier_cost = month_of(ended_at, zone)[0], 0, 0, 0, 0
    for start, end in spans:
        ran_us += end - start
        cost += exact_cost(rates, gpus, start, end)
        if start < month_start:
            earlier_us += min(end, month_start) - start
            earlier_cost += exact_cost(rates, gpus, start, min(end, month_start))
    amount, carried_in = (round_cost(cost), round_cost(earlier_cost)) if rates else (None, None)
    return Charge(month_name(ended_at, zone), gpus * ran_us, amount, gpus * earlier_us, carried_in)
