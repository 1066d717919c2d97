"""From the groups that a provider names to places in teams."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from policy.model.config import Config, Team, TeamRole


def groups_in(claims: Mapping[str, Any], claim: str) -> list[str] | None:
    """None when the token says that the list was too long to include."""
    if claim not in claims and (claim in claims.get("_claim_names", ()) or claims.get("hasgroups")):
        return None
    groups = claims.get(claim)
    return [group for group in (groups if isinstance(groups, list) else [groups]) if isinstance(group, str)]


def with_teams_of_groups(config: Config, username: str, groups: Collection[str], prefix: str) -> Config:
    """The person is in exactly the teams that their groups name. Places that they keep, keep their role."""
    # Team keys are ASCII, and lowering anything else could turn a look-alike (the Kelvin sign) into one.
    rests = (group[len(prefix) :] for group in groups if group.lower().startswith(prefix.lower()))
    keys = {rest.lower() for rest in rests if rest.isascii()}
    in_full = {group.lower() for group in groups}

    def synced(team: Team) -> Team:
        named = team.key in keys or any(group.lower() in in_full for group in team.sso_groups)
        if named and username not in team.members and not team.archived:
            return replace(team, members={**team.members, username: TeamRole.MEMBER})
        if not named and username in team.members:
            return replace(team, members={name: role for name, role in team.members.items() if name != username})
        return team

    return replace(config, teams={key: synced(team) for key, team in config.teams.items()})
