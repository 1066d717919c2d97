"""A team's GPU limits, read as guarantees."""

from collections.abc import Mapping
from typing import NamedTuple

from policy.model.config import Config, Team, TeamPath
from policy.scheduling.tally import TallyKey


class Guarantee(NamedTuple):
    """One team's limits on the GPUs of one series: its total, that series' own, or both."""

    team: str
    limits: tuple[tuple[TallyKey, int], ...]
    borrow_limit: int | None

    def admits(self, used: Mapping[TallyKey, int], gpus: int) -> bool:
        # There are one or two limits, and a pass asks this of every job class: a generator would triple the cost.
        (first, first_limit), (last, last_limit) = self.limits[0], self.limits[-1]
        return used[first] + gpus <= first_limit and used[last] + gpus <= last_limit

    def is_exceeded(self, used: Mapping[TallyKey, int]) -> bool:
        return not self.admits(used, 0)


def gpu_limit(team: Team, series: str | None) -> int | None:
    """The limit that a team states for one series or, with None, for all together."""
    limits = team.quota if team.quota is None or series is None else team.quota.series.get(series)
    return limits.max_concurrent_gpus if limits else None


def guarantees_on(config: Config, path: TeamPath, series: str) -> tuple[Guarantee, ...]:
    """Those of each team on the path that has a GPU limit, from the root down: the last is the nearest."""
    found = []
    for key in path:
        team = config.teams.get(key)
        if team is None or team.quota is None:
            continue
        stated = ((which, gpu_limit(team, which)) for which in (None, series))
        if limits := tuple(((key, which), limit) for which, limit in stated if limit is not None):
            found.append(Guarantee(key, limits, team.quota.borrow_limit))
    return tuple(found)
