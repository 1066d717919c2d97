"""People."""

import strawberry

from policy import config
from schema.base import object_type, publish_enum, resolver

publish_enum(config.Role, "What an account may do. An operator, shown as Member, submits and watches jobs.")


@object_type
class User:
    """An account."""

    record: strawberry.Private[config.User]

    @resolver
    def username(self) -> str:
        """Its permanent name."""
        return self.record.username

    @resolver
    def role(self) -> config.Role:
        """What it may do."""
        return self.record.role

    @classmethod
    def named(cls, known: config.Config, username: str) -> "User":
        return cls(record=known.users.get(username) or config.User(username, enabled=False))
