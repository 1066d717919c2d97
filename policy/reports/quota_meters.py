"""Each limit of a quota beside its use, counted as the gates count it."""

from collections.abc import Iterator
from typing import NamedTuple

from policy.model.calendar import day_of
from policy.model.config import Quota, Role, SeriesLimit, Team, User
from policy.model.reasons import GateCode
from policy.model.units import GB, HOUR, Instant
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.tally import Scope, user_scope


class QuotaMeter(NamedTuple):
    code: GateCode
    series: str | None
    limit: float | None
    used: float
    resets_at: Instant | None = None


def user_meters(snapshot: Snapshot, user: User, now: Instant) -> list[QuotaMeter]:
    quota = user.quota if user.quota and user.role is not Role.ADMIN else Quota()
    stored_gb = snapshot.observed.storage_bytes.get(user.username, 0) / GB
    return [
        *_meters(snapshot, user_scope(user.username), quota, snapshot.unfinished[user.username], now),
        QuotaMeter(GateCode.STORAGE, None, quota.storage_gb or None, stored_gb),
    ]


def team_meters(snapshot: Snapshot, team: Team, now: Instant) -> list[QuotaMeter]:
    return list(_meters(snapshot, team.key, team.quota or Quota(), snapshot.tally.jobs.get(team.key, 0), now))


def _meters(snapshot: Snapshot, scope: Scope, quota: Quota, jobs: int, now: Instant) -> Iterator[QuotaMeter]:
    """The totals always, and one series' own only where it has a limit."""
    midnight = day_of(now, snapshot.config.settings.zone)[1]
    limits: dict[str | None, Quota | SeriesLimit] = {None: quota, **dict(sorted(quota.series.items()))}
    for series, limit in limits.items():
        if series is None or limit.max_concurrent_gpus is not None:
            gpus = snapshot.tally.gpus.get((scope, series), 0)
            yield QuotaMeter(GateCode.CONCURRENT_GPUS, series, limit.max_concurrent_gpus, gpus)
    yield QuotaMeter(GateCode.CONCURRENT_JOBS, None, quota.max_concurrent_jobs, jobs)
    for series, limit in limits.items():
        if series is None or limit.daily_gpu_hours:
            hours = snapshot.gpu_us_today((scope, series), now) / HOUR
            yield QuotaMeter(GateCode.DAILY_GPU_HOURS, series, limit.daily_gpu_hours or None, hours, midnight)
