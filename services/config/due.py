"""Raised limits fall back, and drains begin and end, by themselves."""

from policy.config.as_of import as_of
from policy.model.config import Team, User
from services.config.announcements import announce_raise_ended
from services.config.reconfigure import save_config
from services.core.cluster import Cluster


async def make_due_changes(cluster: Cluster, term: int | None) -> None:
    """The scheduler does this before it plans, so that no job starts under a raise that is over."""
    if as_of(cluster.config, cluster.now()) is cluster.config:
        return
    async with cluster.change(None, term=term) as change:
        holders: list[User | Team] = [*change.config.users.values(), *change.config.teams.values()]
        await save_config(change, cluster.site, as_of(change.config, change.now))
        for holder in holders:
            if ended := [each for each in holder.raises if each.until <= change.now]:
                announce_raise_ended(change, holder, ended)
