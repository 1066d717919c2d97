"""The notices as a budget or a grant runs out."""

from sqlalchemy import bindparam, select
from sqlalchemy.dialects.postgresql import insert as upsert

from policy.model.approvals import enabled_admins, enabled_owners
from policy.model.calendar import month_name, month_of
from policy.model.units import Instant, format_cents
from policy.model.wording import local_time
from policy.scheduling.snapshot import Snapshot
from services.core.change import Change, NotificationKind, Topic
from services.core.cluster import Cluster
from store.tables import budget_notices

_NOTICES = {80: NotificationKind.BUDGET_WARNING, 100: NotificationKind.BUDGET_SPENT}
_TOLD = select(budget_notices).where(budget_notices.c.month == bindparam("month"))


async def send_budget_notices(cluster: Cluster, term: int | None) -> int:
    """Returns how many were sent. A mark is announced once, and again only if a raise took spending back below it."""
    if not (reached := _marks_reached(cluster.snapshot, cluster.now())):
        return 0
    month, sent = month_name(cluster.now(), cluster.config.settings.zone), 0
    told = {row.team: row.percent for row in await cluster.database.rows(_TOLD, {"month": month})}
    if all(told.get(team, 0) == percent for team, percent in reached.items()):
        return 0
    async with cluster.change(None, term=term) as change:
        month = month_name(change.now, change.config.settings.zone)
        told = {row.team: row.percent for row in await change.connection.execute(_TOLD, {"month": month})}
        for team, percent in _marks_reached(change.snapshot, change.now).items():
            if percent != told.get(team, 0):
                remember = upsert(budget_notices).values(team=team, month=month, percent=percent)
                await change.connection.execute(
                    remember.on_conflict_do_update(index_elements=["team", "month"], set_={"percent": percent})
                )
                change.touch(Topic.NOTIFICATIONS)
            for mark in _NOTICES:
                if told.get(team, 0) < mark <= percent:
                    _announce(change, team, month, mark)
                    sent += 1
    return sent


def _marks_reached(snapshot: Snapshot, now: Instant) -> dict[str, int]:
    reached = {}
    for team in snapshot.config.teams.values():
        if (budget := team.monthly_budget_micros) is not None:
            spent = snapshot.spent_micros(team.key, now)
            reached[team.key] = max((mark for mark in _NOTICES if spent and 100 * spent >= mark * budget), default=0)
    return reached


def _announce(change: Change, key: str, month: str, mark: int) -> None:
    config, settings, team = change.config, change.config.settings, change.config.teams[key]
    spent, budget = change.snapshot.spent_micros(key, change.now), team.monthly_budget_micros or 0
    message = (
        f"Team {team.display_name} has reached {mark}% of its budget for {month}: "
        f"{format_cents(spent)} of {format_cents(budget)} {settings.currency}."
    )
    if mark == 100 and settings.enforce:
        turn = local_time(month_of(change.now, settings.zone)[1], settings)
        message += f" New jobs wait until {turn}, or until the budget is raised."
    data = {
        "team": key,
        "teamName": team.display_name,
        "period": month,
        "percent": mark,
        "spent": str(spent),
        "budget": str(budget),
        "currency": settings.currency,
        "enforced": settings.enforce,
    }
    change.notify(enabled_owners(config, key) or enabled_admins(config), _NOTICES[mark], message, data)
