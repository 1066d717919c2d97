"""Where the configuration promises GPUs that reclaim could not deliver."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from policy.model.config import Config, Team
from policy.model.observed import Observed
from policy.scheduling.guarantees import gpu_limit, guarantees_on


class RiskCode(StrEnum):
    OVER_CAPACITY = "OVER_CAPACITY"
    OVER_PARENT = "OVER_PARENT"
    TEAM_WITHOUT_LIMIT = "TEAM_WITHOUT_LIMIT"
    TEAM_WITHOUT_OWN_LIMIT = "TEAM_WITHOUT_OWN_LIMIT"
    PROJECT_WITHOUT_TEAM = "PROJECT_WITHOUT_TEAM"
    TURN_WITHOUT_LENDING = "TURN_WITHOUT_LENDING"


class Risk(NamedTuple):
    code: RiskCode
    team: str | None = None
    project: str | None = None
    series: str | None = None
    """None for all series together."""
    guaranteed: int | None = None
    available: int | None = None

    @property
    def message(self) -> str:
        gpus = f"{self.series} GPUs" if self.series else "GPUs"
        promised = f"add up to {self.guaranteed} {gpus}"
        return {
            RiskCode.OVER_CAPACITY: f"Guarantees {promised}, but the cluster has {self.available}. Lower some.",
            RiskCode.OVER_PARENT: f"Guarantees under team {self.team} {promised}, but its own is {self.available}. "
            "Lower theirs or raise its own.",
            RiskCode.TEAM_WITHOUT_LIMIT: f"Team {self.team} has no limit on {gpus}, so what it uses cannot be "
            "reclaimed. Give it one; 0 makes all of its work reclaimable.",
            RiskCode.TEAM_WITHOUT_OWN_LIMIT: f"Jobs of team {self.team} share a limit on {gpus} with teams that have "
            "guarantees inside it and cannot reclaim from them. Put its projects in a team with a limit of its own.",
            RiskCode.PROJECT_WITHOUT_TEAM: f"Project {self.project} has no team, so its jobs cannot be reclaimed. "
            "Move it to a team or archive it.",
            RiskCode.TURN_WITHOUT_LENDING: "A turn is set, but no job takes one, as no GPUs are lent. "
            "Turn on both enforce and preemption, or set turn to off.",
        }[self.code]


def guarantee_risks(config: Config, observed: Observed) -> list[Risk]:
    settings = config.settings
    found = [Risk(RiskCode.TURN_WITHOUT_LENDING)] if settings.turn_us and not settings.takes_turns else []
    if not settings.preemption:
        return found  # Limits are then only caps, which may well add up to more than there is.
    promises = Promises(config)
    return [*promises.excesses(observed), *promises.unreclaimable(), *found]


class Promises:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._teams = [team for _, team in sorted(config.teams.items()) if not team.archived]
        self._below: dict[tuple[str | None, str | None], int] = {}
        self.children: defaultdict[str | None, list[Team]] = defaultdict(list)
        for team in config.teams.values():
            self.children[team.parent].append(team)

    def excesses(self, observed: Observed) -> Iterator[Risk]:
        capacity: dict[str | None, int] = {
            id: sum(observed.available(id, node) for node in its.nodes) for id, its in self.config.series.items()
        }
        yield from self._excesses(RiskCode.OVER_CAPACITY, None, {None: sum(capacity.values()), **capacity})
        for team in self._teams:
            limits = {series: gpu_limit(team, series) for series in (None, *self.config.series)}
            yield from self._excesses(RiskCode.OVER_PARENT, team.key, limits)

    def _excesses(self, code: RiskCode, team: str | None, limits: Mapping[str | None, int | None]) -> Iterator[Risk]:
        for series, available in limits.items():
            if available is not None and (guaranteed := self.below(team, series)) > available:
                yield Risk(code, team, None, series, guaranteed, available)
                if len(self.config.series) == 1:
                    return

    def below(self, parent: str | None, series: str | None) -> int:
        if (parent, series) not in self._below:
            self._below[parent, series] = sum(self.promised(team, series) for team in self.children[parent])
        return self._below[parent, series]

    def promised(self, team: Team, series: str | None) -> int:
        """The GPUs that a team's subtree can claim at once. A total alone is no claim on any one series."""
        if team.archived:
            return self.below(team.key, series)
        total = gpu_limit(team, None)
        in_series = [gpu_limit(team, id) for id in self.config.series if series in (None, id)]
        stated = sum(limit or 0 for limit in in_series)
        if in_series and None not in in_series:
            return stated if total is None else min(stated, total)
        if series is None:
            return max(stated, self.below(team.key, None)) if total is None else total
        below = self.below(team.key, series)
        return below if total is None else min(below, total)

    def unreclaimable(self) -> Iterator[Risk]:
        config = self.config
        paths = {team.key: config.path(team.key) for team in self._teams}
        # For each series, the teams inside which a guarantee lies; None stands for the cluster.
        hosts: defaultdict[str, set[str | None]] = defaultdict(set)
        for key, path in paths.items():
            for id in config.series:
                found = guarantees_on(config, path, id)
                if found and found[-1].team == key and all(limit for _, limit in found[-1].limits):
                    hosts[id] |= {None, *path[:-1]}
        projects = [project for _, project in sorted(config.projects.items()) if not project.archived]
        for key in sorted({project.team for project in projects if project.team in paths and project.team}):
            nearest = {
                id: next((g.team for g in reversed(guarantees_on(config, paths[key], id))), None) for id in hosts
            }
            exposed = [id for id in hosts if nearest[id] in hosts[id]]
            yield from self._by_series(RiskCode.TEAM_WITHOUT_LIMIT, key, (id for id in exposed if not nearest[id]))
            yield from self._by_series(RiskCode.TEAM_WITHOUT_OWN_LIMIT, key, (id for id in exposed if nearest[id]))
        if hosts:
            yield from (Risk(RiskCode.PROJECT_WITHOUT_TEAM, project=p.name) for p in projects if p.team is None)

    def _by_series(self, code: RiskCode, team: str, series: Iterable[str]) -> list[Risk]:
        risks = [Risk(code, team, series=id) for id in series]
        return [Risk(code, team)] if len(risks) == len(self.config.series) > 0 else risks
