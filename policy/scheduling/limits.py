"""Each limit beside its use. Gates, meters and reasons are all made from these, so they cannot disagree."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from policy.model.calendar import day_of, month_of
from policy.model.config import Quota, Role, SeriesLimit, Team, User
from policy.model.dated import Grant
from policy.model.reasons import GateCode, Reason, Remedy
from policy.model.units import GB, HOUR, Instant
from policy.scheduling import metered
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.tally import Scope, Tally, TallyKey, member_scope, user_scope


class Limit(NamedTuple):
    """In the code's own unit: GPUs, jobs, GPU-hours, GB, or micros. With no `limit`, it only shows the use."""

    code: GateCode
    limit: float | None
    used: float
    series: str | None = None
    clears_at: Instant | None = None
    note: str | None = None

    def against(self, gpus: int, remedy: Remedy) -> Reason | None:
        """Why it blocks a job of this size, if it does. GPUs and jobs must fit; the rest must not be used up."""
        code, limit, used, series, clears_at, note = self
        if not gpus and code not in (GateCode.CONCURRENT_JOBS, GateCode.STORAGE):
            return None
        counts_gpus = code in (GateCode.CONCURRENT_GPUS, GateCode.MEMBER_GPUS)
        requested = gpus if counts_gpus else 1 if code is GateCode.CONCURRENT_JOBS else None
        if limit is None or (used + requested <= limit if requested else used < limit):
            return None
        return Reason(code, remedy, limit, used, requested, series, clears_at, note=note)


class Limits:
    """At one instant, whether or not they are enforced."""

    def __init__(self, snapshot: Snapshot, now: Instant, tally: Tally | None = None) -> None:
        self._snapshot, self._now, self._tally = snapshot, now, tally or snapshot.tally
        self._zone = snapshot.config.settings.zone
        self._gpu_us_today: dict[TallyKey, int] = {}
        self._spent_micros: dict[str, int] = {}
        self._grants: dict[str, Limit | None] = {}

    def of_quota(
        self, scope: Scope, quota: Quota, series: Iterable[str], jobs: int, *, hours: bool = True, totals: bool = False
    ) -> Iterator[Limit]:
        """Those that are set, on all series together and on these. With `totals`, also the unset ones on all."""
        parts: dict[str | None, Quota | SeriesLimit] = {None: quota}
        parts |= {id: quota.series[id] for id in series if id in quota.series}
        for id, part in parts.items():
            if part.max_concurrent_gpus is not None or (totals and id is None):
                yield Limit(GateCode.CONCURRENT_GPUS, part.max_concurrent_gpus, self._tally.gpus[scope, id], id)
        if quota.max_concurrent_jobs is not None or totals:
            yield Limit(GateCode.CONCURRENT_JOBS, quota.max_concurrent_jobs, jobs)
        for id, part in parts.items():
            if hours and (part.daily_gpu_hours or (totals and id is None)):
                if (scope, id) not in self._gpu_us_today:
                    self._gpu_us_today[scope, id] = metered.gpu_us_today(self._snapshot, (scope, id), self._now)
                used, midnight = self._gpu_us_today[scope, id] / HOUR, day_of(self._now, self._zone)[1]
                yield Limit(GateCode.DAILY_GPU_HOURS, part.daily_gpu_hours or None, used, id, midnight)

    def storage(self, username: str, quota: Quota) -> Limit:
        stored_bytes = self._snapshot.observed.storage_bytes.get(username, 0)
        return Limit(GateCode.STORAGE, quota.storage_gb or None, stored_bytes / GB)

    def budget(self, team: Team) -> Limit:
        turn = month_of(self._now, self._zone)[1] if team.monthly_budget_micros else None
        if team.key not in self._spent_micros:
            self._spent_micros[team.key] = metered.spent_micros(self._snapshot, team.key, self._now)
        return Limit(GateCode.MONTHLY_BUDGET, team.monthly_budget_micros, self._spent_micros[team.key], clears_at=turn)

    def grant(self, grant: Grant) -> Limit | None:
        """None outside its dates."""
        if grant.name not in self._grants:
            start, end = grant.span(self._zone)
            self._grants[grant.name] = None
            if start <= self._now < end:
                spent = metered.spent_of(self._snapshot, grant, self._now)
                self._grants[grant.name] = Limit(GateCode.GRANT, grant.amount_micros, spent, None, end, grant.name)
        return self._grants[grant.name]

    def member(self, team: Team, username: str) -> Limit:
        used = self._tally.gpus[member_scope(username, (team.key,)), None]
        return Limit(GateCode.MEMBER_GPUS, team.cap_of(username), used)

    def user_meters(self, user: User) -> list[Limit]:
        quota = user.quota if user.quota and user.role is not Role.ADMIN else Quota()
        scope, jobs = user_scope(user.username), self._snapshot.unfinished[user.username]
        return [
            *self.of_quota(scope, quota, sorted(quota.series), jobs, totals=True),
            self.storage(user.username, quota),
        ]

    def team_meters(self, team: Team) -> list[Limit]:
        quota = team.quota or Quota()
        return list(self.of_quota(team.key, quota, sorted(quota.series), self._tally.jobs[team.key], totals=True))
