"""Raised limits fall back by themselves."""

from policy.config.raises import all_lowered
from policy.model.config import Team, User
from services.config.announcements import announce_fall
from services.config.reconfigure import save_config
from services.core.cluster import Cluster


async def end_due_raises(cluster: Cluster, term: int | None) -> None:
    """The scheduler does this before it plans, so that no job starts under a raise that is over."""
    if cluster.config.next_fall is None or cluster.config.next_fall > cluster.now():
        return
    async with cluster.change(None, term=term) as change:
        holders: list[User | Team] = [*change.config.users.values(), *change.config.teams.values()]
        await save_config(change, cluster.site, all_lowered(change.config, change.now))
        for holder in holders:
            if ended := [each for each in holder.raises if each.until <= change.now]:
                announce_fall(change, holder, ended)
