"""Use up to now: the meter's closed attempts, and what the open ones have run."""

from collections.abc import Iterator

from policy.billing.pricing import exact_cost, round_cost
from policy.model.calendar import day_of, month_of
from policy.model.dated import Grant
from policy.model.jobs import Job
from policy.model.units import Instant
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.tally import Scope, TallyKey, grant_scope


def gpu_us_today(snapshot: Snapshot, key: TallyKey, now: Instant) -> int:
    since = day_of(now, snapshot.config.settings.zone)[0]
    closed = snapshot.meter.day_gpu_us[key] if snapshot.meter.day_start == since else 0
    spans = _open_spans(snapshot, key[0], since, now)
    return closed + sum(j.demand.gpus * (end - start) for j, start, end in spans if key[1] in (None, j.demand.series))


def spent_micros(snapshot: Snapshot, team: str, now: Instant) -> int:
    """What the subtree's seconds inside this month cost."""
    since = month_of(now, snapshot.config.settings.zone)[0]
    exact = snapshot.meter.month_exact_cost[team] if snapshot.meter.month_start == since else 0
    return round_cost(exact + _open_cost(snapshot, team, since, now))


def spent_of(snapshot: Snapshot, grant: Grant, now: Instant) -> int:
    """What the seconds between its dates cost, while it is not over."""
    since, scope = grant.span(snapshot.config.settings.zone)[0], grant_scope(grant)
    return round_cost(snapshot.meter.grant_exact_cost[grant.name] + _open_cost(snapshot, scope, since, now))


def _open_cost(snapshot: Snapshot, scope: Scope, since: Instant, now: Instant) -> int:
    spans, rates = _open_spans(snapshot, scope, since, now), snapshot.config.rates
    return sum(exact_cost(rates.get(job.demand.series, ()), job.demand.gpus, *span) for job, *span in spans)


def recent_gpu_seconds(snapshot: Snapshot, scope: Scope, now: Instant) -> int:
    """Whole, so that equal use is a tie whatever the order in which it was added up."""
    half_life_us = snapshot.config.settings.fair_share_half_life_us
    closed = snapshot.meter.recent_use.gpu_seconds(scope, now, half_life_us)
    return round(closed + snapshot.open_use.gpu_seconds(scope, now, half_life_us))


def _open_spans(
    snapshot: Snapshot, scope: Scope, since: Instant, now: Instant
) -> Iterator[tuple[Job, Instant, Instant]]:
    for job in snapshot.placed_in.get(scope, {}).values():
        if job.run and job.run.started_at is not None:
            start, end = max(since, job.run.started_at), now if job.run.ended_at is None else job.run.ended_at
            if start < end:
                yield job, start, end
