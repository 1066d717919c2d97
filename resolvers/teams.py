"""Teams, their members and their projects."""

from typing import Annotated

from strawberry import UNSET

from policy.model.config import TeamRole
from schema.base import After, First, Micros, PageInfo, arg, object_type, resolver
from schema.context import Info
from schema.inputs import given, stated
from schema.quotas import QuotaInput, Until, quota_changes
from schema.teams import IncludeArchived, Project, ProjectConnection, Team, TeamInput
from services.config import administration, directory
from services.config.administration import as_admin, as_owner
from services.config.edits import quotas, teams
from services.core.lookup import find

TeamKey = Annotated[str, arg("The team's key.")]
Username = Annotated[str, arg("Whose place it is.")]
Role = Annotated[TeamRole, arg("What they may do in the team.")]
ProjectName = Annotated[str, arg("The project's name.")]
Payer = Annotated[str | None, arg("The key of the team that pays. With none, the project is open to all.")]


def _team(info: Info, key: str) -> Team:
    return Team(record=find(info.context.config.teams, key, "team"))


def _project(info: Info, name: str) -> Project:
    return Project(record=find(info.context.config.projects, name, "project"))


@object_type
class TeamQueries:
    @resolver
    def team(self, info: Info, key: TeamKey) -> Team | None:
        """One team, archived or not."""
        return Team.keyed(info.context.config, key)

    @resolver
    def teams(self, info: Info, include_archived: IncludeArchived = False) -> list[Team]:
        """The whole tree: each team, followed by those below it."""
        config = info.context.config
        ordered = (config.teams[key] for key in sorted(config.teams, key=config.path))
        return [Team(record=team) for team in ordered if include_archived or not team.archived]

    @resolver
    def project(self, info: Info, name: ProjectName) -> Project | None:
        """One project, archived or not."""
        found = info.context.config.projects.get(name)
        return Project(record=found) if found else None

    @resolver
    def projects(
        self,
        info: Info,
        search: Annotated[str | None, arg("Part of the name, in any letter case.")] = None,
        team: Annotated[str | None, arg("Only this team's own.")] = None,
        can_submit: Annotated[bool | None, arg("Only those that do, or do not, take the caller's jobs.")] = None,
        include_archived: IncludeArchived = False,
        first: First = 50,
        after: After = None,
    ) -> ProjectConnection:
        """Projects by name."""
        page, total = directory.list_projects(
            info.context.caller,
            search=search,
            team=team,
            can_submit=can_submit,
            include_archived=include_archived,
            first=first,
            after=after,
        )
        nodes = [Project(record=project) for project in page.items]
        return ProjectConnection(nodes=nodes, total_count=total, page_info=PageInfo.of(page))


