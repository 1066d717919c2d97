"""A job that has waited `reserve_after` holds its place against later jobs of its own user and teams."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from policy.model.config import Quota, Role
from policy.model.jobs import Job
from policy.model.reasons import TEAM_GPU_LIMITS, GateCode, GateDetail, Reason, Remedy, of_team
from policy.scheduling.gates import is_waived
from policy.scheduling.hosts import Room
from policy.scheduling.job_classes import JobClass
from policy.scheduling.placement import fits
from policy.scheduling.plan_queue import PlanQueue
from policy.scheduling.plan_state import PlanState
from policy.scheduling.reservations import nodes_to_reserve
from policy.scheduling.tally import Scope, TallyKey, member_scope, user_scope


class _Hold(NamedTuple):
    holder: Job
    limit: int
    most: int
    """The use up to which later jobs may start."""


def held_under(key: TallyKey, limit: int, used: int, job: Job, holder: int) -> Reason:
    scope, series = key
    reason = Reason(GateCode.CONCURRENT_GPUS, Remedy.WAIT, limit, used, job.demand.gpus, series)
    reason = reason._replace(detail=GateDetail.HELD, held_for=holder)
    if scope == member_scope(job.demand.user, job.demand.path):
        return of_team(job.demand.path[-1], reason._replace(code=GateCode.MEMBER_GPUS))
    return of_team(scope, reason) if scope in job.demand.path else reason


class HeldRoom:
    def __init__(self, state: PlanState, queue: PlanQueue) -> None:
        self._state, self._queue = state, queue
        self._holds: dict[Scope, dict[TallyKey, _Hold]] = {}
        self._holds_as_of = state.decisions

    def under_a_limit(self, job: Job) -> Reason | None:
        """Why this job must leave the room under a GPU limit to an earlier one, if it must."""
        demand, used, order = job.demand, self._state.tally.gpus, self._queue.order.key
        for scope in self._scopes_binding(job) if self._starving else ():
            for key, (holder, limit, most) in self._holds_in(scope).items():
                if key[1] in (None, demand.series) and used[key] + demand.gpus > most and order(holder) < order(job):
                    return held_under(key, limit, used[key], job, holder.id)
        return None

    def _holds_in(self, scope: Scope) -> dict[TallyKey, _Hold]:
        """Each limit is held by the first such job alone."""
        if self._holds_as_of != self._state.decisions:
            self._holds, self._holds_as_of = {}, self._state.decisions
        if scope not in self._holds:
            found = self._holds[scope] = {}
            for _, holder in self._in_order(scope):
                for key, limit in self._limits(holder, scope):
                    if key not in found and holder.demand.gpus <= limit and self._may_hold(holder, scope):
                        found[key] = _Hold(holder, limit, self._most_beside(holder, key, limit))
        return self._holds[scope]

    def _most_beside(self, holder: Job, key: TallyKey, limit: int) -> int:
        """Holding all the room would idle it, so later jobs may start if the holder would fit without either of:

        - the jobs from before the hold, while they keep it out by themselves;
        - the pivot: counted from the oldest, the job that first keeps it out. Only smaller jobs can start beside it, so
          no stream of jobs can keep taking its place.
        """
        state, most = self._state, limit - holder.demand.gpus
        running = sorted(
            (job.run.created_at, job.id, job.demand.gpus)
            for job in state.snapshot.placed_in.get(key[0], {}).values()
            if job.run and job.run.stopped_at is None and job.id not in state.stops
            if key[1] in (None, job.demand.series)
        )
        held_since = holder.entered_queue_at + (state.settings.reserve_after_us or 0)
        earlier = sum(gpus for at, _, gpus in running if at < held_since)
        sums = zip(accumulate(gpus for *_, gpus in running), running, strict=True)
        pivot = next((gpus for used, (*_, gpus) in sums if used > most), 0)
        return most + max(pivot, earlier if earlier > most else 0)

    def on_nodes(self, job: Job) -> tuple[Job, Room] | None:
        """A job larger than its team's guarantee comes after the team's smaller jobs, so it reserves against them."""
        state, demand = self._state, job.demand
        if not (self._starving and state.is_guaranteed(demand)):
            return None
        nearest = state.snapshot.guarantees(demand.path, demand.series)[-1]
        size = min(limit for _, limit in nearest.limits)
        for job_class, holder in self._in_order(nearest.team):
            if self._queue.order.key(holder) >= self._queue.order.key(job):
                break
            is_ours = job_class.group.guarantee == nearest and holder.demand.series == demand.series
            if is_ours and holder.demand.gpus > size and not state.limits(holder) and (shape := state.shape(holder)):
                nodes = nodes_to_reserve(state, demand.series, shape)
                return holder, state.pools[demand.series].spread(holder.demand, nodes)
        return None

    @cached_property
    def _starving(self) -> dict[Scope, list[JobClass]]:
        """The classes that may have such a job, and that the hardware could run."""
        state, queue, found = self._state, self._queue, defaultdict(list)
        for series in filter(state.is_open, state.pools) if state.settings.enforce else ():
            could_run: dict[object, bool] = {}
            for group in queue.groups[series]:
                for job_class in () if group.takes_no_gpu or queue.is_barred(group) else group.classes.values():
                    if job_class.waiting_since <= queue.starving_by and (shape := job_class.shape):
                        if shape not in could_run:
                            could_run[shape] = fits(state.pools[series].usable, shape)
                        own = user_scope(group.user), member_scope(group.user, group.path)
                        for scope in (*own, *group.path) if could_run[shape] else ():
                            found[scope].append(job_class)
        return found

    def _in_order(self, scope: Scope) -> list[tuple[JobClass, Job]]:
        queue, found = self._queue, []
        for job_class in self._starving.get(scope, ()):
            position = queue.first(job_class, queued_by=queue.starving_by)
            if position is not None and not self._awaits_maintenance(job_class.jobs[position]):
                found.append((job_class, job_class.jobs[position]))
        return sorted(found, key=lambda each: queue.order.key(each[1]))

    def _awaits_maintenance(self, job: Job) -> bool:
        shape = self._state.shape(job)
        return bool(shape and shape.barred and not fits(self._state.pools[job.demand.series].usable, shape))

    def _scopes_binding(self, job: Job) -> list[Scope]:
        """A job within its team's guarantee is not held for jobs of other teams in the department."""
        state, demand, teams = self._state, job.demand, job.demand.path
        if state.is_guaranteed(demand):
            teams = (state.snapshot.guarantees(demand.path, demand.series)[-1].team,)
        own = [user_scope(demand.user), *[member_scope(demand.user, demand.path)] * (self._cap(job) is not None)]
        return [*own, *(t for t in teams if not is_waived(job, t, GateCode.CONCURRENT_GPUS))]

    def _cap(self, job: Job) -> int | None:
        team = self._state.snapshot.config.teams.get(job.demand.team or "")
        return team.cap_of(job.demand.user) if team and not is_waived(job, team.key, GateCode.MEMBER_GPUS) else None

    def _limits(self, holder: Job, scope: Scope) -> Iterator[tuple[TallyKey, int]]:
        state, demand = self._state, holder.demand
        if scope == member_scope(demand.user, demand.path):
            if (cap := self._cap(holder)) is not None:
                yield (scope, None), cap
            return
        if scope not in demand.path:
            user = state.snapshot.config.users.get(demand.user)
            quota = (user and user.role is not Role.ADMIN and user.quota) or Quota()
            for series, part in (None, quota), (demand.series, quota.series.get(demand.series)):
                if part and part.max_concurrent_gpus is not None:
                    yield (scope, series), part.max_concurrent_gpus
            return
        guarantees = state.snapshot.guarantees(demand.path, demand.series)
        own = next((own for own in guarantees if own.team == scope), None)
        if own is None or is_waived(holder, scope, GateCode.CONCURRENT_GPUS):
            return
        # Room under the guarantee is what lets it reclaim. Once its team borrows, they all wait as borrowers.
        wants_guarantee = own is guarantees[-1] and (demand.no_borrow or own.room(state.tally.gpus) >= 0)
        if wants_guarantee or not state.settings.preemption:
            yield from own.limits
        if own.borrow_limit is not None and state.settings.preemption:
            yield from ((key, limit + own.borrow_limit) for key, limit in own.limits)

    def _may_hold(self, holder: Job, scope: Scope) -> bool:
        """It waits only for GPUs or for limits that it could fit, and for none narrower than this one."""
        path = holder.demand.path
        as_wide = path[: path.index(scope) + 1] if scope in path else (*path, None)
        codes = TEAM_GPU_LIMITS if scope in path else TEAM_GPU_LIMITS | {GateCode.MEMBER_GPUS}
        return all(
            (inner := limit.inner or limit).code in codes
            and limit.team in as_wide
            and holder.demand.gpus <= (inner.limit or 0)
            for limit in self._state.limits(holder)
        )
