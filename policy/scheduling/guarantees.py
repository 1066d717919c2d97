"""With borrowing on, a team's GPU limits are guarantees: it may exceed them, but only on idle GPUs."""

from collections.abc import Mapping
from typing import NamedTuple

from policy.model.config import Config, Team, TeamPath
from policy.scheduling.tally import Tally, TallyKey


class Guarantee(NamedTuple):
    """A team's GPU limits that apply to one series: its limit on all GPUs, its limit on that series, or both."""

    team: str
    limits: tuple[tuple[TallyKey, int], ...]
    borrow_limit: int | None

    def admits(self, used: Mapping[TallyKey, int], gpus: int) -> bool:
        # Unrolled, as there are at most two limits: this runs for every job class, and `all()` is three times slower.
        (first, first_limit), (last, last_limit) = self.limits[0], self.limits[-1]
        return used[first] + gpus <= first_limit and used[last] + gpus <= last_limit

    def room(self, used: Mapping[TallyKey, int]) -> int:
        return min(limit - used[key] for key, limit in self.limits)

    def excess(self, tally: Tally) -> int:
        """Positive if the team is borrowing, once the jobs that are already stopping have gone."""
        key, limit = self.limits[0]
        over = tally.gpus[key] - tally.leaving.get(key, 0) - limit
        if len(self.limits) == 1:
            return over
        key, limit = self.limits[1]
        return max(over, tally.gpus[key] - tally.leaving.get(key, 0) - limit)


def gpu_limit(team: Team, series: str | None) -> int | None:
    """A team's GPU limit on one series or, if `series` is None, on all series together."""
    limits = team.quota if team.quota is None or series is None else team.quota.series.get(series)
    return limits.max_concurrent_gpus if limits else None


def guarantees_on(config: Config, path: TeamPath, series: str) -> tuple[Guarantee, ...]:
    """The guarantee of each team on the path that has a GPU limit, from the root down to the nearest."""
    found = []
    for key in path:
        team = config.teams.get(key)
        if team is None or team.quota is None:
            continue
        stated = ((which, gpu_limit(team, which)) for which in (None, series))
        if limits := tuple(((key, which), limit) for which, limit in stated if limit is not None):
            found.append(Guarantee(key, limits, team.quota.borrow_limit))
    return tuple(found)
