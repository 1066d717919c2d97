"""Changes to quotas and budgets, for good or until a time."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import cast

from policy.config.quotas import merge_quota
from policy.config.raises import Holder, changed_until, lowered
from policy.config.values import InputValue, Raw
from policy.model.config import Config, Quota, SeriesLimit
from policy.model.units import Instant
from services.core.errors import Conflict
from services.core.lookup import find

QuotaChanges = Mapping[str, object] | None
"""Limits by their names in the cluster file. `series` replaces the whole map, and None removes the quota."""


def changed_quota(quota: Quota | None, changes: QuotaChanges) -> Quota | None:
    if quota and changes and "series" in changes:
        quota = replace(quota, series={})
    return merge_quota(quota, InputValue(Raw.of(changes)))


def only_what_differs(quota: Quota | None, changes: Mapping[str, object]) -> dict[str, object]:
    """For `merge_quota`, later: a series' limit that is merely repeated must not undo what is set meanwhile."""
    if "series" not in changes:
        return dict(changes)
    had, wanted = ((each or Quota()).series for each in (quota, changed_quota(quota, changes)))
    series = {}
    for id in {**had, **wanted}:
        before, after = (asdict(limits.get(id, SeriesLimit())) for limits in (had, wanted))
        if differing := {name: value for name, value in after.items() if value != before[name]}:
            series[id] = differing
    return {**changes, "series": series}


def to_merge(quota: Quota | None, changes: QuotaChanges, until: Instant | None) -> QuotaChanges:
    """A raise changes only the limits of a series that it states."""
    if not changes or until is None:
        return changes and only_what_differs(quota, changes)
    series = cast(Mapping[str, Mapping[str, object]], changes.get("series", {}))
    stated = {id: {name: value for name, value in own.items() if value is not None} for id, own in series.items()}
    return {**changes, "series": stated}


def set_user_quota(config: Config, username: str, changes: QuotaChanges, until: Instant | None = None) -> Config:
    quota = find(config.users, username, "user", "username").quota
    return merge_user_quota(config, username, to_merge(quota, changes, until), until)


def set_team_quota(config: Config, team: str, changes: QuotaChanges, until: Instant | None = None) -> Config:
    return merge_team_quota(config, team, to_merge(find(config.teams, team, "team").quota, changes, until), until)


def merge_user_quota(config: Config, username: str, changes: QuotaChanges, until: Instant | None) -> Config:
    user = _merged(find(config.users, username, "user", "username"), changes, until)
    return replace(config, users={**config.users, username: user})


def merge_team_quota(config: Config, team: str, changes: QuotaChanges, until: Instant | None) -> Config:
    return replace(config, teams={**config.teams, team: _merged(find(config.teams, team, "team"), changes, until)})


def set_team_budget(config: Config, team: str, budget_micros: int | None, until: Instant | None = None) -> Config:
    old = find(config.teams, team, "team")
    new = changed_until(old, lambda usual: replace(usual, monthly_budget_micros=budget_micros), until)
    return replace(config, teams={**config.teams, team: new})


def end_user_raises(config: Config, username: str) -> Config:
    user = _ended(find(config.users, username, "user", "username"))
    return replace(config, users={**config.users, username: user})


def end_team_raises(config: Config, team: str) -> Config:
    return replace(config, teams={**config.teams, team: _ended(find(config.teams, team, "team"))})


def _merged(holder: Holder, changes: QuotaChanges, until: Instant | None) -> Holder:
    given = InputValue(Raw.of(changes))
    return changed_until(holder, lambda usual: replace(usual, quota=merge_quota(usual.quota, given)), until)


def _ended(holder: Holder) -> Holder:
    if not holder.raises:
        raise Conflict("None of those limits is raised.")
    return lowered(holder)
