"""What refuses a submission, and which limits keep a job waiting."""

from collections.abc import Iterator

from policy.model.config import Quota, Role, Team
from policy.model.jobs import Demand, Job, Size
from policy.model.reasons import TEAM_GPU_LIMITS, GateCode, GateDetail, Reason, Remedy, of_team
from policy.model.units import Instant
from policy.scheduling.limits import Limit, Limits
from policy.scheduling.placement import Pool
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.tally import Tally, user_scope

MAX_UNFINISHED_JOBS = 20_000


class Gates:
    """The limits at one instant, whether or not they are enforced. A user whom the configuration lacks has none."""

    def __init__(self, snapshot: Snapshot, now: Instant, tally: Tally | None = None) -> None:
        self._snapshot, self._now, self._config = snapshot, now, snapshot.config
        self._tally = tally or snapshot.tally
        self._limits = Limits(snapshot, now, self._tally)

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
            always.append(too_large(demand, pool))
        return (personal + always, []) if self._config.settings.enforce else (always, personal)

    def _personal_refusals(self, quota: Quota | None, demand: Demand, profile: str, jobs: int) -> Iterator[Reason]:
        if quota is None:
            yield Reason(GateCode.NO_QUOTA, Remedy.REQUEST_QUOTA)
            return
        yield from self._personal(quota, demand, jobs, Remedy.WAIT_FOR_QUOTA, may_finish=False)
        if full := self._limits.storage(demand.user, quota).against(demand.gpus, Remedy.CLEAN):
            yield full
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
                found += self._personal(user.quota, demand, running, Remedy.WAIT, may_finish=job.may_finish)
        for key in demand.path:
            if team := self._config.teams.get(key):
                found += (of_team(key, r) for r in self._team(team, job) if not is_waived(job, key, r.code))
        return found if job.may_finish or not self._config.grants else [*found, *self._grants(job)]

    def _grants(self, job: Job) -> Iterator[Reason]:
        """An exception to a project's grant is for its team to give."""
        demand = job.demand
        for grant in self._config.grants_for(demand.path, demand.project):
            team, limit = grant.team or demand.team, self._limits.grant(grant)
            if limit and (reason := limit.against(demand.gpus, Remedy.REQUEST_EXCEPTION if team else Remedy.ASK_ADMIN)):
                if team is None:
                    yield reason
                elif not is_waived(job, team, GateCode.GRANT):
                    yield of_team(team, reason)

    def _personal(
        self, quota: Quota, demand: Demand, jobs: int, remedy: Remedy, *, may_finish: bool
    ) -> Iterator[Reason]:
        for limit in self._limits.of_quota(user_scope(demand.user), quota, [demand.series], jobs, hours=not may_finish):
            if reason := limit.against(demand.gpus, remedy):
                never_fits = (reason.requested or 0) > (limit.limit or 0)
                yield reason._replace(remedy=Remedy.REQUEST_QUOTA) if never_fits else reason

    def _team(self, team: Team, job: Job) -> Iterator[Reason]:
        is_new, demand, limits = not job.may_finish, job.demand, list[Limit]()
        if team.quota:
            jobs = self._tally.jobs[team.key]
            limits += self._limits.of_quota(team.key, team.quota, [demand.series], jobs, hours=is_new)
        if is_new and team.monthly_budget_micros is not None:
            limits.append(self._limits.budget(team))
        if team.member_gpus and team.key == demand.team:
            limits.append(self._limits.member(team, demand.user))
        for limit in limits:
            if (reason := limit.against(demand.gpus, Remedy.REQUEST_EXCEPTION)) is None:
                continue
            if reason.code is GateCode.CONCURRENT_GPUS and self._config.settings.preemption:
                yield from self._borrowing(team, job, reason)
            else:
                yield reason

    def _borrowing(self, team: Team, job: Job, over: Reason) -> Iterator[Reason]:
        """What keeps a job from borrowing the GPUs by which it is `over` this team's guarantee."""
        demand, borrow_limit = job.demand, team.quota.borrow_limit if team.quota else None
        is_nearest = self._snapshot.guarantees(demand.path, demand.series)[-1].team == team.key
        # A taker was within its guarantee when GPUs were held for it, and keeps them if its team borrows since.
        if demand.no_borrow and not job.hold and is_nearest:
            yield over._replace(detail=GateDetail.NO_BORROW)
        elif borrow_limit is not None and (over.used or 0) + demand.gpus > (over.limit or 0) + borrow_limit:
            yield over._replace(code=GateCode.BORROW_LIMIT, limit=(over.limit or 0) + borrow_limit)


def is_waived(job: Job, team: str, code: GateCode) -> bool:
    """A GPU limit and its borrow limit are one limit, so an exception outlasts a switch of `preemption`."""
    if code in TEAM_GPU_LIMITS:
        return (team, GateCode.CONCURRENT_GPUS) in job.waivers or (team, GateCode.BORROW_LIMIT) in job.waivers
    return (team, code) in job.waivers


def too_large(demand: Demand, pool: Pool | None) -> Reason:
    reason = Reason(GateCode.TOO_LARGE, Remedy.CHANGE_JOB, pool.total if pool else 0, None, demand.gpus, demand.series)
    if pool is None or not pool.hosts or pool.shape(demand._replace(asked=Size(1, 1))) is None:
        return reason
    row = int(pool.shape(demand._replace(asked=demand.asked._replace(memory_mb=1))) is not None)
    most = max((host.size if demand.gpus else host.spare)[row] for host in pool.hosts)
    return reason._replace(limit=most / 1000, detail=(GateDetail.CPUS, GateDetail.MEMORY)[row])
