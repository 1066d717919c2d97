"""Changes to quotas."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from policy.config.quotas import merge_quota
from policy.config.values import InputValue, Raw
from policy.model.config import Config, Quota, SeriesLimit
from services.config.edits.teams import update_team
from services.config.edits.users import update_user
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


def set_user_quota(config: Config, username: str, changes: QuotaChanges) -> Config:
    user = find(config.users, username, "user", "username")
    return update_user(config, username, quota=changed_quota(user.quota, changes))


def set_team_quota(config: Config, team: str, changes: QuotaChanges) -> Config:
    return update_team(config, team, quota=changed_quota(find(config.teams, team, "team").quota, changes))
