"""Teams and projects."""

from typing import Annotated

import strawberry

from policy.model import config
from policy.model.dated import BUDGET
from policy.model.reasons import Remedy
from policy.reports.spending import budget_run_rate
from policy.scheduling import metered
from policy.scheduling.limits import Limits
from schema.base import Micros, PageInfo, about, arg, filled_from, input_type, object_type, publish_enum, resolver
from schema.chats import TeamChat
from schema.context import Context, Info
from schema.grants import RunRate
from schema.inputs import optional
from schema.quotas import BudgetRaise, Quota, QuotaMeter, Raise
from schema.sharing import Standing
from services.config.administration import may_manage
from services.config.directory import takes_jobs_from

publish_enum(config.TeamRole, "A viewer looks, a member also submits, and an owner also manages members and projects.")

IncludeArchived = Annotated[bool, arg("Whether to list archived ones too.")]


@object_type
class TeamMember:
    """Someone's place in a team."""

    username: str = about("Their account's name.")
    display_name: str | None = about("Their name for people, if known.")
    enabled: bool = about("Whether their account is enabled.")
    role: config.TeamRole = about("What they may do in the team.")
    max_gpus: int | None = about("The most GPUs that the owners let them use at once in the team's own projects.")
    gpus_in_use: int = about("Those of their starting and running jobs there.")


@object_type
class TeamShare:
    """How a team, with those below it, stands against its guarantee."""

    series: str | None = about("Null for all series together.")
    guarantee: int | None = about("Its own GPU limit: for a series, the lower of its total and that series' own.")
    in_use: int = about("GPUs of starting and running jobs.")
    borrowed: int = about("Those of them beyond the guarantee. 0 unless enforce and preemption are on.")
    lent: int = about("Its part of the idle guarantees that borrowers are using, in proportion to its idle GPUs.")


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

    @resolver
    def archived(self) -> bool:
        """Whether its projects take no more jobs."""
        return self.record.archived

    @resolver
    def parent(self, info: Info) -> "Team | None":
        """The team above it."""
        return Team.keyed(info.context.config, self.record.parent)

    @resolver
    def path(self, info: Info) -> list[str]:
        """The keys from the root down to its own."""
        return list(self._path(info.context))

    @resolver
    def children(self, info: Info, include_archived: IncludeArchived = False) -> list["Team"]:
        """The teams directly below it, by key."""
        below = (team for team in info.context.config.teams.values() if team.parent == self.record.key)
        return [Team(record=team) for team in below if include_archived or not team.archived]

    @resolver
    def members(self, info: Info) -> list[TeamMember]:
        """Its own people, by username."""
        cluster, found = info.context.cluster, []
        limits = Limits(cluster.snapshot, cluster.now())
        for name, role in sorted(self.record.members.items()):
            cap = {"max_gpus": self.record.cap_of(name), "gpus_in_use": limits.member(self.record, name).used}
            found.append(filled_from(cluster.config.users[name], TeamMember, role=role, **cap))
        return found

    @resolver
    def projects(self, info: Info, include_archived: IncludeArchived = False) -> list["Project"]:
        """Its own projects, by name."""
        own = (project for project in info.context.config.projects.values() if project.team == self.record.key)
        return [Project(record=project) for project in own if include_archived or not project.archived]

    @resolver
    def quota(self) -> Quota | None:
        """Its limits, which count the teams below it too. With none it is unlimited."""
        return Quota.of(self.record.quota)

    @resolver
    def raises(self) -> list[Raise]:
        """The limits of its quota that will fall back."""
        return Raise.in_quota_of(self.record)

    @resolver
    def meters(self, info: Info) -> list[QuotaMeter]:
        """Each limit beside its use."""
        cluster = info.context.cluster
        return list(map(QuotaMeter.of, Limits(cluster.snapshot, cluster.now()).team_meters(self.record)))

    @resolver
    def share(self, info: Info) -> TeamShare:
        """Guarantee, in use, borrowed and lent, over all series."""
        return TeamShare(**info.context.occupancy.share(self.record, None)._asdict())

    @resolver
    def shares(self, info: Info) -> list[TeamShare]:
        """The same for each series, in registry order."""
        occupancy = info.context.occupancy
        return [TeamShare(**occupancy.share(self.record, id)._asdict()) for id in occupancy.config.series]

    @resolver
    def standing(self, info: Info) -> Standing | None:
        """Under fair share: its recent use, with that of the teams below it."""
        return Standing.of(info.context.cluster, self.record.key, self.record.key)

    @resolver
    def monthly_budget(self, info: Info) -> Micros | None:
        """What it and the teams below it may spend in a month. Null if unset, or the caller may not see its money."""
        budget = self.record.monthly_budget_micros
        return Micros(budget) if budget is not None and self._shows_money(info.context) else None

    @resolver
    def spent_this_month(self, info: Info) -> Micros | None:
        """What its budget is compared with now. Null unless the caller may see the money of all its subtree."""
        cluster = info.context.cluster
        if self.record.key not in cluster.config.teams or not info.context.caller.may_see_spending(self.record.key):
            return None
        return Micros(metered.spent_micros(cluster.snapshot, self.record.key, cluster.now()))

    @resolver
    def budget_raise(self, info: Info) -> BudgetRaise | None:
        """Null if its budget is the usual one, or the caller may not see its money."""
        found = next((each for each in self.record.raises if each.limit == BUDGET), None)
        return filled_from(found, BudgetRaise) if found and self._shows_money(info.context) else None

    @resolver
    def run_rate(self, info: Info) -> RunRate | None:
        """When this month's budget will be spent. Null for the same callers as spentThisMonth."""
        cluster = info.context.cluster
        if not info.context.caller.may_see_spending(self.record.key):
            return None
        return RunRate.of(budget_run_rate(cluster.snapshot, self.record, cluster.now()))

    @resolver
    def spent_budgets(self, info: Info) -> list[str]:
        """The keys of the teams on its path, itself included, whose monthly budget is spent."""
        cluster = info.context.cluster
        limits, teams = Limits(cluster.snapshot, cluster.now()), cluster.config.teams
        on_path = (teams[key] for key in self._path(info.context) if key in teams)
        budgeted = (team for team in on_path if team.monthly_budget_micros is not None)
        return [team.key for team in budgeted if limits.budget(team).against(1, Remedy.WAIT)]

    @resolver
    def cost_centre(self, info: Info) -> str | None:
        """Shown beside it on bills. Null if unset, or the caller may not see its money."""
        return self.record.cost_centre if self._shows_money(info.context) else None

    @resolver
    def sso_groups(self, info: Info) -> list[str] | None:
        """The identity provider's groups, in full, whose people are its members. Null unless the caller is an admin."""
        return list(self.record.sso_groups) if info.context.caller.is_admin else None

    @resolver
    def my_role(self, info: Info) -> config.TeamRole | None:
        """The caller's place in this team itself. Null for an auditor, whose places give no rights."""
        return info.context.caller.teams.get(self.record.key)

    @resolver
    def can_manage(self, info: Info) -> bool:
        """Whether the caller may change its members, and make and archive its projects."""
        return may_manage(info.context.caller, self.record.key)

    @resolver
    def can_order_jobs(self, info: Info) -> bool:
        """Whether the caller may move its waiting jobs: its owners, those of the teams above it, and admins may."""
        return info.context.caller.oversees(self._path(info.context))

    @resolver
    async def chat(self, info: Info) -> TeamChat | None:
        """Null if it has none, or the caller is not an admin."""
        chat = await info.context.chats.load(self.record.key) if info.context.caller.is_admin else None
        return TeamChat(service=chat.service, kinds=chat.kinds) if chat else None

    @resolver
    def can_see_money(self, info: Info) -> bool:
        """Whether the caller may see its budget and bills."""
        return self._shows_money(info.context)

    def _path(self, context: Context) -> config.TeamPath:
        key = self.record.key
        return context.config.path(key) if key in context.config.teams else (key,)

    def _shows_money(self, context: Context) -> bool:
        return context.caller.may_see_money(self._path(context))

    @classmethod
    def keyed(cls, known: config.Config, key: str | None) -> "Team | None":
        return cls(record=known.teams[key]) if key is not None and key in known.teams else None


