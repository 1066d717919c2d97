"""The notices as a budget or a grant runs out."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.dialects.postgresql import insert as upsert

from policy.model.approvals import enabled_admins, enabled_owners
from policy.model.calendar import month_name, month_of
from policy.model.units import Instant, format_cents
from policy.model.wording import local_time
from policy.scheduling import metered
from policy.scheduling.limits import Limits
from policy.scheduling.snapshot import Snapshot
from services.billing.grants import team_behind
from services.core.change import Change, NotificationKind, Topic
from services.core.cluster import Cluster
from store.tables import budget_notices

_BUDGET_NOTICES = {80: NotificationKind.BUDGET_WARNING, 100: NotificationKind.BUDGET_SPENT}
_GRANT_NOTICES = {80: NotificationKind.GRANT_WARNING, 100: NotificationKind.GRANT_SPENT}
_GRANT = "grant"
_TOLD = select(budget_notices).where(budget_notices.c.month.in_([bindparam("month"), _GRANT]))

_Key = tuple[str, str]
"""A month and a team, or `_GRANT` and a name."""


class _Spending(NamedTuple):
    spent: int
    amount: int

    @property
    def mark(self) -> int:
        return max(
            (mark for mark in _BUDGET_NOTICES if self.spent > 0 and 100 * self.spent >= mark * self.amount), default=0
        )


async def send_budget_notices(cluster: Cluster, term: int | None) -> int:
    """Returns how many were sent. A mark is announced once, and again only if spending has since been below it."""
    if not (spendings := _spendings(cluster.snapshot, cluster.now())):
        return 0
    month, sent = month_name(cluster.now(), cluster.config.settings.zone), 0
    told = {(row.month, row.team): row.percent for row in await cluster.database.rows(_TOLD, {"month": month})}
    if all(told.get(key, 0) == spending.mark for key, spending in spendings.items()):
        return 0
    async with cluster.change(None, term=term) as change:
        month = month_name(change.now, change.config.settings.zone)
        told = {(row.month, row.team): row.percent for row in await change.connection.execute(_TOLD, {"month": month})}
        for key, spending in _spendings(change.snapshot, change.now).items():
            (period, name), percent = key, spending.mark
            if percent != told.get(key, 0):
                remember = upsert(budget_notices).values(team=name, month=period, percent=percent)
                await change.connection.execute(
                    remember.on_conflict_do_update(index_elements=["team", "month"], set_={"percent": percent})
                )
                change.touch(Topic.NOTIFICATIONS)
            for mark in _BUDGET_NOTICES:
                if told.get(key, 0) < mark <= percent:
                    (_announce_grant if period == _GRANT else _announce_budget)(change, name, spending, mark)
                    sent += 1
    return sent


def _spendings(snapshot: Snapshot, now: Instant) -> dict[_Key, _Spending]:
    config, limits, found = snapshot.config, Limits(snapshot, now), {}
    for team in config.teams.values():
        if (budget := team.monthly_budget_micros) is not None:
            found[month_name(now, config.settings.zone), team.key] = _Spending(
                metered.spent_micros(snapshot, team.key, now), budget
            )
    for grant in config.grants.values():
        if limit := limits.grant(grant):
            found[_GRANT, grant.name] = _Spending(int(limit.used), grant.amount_micros)
    return found


def _announce_budget(change: Change, key: str, spending: _Spending, mark: int) -> None:
    settings, team = change.config.settings, change.config.teams[key]
    month = month_name(change.now, settings.zone)
    message = f"Team {team.display_name} has reached {mark}% of its budget for {month}: {_amounts(change, spending)}."
    if mark == 100 and settings.enforce:
        turn = local_time(month_of(change.now, settings.zone)[1], settings)
        message += f" New jobs wait until {turn}, or until the budget is raised."
    _tell(change, key, _BUDGET_NOTICES[mark], message, spending, {"period": month, "percent": mark})


def _announce_grant(change: Change, name: str, spending: _Spending, mark: int) -> None:
    settings, grant = change.config.settings, change.config.grants[name]
    message = f"The grant {name} has reached {mark}%: {_amounts(change, spending)}."
    if mark == 100 and settings.enforce:
        message += f" New jobs wait until {local_time(grant.span(settings.zone)[1], settings)}, or until it is raised."
    data = {"grant": name, "project": grant.project, "lastDay": grant.last_day.isoformat(), "percent": mark}
    _tell(change, team_behind(change.config, grant), _GRANT_NOTICES[mark], message, spending, data)


def _amounts(change: Change, spending: _Spending) -> str:
    return f"{format_cents(spending.spent)} of {format_cents(spending.amount)} {change.config.settings.currency}"


def _tell(
    change: Change,
    team: str | None,
    kind: NotificationKind,
    message: str,
    spending: _Spending,
    more: Mapping[str, object],
) -> None:
    config, settings = change.config, change.config.settings
    data = {
        "team": team,
        "teamName": team and config.teams[team].display_name,
        **more,
        "spent": str(spending.spent),
        "budget": str(spending.amount),
        "currency": settings.currency,
        "enforced": settings.enforce,
    }
    change.notify(enabled_owners(config, team or "") or enabled_admins(config), kind, message, data)
