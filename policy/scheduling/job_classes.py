"""Groups of waiting jobs that are alike, so that a pass checks each group once and not each job."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from policy.model.jobs import Demand, Job
from policy.model.reasons import GateCode, Reason
from policy.scheduling.guarantees import Guarantee
from policy.scheduling.placement import Shape
from policy.scheduling.tally import Tally, TallyKey, user_scope

_GPU_AND_JOB_LIMITS = (GateCode.CONCURRENT_JOBS, GateCode.CONCURRENT_GPUS, GateCode.BORROW_LIMIT)


def class_of(job: Job) -> Hashable:
    """The key of a job's class. Jobs of one class get the same verdict, and the first has waited longest."""
    return job.id if job.hold else (job.demand, job.has_run, job.waivers, job.requeued_at)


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


def obstacle_among(limits: Iterable[Reason], demand: Demand) -> Obstacle | None:
    found = [
        Obstacle(
            inner.code,
            (limit.team or user_scope(demand.user), inner.series),
            int(inner.limit or 0) - (inner.requested or 0),
        )
        for limit in limits
        if (inner := limit.inner or limit).code in _GPU_AND_JOB_LIMITS
    ]
    return min(found, key=lambda obstacle: _GPU_AND_JOB_LIMITS.index(obstacle.code), default=None)


@dataclass(slots=True, eq=False)
class JobClass:
    demand: Demand
    gpus: int
    rank: int
    """Lower goes first."""
    shape: Shape | None
    guarantee: Guarantee | None
    """The guarantee of the nearest team on its path that has a GPU limit."""
    jobs: list[Job] = field(default_factory=list)
    """In the order of submission."""
    obstacle: Obstacle | None = None
    """The limit that last blocked it. While that still blocks, later plans need not check the other gates."""