@input_type
class TeamInput:
    """Changes to a team. A field that is left out stays as it is, and null clears it."""

    display_name: str | None = optional("The name that people see. Null makes it the key.")
    parent: str | None = optional("The key of the team above it. Jobs already submitted keep their old path.")
    cost_centre: str | None = optional("Shown beside it on bills.")
    sso_groups: list[str] | None = optional("The identity provider's groups, in full, whose people are its members.")
    archived: bool | None = optional("Whether its projects take no more jobs.")


@object_type
class Project:
    """What a job is submitted to. It decides which team pays."""

    record: strawberry.Private[config.Project]

    @resolver
    def name(self) -> str:
        """Its permanent name."""
        return self.record.name

    @resolver
    def team(self, info: Info) -> Team | None:
        """With none, it is open to all and meets no team's limits."""
        return Team.keyed(info.context.config, self.record.team)

    @resolver
    def archived(self) -> bool:
        """Whether it takes no more jobs."""
        return self.record.archived

    @resolver
    def can_submit(self, info: Info) -> bool:
        """Whether it takes the caller's jobs."""
        return takes_jobs_from(info.context.caller, self.record)


@object_type
class ProjectConnection:
    """A page of projects."""

    nodes: list[Project] = about("The projects.")
    total_count: int = about("How many match, on all pages.")
    page_info: PageInfo = about("Where the page lies.")
