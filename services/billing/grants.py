"""Who may see a grant, and what has been spent of it."""

from collections.abc import Sequence

from policy.billing.pricing import round_cost
from policy.model.config import Config
from policy.model.dated import Grant
from policy.scheduling import metered
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.lookup import find
from services.core.metering import grant_costs


def team_behind(config: Config, grant: Grant) -> str | None:
    return grant.team if grant.project is None else config.projects[grant.project].team


def may_see_grant(caller: Caller, grant: Grant) -> bool:
    config = caller.cluster.config
    if grant.team is not None:
        return caller.may_see_spending(grant.team)
    return caller.may_see_money(config.path(team_behind(config, grant)))


def list_grants(caller: Caller, team: str | None, *, include_past: bool) -> list[Grant]:
    """Of a team: its own and its projects'. The one that ends first is first."""
    config, now = caller.cluster.config, caller.cluster.now()
    if team is not None:
        find(config.teams, team, "team")
    found = (each for each in config.grants.values() if include_past or each.span(config.settings.zone)[1] > now)
    shown = (each for each in found if team in (None, team_behind(config, each)) and may_see_grant(caller, each))
    return sorted(shown, key=lambda each: (each.last_day, each.name))


async def spent_of(cluster: Cluster, grants: Sequence[Grant]) -> list[int]:
    """The mirror meters only those that are not over."""
    config, now = cluster.config, cluster.now()
    over = [each for each in grants if each.span(config.settings.zone)[1] <= now]
    spent = {each.name: metered.spent_of(cluster.snapshot, each, now) for each in grants if each not in over}
    if over:
        async with cluster.database.consistent_read() as connection:
            costs = await grant_costs(connection, config, over, now)
        spent |= {each.name: round_cost(costs[each.name]) for each in over}
    return [spent[each.name] for each in grants]
