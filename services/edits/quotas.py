"""Changes to quotas."""

from collections.abc import Mapping
from dataclasses import replace

from policy.config import Config, Quota
from services.edits.lookup import find
from services.edits.teams import update_team
from services.edits.users import update_user
from services.quota_text import merge_quota
from services.written import Raw, Written

QuotaChanges = Mapping[str, object] | None
"""Limits by their names in the cluster file. `series` replaces the whole map, and None removes the quota."""


def changed_quota(quota: Quota | None, changes: QuotaChanges) -> Quota | None:
    if quota and changes and "series" in changes:
        quota = replace(quota, series={})
    return merge_quota(quota, Written(Raw.of(changes)))


def set_user_quota(config: Config, username: str, changes: QuotaChanges) -> Config:
    user = find(config.users, username, "user", "username")
    return update_user(config, username, quota=changed_quota(user.quota, changes))


def set_team_quota(config: Config, team: str, changes: QuotaChanges) -> Config:
    return update_team(config, team, quota=changed_quota(find(config.teams, team, "team").quota, changes))
