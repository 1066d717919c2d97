"""All quota arithmetic: what refuses a submission, and which limits keep a job waiting."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property

from policy.model.calendar import day_of, month_of
from policy.model.config import Quota, Role, Team
from policy.model.jobs import Demand, Job
from policy.model.reasons import GateCode, GateDetail, Reason, Remedy, of_team
from policy.model.units import GB, HOUR, Instant
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.tally import Scope, Tally, TallyKey, user_scope

MAX_UNFINISHED_JOBS = 20_000


class Gates:
    """The limits at one instant, whether or not they are enforced. A user whom the configuration lacks has none."""

    def __init__(self, snapshot: Snapshot, now: Instant, tally: Tally | None = None) -> None:
        self._snapshot, self._now, self._config = snapshot, now, snapshot.config
        self._tally = tally or snapshot.tally

    @cached_property
    def _gpu_us_today(self) -> Callable[[TallyKey, Instant], int]:
        return cache(self._snapshot.gpu_us_today)

    @cached_property
    def _spent_micros(self) -> Callable[[str, Instant], int]:
        return cache(self._snapshot.spent_micros)

    def admission(
        self, demand: Demand, profile: str, *, wait_for_quota: bool, ahead: int = 0
    ) -> tuple[list[Reason], list[Reason]]:
        """What refuses a submission, and what would if quotas were enforced. `ahead` counts its batch so far."""
        user = self._config.users.get(demand.user)
        unfinished = self._snapshot.unfinished[demand.user] + ahead
        personal: list[Reason] = []
        always: list[Reason] = []
        if user and user.role is not Role.ADMIN:
            personal = list(self._personal_refusals(user.quota, demand, profile, unfinished))
            if wait_for_quota:
                personal = [reason for reason in personal if reason.remedy is not Remedy.WAIT_FOR_QUOTA]
            if unfinished >= MAX_UNFINISHED_JOBS:
                full = Reason(GateCode.CONCURRENT_JOBS, Remedy.ASK_ADMIN, MAX_UNFINISHED_JOBS, unfinished, 1)
                always.append(full._replace(detail=GateDetail.QUEUE_FULL))
        pool = self._snapshot.pools[demand.series]
        if pool.shape(demand) is None:
            always.append(too_large(demand, pool.total))
        return (personal + always, []) if self._config.settings.enforce else (always, personal)

    def _personal_refusals(self, quota: Quota | None, demand: Demand, profile: str, jobs: int) -> Iterator[Reason]:
        if quota is None:
            yield Reason(GateCode.NO_QUOTA, Remedy.REQUEST_QUOTA)
            return
        yield from self._personal(quota, demand, jobs, Remedy.WAIT_FOR_QUOTA, has_run=False)
        stored_gb = self._snapshot.observed.storage_bytes.get(demand.user, 0) / GB
        if quota.storage_gb and stored_gb >= quota.storage_gb:
            yield Reason(GateCode.STORAGE, Remedy.CLEAN, quota.storage_gb, stored_gb)
        if quota.allowed_profiles and profile not in quota.allowed_profiles:
            yield Reason(GateCode.PROFILE_NOT_ALLOWED, Remedy.CHANGE_JOB, note=profile)

    def limits(self, job: Job) -> list[Reason]:
        """The personal and team limits that this job cannot pass now."""
        demand, found = job.demand, []
        user = self._config.users.get(demand.user)
        if user and user.role is not Role.ADMIN:
            if user.quota is None:
                found.append(Reason(GateCode.NO_QUOTA, Remedy.REQUEST_QUOTA))
            else:
                running = self._tally.jobs[user_scope(demand.user)]
                found += self._personal(user.quota, demand, running, Remedy.WAIT, has_run=job.has_run)
        for key in demand.path:
            if team := self._config.teams.get(key):
                found += (of_team(key, r) for r in self._team(team, job) if not is_waived(job, key, r.code))
        return found

    def _personal(self, quota: Quota, demand: Demand, jobs: int, remedy: Remedy, *, has_run: bool) -> Iterator[Reason]:
        scope = user_scope(demand.user)
        in_series = quota.series.get(demand.series)
        for series, limits in (None, quota), (demand.series, in_series):
            limit = limits.max_concurrent_gpus if limits else None
            if limit is not None and (used := self._tally.gpus[scope, series]) + demand.gpus > limit:
                cure = remedy if demand.gpus <= limit else Remedy.REQUEST_QUOTA
                yield Reason(GateCode.CONCURRENT_GPUS, cure, limit, used, demand.gpus, series)
        if quota.max_concurrent_jobs is not None and jobs >= quota.max_concurrent_jobs:
            cure = remedy if quota.max_concurrent_jobs else Remedy.REQUEST_QUOTA
            yield Reason(GateCode.CONCURRENT_JOBS, cure, quota.max_concurrent_jobs, jobs, 1)
        if not has_run:
            yield from self._daily_hours(scope, quota, demand.series, remedy)

    def _team(self, team: Team, job: Job) -> Iterator[Reason]:
        remedy = Remedy.REQUEST_EXCEPTION
        if quota := team.quota:
            yield from self._team_gpus(team.key, job)
            jobs = self._tally.jobs[team.key]
            if quota.max_concurrent_jobs is not None and jobs >= quota.max_concurrent_jobs:
                yield Reason(GateCode.CONCURRENT_JOBS, remedy, quota.max_concurrent_jobs, jobs, 1)
        # A job that has started may finish: spent hours and money do not hold it again after a pause.
        if job.has_run:
            return
        if quota:
            yield from self._daily_hours(team.key, quota, job.demand.series, remedy)
        budget = team.monthly_budget_micros
        if budget is not None and (spent := self._spent_micros(team.key, self._now)) >= budget:
            turn = month_of(self._now, self._config.settings.zone)[1] if budget else None
            yield Reason(GateCode.MONTHLY_BUDGET, remedy, budget, spent, clears_at=turn)

    def _team_gpus(self, team: str, job: Job) -> Iterator[Reason]:
        demand, lends = job.demand, self._config.settings.preemption
        guarantees = self._snapshot.guarantees(demand.path, demand.series)
        for guarantee in guarantees:
            if guarantee.team != team:
                continue
            # A taker was within its guarantee when GPUs were held for it, and keeps them if its team borrows since.
            must_not_borrow = demand.no_borrow and not job.hold and guarantee is guarantees[-1]
            for key, limit in guarantee.limits:
                used = self._tally.gpus[key]
                if used + demand.gpus <= limit:
                    continue
                over = Reason(GateCode.CONCURRENT_GPUS, Remedy.REQUEST_EXCEPTION, limit, used, demand.gpus, key[1])
                if not lends:
                    yield over
                elif must_not_borrow:
                    yield over._replace(detail=GateDetail.NO_BORROW)
                elif guarantee.borrow_limit is not None and used + demand.gpus > limit + guarantee.borrow_limit:
                    yield over._replace(code=GateCode.BORROW_LIMIT, limit=limit + guarantee.borrow_limit)

    def _daily_hours(self, scope: Scope, quota: Quota, series: str, remedy: Remedy) -> Iterator[Reason]:
        for which, limits in (None, quota), (series, quota.series.get(series)):
            if limits and limits.daily_gpu_hours:
                used_us = self._gpu_us_today((scope, which), self._now)
                if used_us >= max(1, round(limits.daily_gpu_hours * HOUR)):
                    midnight = day_of(self._now, self._config.settings.zone)[1]
                    limit = limits.daily_gpu_hours
                    yield Reason(GateCode.DAILY_GPU_HOURS, remedy, limit, used_us / HOUR, None, which, midnight)


def is_waived(job: Job, team: str, code: GateCode) -> bool:
    """A GPU limit and its borrow limit are one limit, so an exception outlasts a switch of `preemption`."""
    if code in (GateCode.CONCURRENT_GPUS, GateCode.BORROW_LIMIT):
        return (team, GateCode.CONCURRENT_GPUS) in job.waivers or (team, GateCode.BORROW_LIMIT) in job.waivers
    return (team, code) in job.waivers


def too_large(demand: Demand, total: int) -> Reason:
    return Reason(GateCode.TOO_LARGE, Remedy.CHANGE_JOB, total, requested=demand.gpus, series=demand.series)
