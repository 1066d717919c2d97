"""GPU-time that halves with age, which is what fair share compares."""

from math import exp2, log

from policy.model.jobs import Demand
from policy.model.units import SECOND, Instant
from policy.scheduling.tally import Scope, user_scope

NO_TEAM: Scope = ""
_NEVER_USED = 0, 0.0, 0


def scopes_of(demand: Demand) -> tuple[Scope, ...]:
    return *(demand.path or (NO_TEAM,)), user_scope(demand.user)


def mean_life_seconds(half_life_us: int) -> float:
    return half_life_us / SECOND / log(2)


class RecentUse:
    """Kept as the steps up and down in each scope's GPUs, so that reading it costs the same for any number of jobs."""

    def __init__(self) -> None:
        self._steps: dict[Scope, tuple[int, float, Instant]] = {}
        """The sum of the steps, that sum with each step decayed, and the instant to which they are decayed."""

    def add(self, demand: Demand, start: Instant, end: Instant | None, half_life_us: int, sign: int = 1) -> None:
        """With no `end`, the use goes on."""
        gpus = sign * demand.gpus
        self.add_steps(demand, gpus, gpus, start, half_life_us)
        if end is not None:
            self.add_steps(demand, -gpus, -gpus, end, half_life_us)

    def add_steps(self, demand: Demand, gpus: int, decayed: float, at: Instant, half_life_us: int) -> None:
        for scope in scopes_of(demand):
            total, earlier, since = self._steps.get(scope, _NEVER_USED)
            latest = max(at, since)
            both = earlier * exp2((since - latest) / half_life_us) + decayed * exp2((at - latest) / half_life_us)
            self._steps[scope] = total + gpus, both, latest

    def gpu_seconds(self, scope: Scope, now: Instant, half_life_us: int) -> float:
        total, decayed, since = self._steps.get(scope, _NEVER_USED)
        return (total - decayed * exp2(-max(0, now - since) / half_life_us)) * mean_life_seconds(half_life_us)

    def copy(self) -> "RecentUse":
        twin = RecentUse()
        twin._steps = self._steps.copy()
        return twin
