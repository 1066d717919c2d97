"""GPU-time that halves with age, which is what fair share compares."""

from math import exp2, log

from policy.model.jobs import Demand
from policy.model.units import SECOND, Instant
from policy.scheduling.tally import Scope, user_scope

NO_TEAM: Scope = ""
_NEVER_USED = 0, 0.0, 0
_LOG_2 = log(2)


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
        for scope in *(demand.path or (NO_TEAM,)), user_scope(demand.user):
            total, earlier, since = self._steps.get(scope, _NEVER_USED)
            if since < at:
                self._steps[scope] = total + gpus, earlier * exp2((since - at) / half_life_us) + decayed, at
            else:
                self._steps[scope] = total + gpus, earlier + decayed * exp2((at - since) / half_life_us), since

    def gpu_seconds(self, scope: Scope, now: Instant, half_life_us: int) -> float:
        total, decayed, since = self._steps.get(scope, _NEVER_USED)
        left = decayed * exp2((since - now) / half_life_us) if since < now else decayed
        return (total - left) * (half_life_us / SECOND / _LOG_2)

    def copy(self) -> "RecentUse":
        twin = RecentUse()
        twin._steps = self._steps.copy()
        return twin
