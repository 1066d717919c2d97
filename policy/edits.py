"""Administrative changes, each from one configuration to the next. The result is for `check_config` to judge."""

from dataclasses import replace

from policy.config import Config, User


def admitted_user(config: Config, username: str) -> User:
    """The account of this name: as it is or, if it is new or known only from imported history, freshly opened."""
    user = config.users.get(username)
    if user is not None and not user.imported:
        return user
    user = user or User(username)
    return replace(user, enabled=True, imported=False, quota=user.quota or config.settings.default_quota)
