"""Changes to accounts."""

from dataclasses import replace
from typing import Any

from policy.model.config import Config, User
from services.core.lookup import find, require_new


def admitted_user(config: Config, username: str) -> User:
    """The account of this name: as it is or, if it is new or known only from imported history, freshly opened."""
    user = config.users.get(username)
    if user is not None and not user.imported:
        return user
    user = user or User(username)
    return replace(user, enabled=True, imported=False, quota=user.quota or config.settings.default_quota)


def create_user(config: Config, username: str, **fields: Any) -> Config:
    if not (username in config.users and config.users[username].imported):
        require_new(config.users, username, "user", "username")
    return _with_user(config, replace(admitted_user(config, username), **fields))


def update_user(config: Config, username: str, **fields: Any) -> Config:
    user = find(config.users, username, "user", "username")
    return _with_user(config, replace(admitted_user(config, username) if fields.get("enabled") else user, **fields))


def _with_user(config: Config, user: User) -> Config:
    return replace(config, users={**config.users, user.username: user})