@object_type
class TeamMutations:
    @resolver
    async def create_team(
        self,
        info: Info,
        key: Annotated[str, arg("Permanent: 1 to 64 of a-z, 0-9, _ and -.")],
        display_name: Annotated[str | None, arg("The name that people see. By default the key.")] = None,
        parent: Annotated[str | None, arg("The key of the team above it.")] = None,
    ) -> Team:
        """Make a team, which is unlimited until it has a quota. For admins."""
        await as_admin(info.context.caller, lambda config: teams.create_team(config, key, display_name, parent))
        return _team(info, key)

    @resolver
    async def update_team(self, info: Info, team: TeamKey, input: Annotated[TeamInput, arg("What to change.")]) -> Team:
        """Rename, move or archive a team, or set its cost centre or groups. For admins."""
        changes = given(input, clearable=("display_name", "parent", "cost_centre", "sso_groups"))
        if "sso_groups" in changes:
            changes["sso_groups"] = tuple(dict.fromkeys(input.sso_groups or ()))
        await as_admin(info.context.caller, lambda config: teams.update_team(config, team, **changes))
        return _team(info, team)

    @resolver
    async def delete_team(self, info: Info, team: TeamKey) -> bool:
        """Delete a team that has no projects or teams in it and has never had a job. For admins."""
        await as_admin(info.context.caller, lambda config: teams.delete_team(config, team))
        return True

    @resolver
    async def set_team_quota(
        self,
        info: Info,
        team: TeamKey,
        quota: Annotated[QuotaInput | None, arg("What to change. Null removes the quota, and so every limit.")] = UNSET,
        until: Until = None,
    ) -> Team:
        """Change a team's quota. For admins."""
        await as_admin(
            info.context.caller,
            lambda config: quotas.set_team_quota(config, team, quota_changes(stated(quota, "quota")), until),
        )
        return _team(info, team)

    @resolver
    async def set_team_budget(
        self,
        info: Info,
        team: TeamKey,
        budget: Annotated[Micros | None, arg("For each month. Null removes it.")] = None,
        until: Until = None,
    ) -> Team:
        """Set what a team and those below it may spend in a month. For admins."""
        await as_admin(info.context.caller, lambda config: quotas.set_team_budget(config, team, budget, until))
        return _team(info, team)

    @resolver
    async def end_team_raises(self, info: Info, team: TeamKey) -> Team:
        """Take a team's raised limits and budget back to the usual ones now. For admins."""
        await as_admin(info.context.caller, lambda config: quotas.end_team_raises(config, team))
        return _team(info, team)

    @resolver
    async def add_member(self, info: Info, team: TeamKey, username: Username, role: Role = TeamRole.MEMBER) -> Team:
        """Add someone who is not in the team yet. For its owners and admins."""
        await as_owner(info.context.caller, team, lambda config: teams.add_member(config, team, username, role))
        return _team(info, team)

    @resolver
    async def set_member(self, info: Info, team: TeamKey, username: Username, role: Role = TeamRole.MEMBER) -> Team:
        """Add someone to a team, or change their role in it. For its owners and admins."""
        await as_owner(info.context.caller, team, lambda config: teams.set_member(config, team, username, role))
        return _team(info, team)

    @resolver
    async def cap_member(
        self,
        info: Info,
        team: TeamKey,
        username: Username,
        gpus: Annotated[int | None, arg("At once, in the team's own projects. Null removes the cap.")] = UNSET,
    ) -> Team:
        """Cap a member's GPUs within a team. Jobs that run go on. For its owners and admins."""
        caller = info.context.caller
        await as_owner(caller, team, lambda config: teams.cap_member(config, team, username, stated(gpus, "gpus")))
        return _team(info, team)

    @resolver
    async def remove_member(self, info: Info, team: TeamKey, username: Username) -> Team:
        """Take someone out of a team. Their jobs stay. For its owners and admins."""
        await as_owner(info.context.caller, team, lambda config: teams.remove_member(config, team, username))
        return _team(info, team)

    @resolver
    async def create_project(self, info: Info, name: ProjectName, team: Payer = None) -> Project:
        """Make a project. For the team's owners and admins; with no team, for admins."""
        await as_owner(info.context.caller, team, lambda config: teams.create_project(config, name, team))
        return _project(info, name)

    @resolver
    async def assign_project(self, info: Info, project: ProjectName, team: Payer = None) -> Project:
        """Move a project. Jobs already submitted stay with the team that they had. For admins."""
        await as_admin(info.context.caller, lambda config: teams.assign_project(config, project, team))
        return _project(info, project)

    @resolver
    async def set_project_archived(
        self, info: Info, project: ProjectName, archived: Annotated[bool, arg("Whether it takes no more jobs.")]
    ) -> Project:
        """Archive a project, or bring it back. For its team's owners and admins."""
        await administration.set_project_archived(info.context.caller, project, archived)
        return _project(info, project)

    @resolver
    async def delete_project(self, info: Info, project: ProjectName) -> bool:
        """Delete a project that has never had a job. For admins."""
        await as_admin(info.context.caller, lambda config: teams.delete_project(config, project))
        return True
