"""Teams."""

import strawberry

from policy import config
from schema.base import object_type, resolver


@object_type
class Team:
    """A group that holds a quota and pays for its projects' jobs."""

    record: strawberry.Private[config.Team]

    @resolver
    def key(self) -> str:
        """Its permanent key."""
        return self.record.key

    @resolver
    def display_name(self) -> str:
        """The name that people see."""
        return self.record.display_name

    @classmethod
    def keyed(cls, known: config.Config, key: str | None) -> "Team | None":
        return cls(record=known.teams[key]) if key is not None and key in known.teams else None
