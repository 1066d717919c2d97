"""Which jobs a bill or a usage report covers, and which of their amounts the caller may see."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, false, func, or_, true

from policy.billing.periods import months_in
from policy.model.calendar import month_name, month_named
from policy.model.config import Config, TeamPath, TeamRole
from policy.model.units import Instant, Span
from services.core.access import Caller
from services.core.errors import Forbidden
from services.core.lookup import find


class GroupBy(StrEnum):
    TEAM = "team"
    PROJECT = "project"
    USER = "user"
    COST_CENTRE = "cost-centre"

    @property
    def column(self) -> str:
        """Jobs, charges, their totals and adjustments all have it. A cost centre is looked up by the team."""
        return {GroupBy.USER: "username", GroupBy.PROJECT: "project"}.get(self, "team")


class Branch(NamedTuple):
    """The jobs whose team had this path when they were submitted. The empty path is no team."""

    path: TeamPath
    below: bool
    """Also those of the teams that were below it."""


@dataclass(frozen=True)
class Selection:
    """Made at one instant, so that a bill's lines, days and jobs agree on what is still running."""

    caller: Caller
    config: Config
    now: Instant
    name: str
    """Of the period, such as 2026-09 or 2026-Q4."""
    months: tuple[str, ...]
    group_by: GroupBy
    is_bill: bool
    """GPU time is open to all, as the queue is. A bill holds only the jobs whose cost the caller may see."""
    team: str | None
    project: str | None
    user: str | None
    series: str | None
    branch: Branch | None

    @property
    def period(self) -> Span:
        zone = self.config.settings.zone
        return month_named(self.months[0], zone)[0], month_named(self.months[-1], zone)[1]

    @property
    def is_current(self) -> bool:
        return self.period[0] <= self.now < self.period[1]

    @property
    def narrowed_to(self) -> dict[str, str]:
        named = {"team": self.team, "project": self.project, "user": self.user, "series": self.series}
        if self.branch:
            named |= {"teamPath": "/".join(self.branch.path), "below": "true" if self.branch.below else None}
        return {kind: name for kind, name in named.items() if name is not None}

    def asked_for(self, table: Table) -> list[ColumnElement[bool]]:
        equal: dict[str, Any] = {"project": self.project, "username": self.user, "series": self.series}
        found = [table.c[name] == value for name, value in equal.items() if value is not None]
        if not self.is_bill and "priced_late" in table.c:
            found.append(~table.c.priced_late)
        if self.branch:
            (path, below), stored = self.branch, table.c.team_path
            found.append((stored[1 : len(path)] if below else stored) == list(path))
        return found if self.team is None else [*found, table.c.team_path.contains([self.team])]

    def cost_is_visible(self, table: Table) -> ColumnElement[bool]:
        """`Caller.may_see_cost`, in SQL."""
        caller, row = self.caller, table.c
        if caller.audits:
            return true()
        owned = [team for team, role in caller.teams.items() if role is TeamRole.OWNER]
        theirs = or_(row.username == caller.username, row.team.in_(caller.teams), row.team_path.overlap(owned))
        return func.coalesce(theirs, false())

    def covers(self, table: Table) -> list[ColumnElement[bool]]:
        return [*self.asked_for(table), self.cost_is_visible(table) if self.is_bill else true()]


def select_jobs(
    caller: Caller,
    period: str | None,
    group_by: GroupBy,
    *,
    is_bill: bool,
    team: str | None = None,
    project: str | None = None,
    user: str | None = None,
    series: str | None = None,
    branch: Branch | None = None,
) -> Selection:
    config, now = caller.cluster.config, caller.cluster.now()
    period = month_name(now, config.settings.zone) if period is None else period
    months = months_in(period, config.settings.fiscal_year_start)
    for field, name, known in (
        ("team", team, config.teams),
        ("project", project, config.projects),
        ("user", user, config.users),
        ("series", series, config.series),
    ):
        if name is not None:
            find(known, name, field)
    for key in branch.path if branch else ():
        find(config.teams, key, "team", "teamPath")
    if is_bill and team is not None and user != caller.username and not caller.may_see_money(config.path(team)):
        raise Forbidden(f"The money of team {team} is for its people, the owners of the teams above it, and admins.")
    return Selection(caller, config, now, period, months, group_by, is_bill, team, project, user, series, branch)
