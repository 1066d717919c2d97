"""Counts of GPUs and jobs, for each user and each team's subtree."""

from collections import defaultdict
from functools import lru_cache

from policy.model.config import TeamPath
from policy.model.dated import Grant
from policy.model.jobs import Demand

Scope = str
"""A team's key, or a name behind an @ or #, which no key can hold."""

TallyKey = tuple[Scope, str | None]
"""With None for the series, all series together."""


def user_scope(username: str) -> Scope:
    return f"@{username}"


def project_scope(name: str) -> Scope:
    return f"#{name}"


def grant_scope(grant: Grant) -> Scope:
    return grant.team or project_scope(grant.project or "")


def member_scope(username: str, path: TeamPath) -> Scope:
    """One person's jobs in one team's own projects."""
    return f"{path[-1]}@{username}" if path else "@"


@lru_cache(maxsize=65_536)
def scopes_of(demand: Demand) -> tuple[Scope, ...]:
    return user_scope(demand.user), member_scope(demand.user, demand.path), project_scope(demand.project), *demand.path


@lru_cache(maxsize=65_536)
def tally_keys(user: str, path: TeamPath, series: str) -> tuple[TallyKey, ...]:
    return tuple((scope, which) for scope in (user_scope(user), *path) for which in (None, series))


class Tally:
    def __init__(self) -> None:
        self.gpus: defaultdict[TallyKey, int] = defaultdict(int)
        self.jobs: defaultdict[Scope, int] = defaultdict(int)
        self.leaving: defaultdict[TallyKey, int] = defaultdict(int)
        """Those of `gpus` whose jobs have been told to stop. They count against limits, but are not borrowed."""

    def add(self, demand: Demand, sign: int = 1) -> None:
        for key in tally_keys(demand.user, demand.path, demand.series):
            self.gpus[key] += sign * demand.gpus
            if key[1] is None:
                self.jobs[key[0]] += sign
        self.gpus[member_scope(demand.user, demand.path), None] += sign * demand.gpus

    def add_leaving(self, demand: Demand, sign: int = 1) -> None:
        for key in tally_keys(demand.user, demand.path, demand.series):
            self.leaving[key] += sign * demand.gpus

    def copy(self) -> "Tally":
        twin = Tally()
        twin.gpus, twin.jobs, twin.leaving = self.gpus.copy(), self.jobs.copy(), self.leaving.copy()
        return twin
