"""The ledger's closed attempts, summed as daily limits, budgets, grants and fair share need them."""

from collections import Counter

from policy.billing.pricing import exact_cost
from policy.model.calendar import day_of, month_of
from policy.model.config import Config
from policy.model.jobs import Demand
from policy.model.units import Instant
from policy.scheduling.recent_use import RecentUse
from policy.scheduling.tally import Scope, TallyKey, tally_keys


def meters_alike(one: Config, other: Config) -> bool:
    """Whether a meter made under one of these is right under the other."""
    first, second = ((c.rates, c.grants, c.settings.timezone, c.settings.half_life_us) for c in (one, other))
    return first == second


class Meter:
    """Keeps only the latest day and month, and the grants that are not over: no gate looks further back."""

    def __init__(self) -> None:
        self.day_start: Instant = 0
        self.day_gpu_us: Counter[TallyKey] = Counter()
        self.month_start: Instant = 0
        self.month_exact_cost: Counter[Scope] = Counter()
        self.grant_exact_cost: Counter[str] = Counter()
        self.recent_use = RecentUse()

    def add(self, config: Config, demand: Demand, start: Instant, end: Instant) -> None:
        zone = config.settings.zone
        day_start, month_start = day_of(end, zone)[0], month_of(end, zone)[0]
        self.add_gpu_time(day_start, demand, demand.gpus * (end - max(start, day_start)))
        rates = config.rates.get(demand.series, ())
        self.add_cost(month_start, demand, exact_cost(rates, demand.gpus, max(start, month_start), end))
        for grant in config.grants_for(demand.path, demand.project):
            since, until = grant.span(zone)
            self.grant_exact_cost[grant.name] += exact_cost(rates, demand.gpus, max(start, since), min(end, until))
        if half_life_us := config.settings.half_life_us:
            self.recent_use.add(demand, start, end, half_life_us)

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
        twin.grant_exact_cost, twin.recent_use = self.grant_exact_cost.copy(), self.recent_use.copy()
        return twin
