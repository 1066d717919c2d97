"""Groups of waiting jobs that are alike, so that a pass checks each group once and not each job."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from policy.model.config import TeamPath
from policy.model.jobs import Demand, Job
from policy.model.reasons import GateCode, Reason
from policy.model.units import FOREVER, Instant
from policy.scheduling.bars import GPU_AND_JOB_LIMITS, Bar
from policy.scheduling.guarantees import Guarantee
from policy.scheduling.placement import Shape
from policy.scheduling.tally import Tally, TallyKey, member_scope, user_scope


def class_of(job: Job) -> Hashable:
    """The key of a job's class. Its jobs differ only in how long they have waited and in their time limits."""
    if job.hold:
        return job.id
    times = job.has_run, job.grace_us, job.time_limit_us is None
    return job.demand, job.may_finish, job.waivers, times, job.interactive, job.queued_as[0]


def place_number(job: Job) -> int:
    return job.place[1] if job.place else job.id


def group_of(job: Job) -> Hashable:
    """The key of a job's group, whose classes differ only in size and shape."""
    demand = job.demand
    return demand.user, demand.path, demand.project, demand.no_borrow, not demand.gpus, job.may_finish, job.waivers


class Obstacle(NamedTuple):
    """A GPU or job limit in a form that is quick to check again: it blocks while the use is above `max_used`."""

    code: GateCode
    key: TallyKey
    max_used: int

    def blocks(self, tally: Tally, may_reclaim: bool) -> bool:
        code, key, max_used = self
        if code is GateCode.CONCURRENT_JOBS:
            return tally.jobs[key[0]] > max_used
        return tally.gpus[key] > max_used and not (may_reclaim and code is GateCode.BORROW_LIMIT)


def obstacle_among(limits: Iterable[Reason], demand: Demand, *, any_size: bool = False) -> Obstacle | None:
    """With `any_size`, one that blocks even a job of one GPU."""
    found = []
    for limit in limits:
        if (inner := limit.inner or limit).code in GPU_AND_JOB_LIMITS:
            max_used = int(inner.limit or 0) - (1 if any_size else inner.requested or 0)
            if (inner.used or 0) > max_used:
                scope = limit.team or user_scope(demand.user)
                if inner.code is GateCode.MEMBER_GPUS:
                    scope = member_scope(demand.user, demand.path)
                found.append(Obstacle(inner.code, (scope, inner.series), max_used))
    return min(found, key=lambda obstacle: GPU_AND_JOB_LIMITS.index(obstacle.code), default=None)


@dataclass(slots=True, eq=False)
class ClassGroup:
    """While its `bar` or `obstacle` still blocks, a plan passes over all its classes at once."""

    user: str
    path: TeamPath
    guarantee: Guarantee | None
    """The guarantee of the nearest team on its path that has a GPU limit."""
    takes_no_gpu: bool = False
    classes: dict[Hashable, "JobClass"] = field(default_factory=dict)
    bar: Bar | None = None
    obstacle: Obstacle | None = None

    @property
    def any_job(self) -> Job:
        return next(iter(self.classes.values())).jobs[0]


@dataclass(slots=True, eq=False)
class JobClass:
    demand: Demand
    group: ClassGroup
    shape: Shape | None
    waiting_since: Instant = FOREVER
    """None of its jobs entered the queue before this."""
    shortest_us: int = FOREVER
    """None of its jobs has less time left."""
    jobs: list[Job] = field(default_factory=list)
    """By `place_number`: in the order of submission, unless they were moved."""
    obstacle: Obstacle | None = None
    """The limit that last blocked it. While that still blocks, later plans need not check the other gates."""

    def widen_bounds(self, job: Job) -> None:
        self.waiting_since = min(self.waiting_since, job.entered_queue_at)
        if job.time_left_us is not None:
            self.shortest_us = min(self.shortest_us, job.time_left_us)

    def renew_bounds(self) -> None:
        self.waiting_since = self.shortest_us = FOREVER
        for job in self.jobs:
            self.widen_bounds(job)
