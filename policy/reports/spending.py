"""How fast a budget or a grant is being spent, and when it will be gone."""

from typing import NamedTuple

from policy.billing.pricing import price_at
from policy.model.calendar import month_of
from policy.model.config import Team
from policy.model.dated import BUDGET, Grant
from policy.model.units import HOUR, Instant
from policy.scheduling import metered
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.tally import Scope, grant_scope


class RunRate(NamedTuple):
    per_hour_micros: int
    """What the jobs that run now cost, at today's prices."""
    runs_out_at: Instant | None
    """None if it is spent already, or will last to its end."""


def budget_run_rate(snapshot: Snapshot, team: Team, now: Instant) -> RunRate:
    spent, end = metered.spent_micros(snapshot, team.key, now), month_of(now, snapshot.config.settings.zone)[1]
    budget = team.monthly_budget_micros
    found = _run_rate(snapshot, team.key, budget - spent if budget else 0, now, end)
    raised = next((each for each in team.raises if each.limit == BUDGET and each.until < end), None)
    if raised is None or (found.runs_out_at or end) < raised.until or (budget is not None and budget <= spent):
        return found
    at = _run_rate(snapshot, team.key, int(raised.usual) - spent, now, end).runs_out_at if raised.usual > spent else now
    return found._replace(runs_out_at=at and max(at, raised.until))


def grant_run_rate(snapshot: Snapshot, grant: Grant, now: Instant) -> RunRate:
    start, end = grant.span(snapshot.config.settings.zone)
    if not start <= now < end:
        return RunRate(0, None)
    return _run_rate(
        snapshot, grant_scope(grant), grant.amount_micros - metered.spent_of(snapshot, grant, now), now, end
    )


def _run_rate(snapshot: Snapshot, scope: Scope, left_micros: int, now: Instant, end: Instant) -> RunRate:
    rates, placed = snapshot.config.rates, snapshot.placed_in.get(scope, {}).values()
    running = (job.demand for job in placed if job.run and job.run.started_at is not None and job.run.ended_at is None)
    per_hour = sum(demand.gpus * (price_at(rates.get(demand.series, ()), now) or 0) for demand in running)
    at = now + left_micros * HOUR // per_hour if per_hour and left_micros > 0 else end
    return RunRate(per_hour, at if at < end else None)
