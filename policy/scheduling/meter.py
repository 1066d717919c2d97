"""The ledger's closed attempts, summed as daily limits and budgets need them."""

from collections import Counter

from policy.billing.pricing import exact_cost
from policy.model.calendar import day_of, month_of
from policy.model.config import Config
from policy.model.jobs import Demand
from policy.model.units import Instant
from policy.scheduling.tally import Scope, TallyKey, tally_keys


class Meter:
    """Keeps only the latest day and month: no gate looks further back."""

    def __init__(self) -> None:
        self.day_start: Instant = 0
        self.day_gpu_us: Counter[TallyKey] = Counter()
        self.month_start: Instant = 0
        self.month_exact_cost: Counter[Scope] = Counter()

    def add(self, config: Config, demand: Demand, start: Instant, end: Instant) -> None:
        zone = config.settings.zone
        day_start, month_start = day_of(end, zone)[0], month_of(end, zone)[0]
        self.add_gpu_time(day_start, demand, demand.gpus * (end - max(start, day_start)))
        rates = config.rates.get(demand.series, ())
        self.add_cost(month_start, demand, exact_cost(rates, demand.gpus, max(start, month_start), end))

    def add_gpu_time(self, day_start: Instant, demand: Demand, gpu_us: int) -> None:
        if day_start > self.day_start:
            self.day_start, self.day_gpu_us = day_start, Counter()
        if day_start == self.day_start:
            for key in tally_keys(demand.user, demand.path, demand.series):
                self.day_gpu_us[key] += gpu_us

    def add_cost(self, month_start: Instant, demand: Demand, exact: int) -> None:
        if month_start > self.month_start:
            self.month_start, self.month_exact_cost = month_start, Counter()
        if month_start == self.month_start:
            for team in demand.path:
                self.month_exact_cost[team] += exact

    def copy(self) -> "Meter":
        twin = Meter()
        twin.day_start, twin.day_gpu_us = self.day_start, self.day_gpu_us.copy()
        twin.month_start, twin.month_exact_cost = self.month_start, self.month_exact_cost.copy()
        return twin
