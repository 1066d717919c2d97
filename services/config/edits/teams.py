"""Changes to teams, their members and their projects."""

from dataclasses import replace
from typing import Any

from policy.model.config import Config, Project, Team, TeamRole
from policy.model.text import quoted
from services.core.errors import Conflict, NotFound
from services.core.lookup import find, require_new, without


def create_team(config: Config, key: str, display_name: str | None, parent: str | None) -> Config:
    require_new(config.teams, key, "team", "key")
    _require_open(config, parent, "parent")
    return _with_team(config, Team(key, display_name or key, parent))


def update_team(config: Config, team: str, **fields: Any) -> Config:
    old = find(config.teams, team, "team")
    new = replace(old, **fields)
    if new.parent != old.parent:
        _require_open(config, new.parent, "parent")
    return _with_team(config, replace(new, display_name=new.display_name or new.key))


def delete_team(config: Config, team: str) -> Config:
    find(config.teams, team, "team")
    held = [f"the team {child.key}" for child in config.teams.values() if child.parent == team]
    held += [f"the project {quoted(project.name)}" for project in config.projects.values() if project.team == team]
    held += [f"the grant {quoted(grant.name)}" for grant in config.grants_for((team,), None)]
    if held:
        raise Conflict(f"The team {team} still holds {held[0]}. Move that, or archive the team instead.", field="team")
    return replace(config, teams=without(config.teams, team))


def add_member(config: Config, team: str, username: str, role: TeamRole) -> Config:
    if username in find(config.teams, team, "team").members:
        raise Conflict(f"{quoted(username)} is already in the team {team}.", field="username")
    return set_member(config, team, username, role)


def set_member(config: Config, team: str, username: str, role: TeamRole) -> Config:
    members = find(config.teams, team, "team").members
    if not find(config.users, username, "user", "username").enabled and username not in members:
        raise Conflict(f"The account {quoted(username)} is disabled. An admin must enable it first.", field="username")
    return update_team(config, team, members={**members, username: role})


def remove_member(config: Config, team: str, username: str) -> Config:
    found = _team_with_member(config, team, username)
    caps = without(found.member_gpus, username)
    return update_team(config, team, members=without(found.members, username), member_gpus=caps)


def cap_member(config: Config, team: str, username: str, gpus: int | None) -> Config:
    found = _team_with_member(config, team, username)
    caps = without(found.member_gpus, username) | ({} if gpus is None else {username: gpus})
    return update_team(config, team, member_gpus=caps)


def _team_with_member(config: Config, team: str, username: str) -> Team:
    found = find(config.teams, team, "team")
    if username not in found.members:
        raise NotFound(f"{quoted(username)} is not in the team {team}.", field="username")
    return found


def create_project(config: Config, name: str, team: str | None) -> Config:
    require_new(config.projects, name, "project", "name")
    _require_open(config, team, "team")
    return _with_project(config, Project(name, team))


def assign_project(config: Config, project: str, team: str | None) -> Config:
    found = find(config.projects, project, "project")
    _require_open(config, team, "team")
    return _with_project(config, replace(found, team=team))


def set_project_archived(config: Config, project: str, archived: bool) -> Config:
    return _with_project(config, replace(find(config.projects, project, "project"), archived=archived))


def delete_project(config: Config, project: str) -> Config:
    find(config.projects, project, "project")
    for grant in config.grants_for((), project):
        raise Conflict(f"The project has the grant {quoted(grant.name)}. Delete that first.", field="project")
    return replace(config, projects=without(config.projects, project))


def _require_open(config: Config, team: str | None, field: str) -> None:
    if team is not None and find(config.teams, team, "team", field).archived:
        raise Conflict(f"The team {team} is archived.", field=field)


def _with_team(config: Config, team: Team) -> Config:
    return replace(config, teams={**config.teams, team.key: team})


def _with_project(config: Config, project: Project) -> Config:
    return replace(config, projects={**config.projects, project.name: project})
