"""Waiting jobs that are alike, so that one verdict serves them all."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from policy.model.jobs import Demand, Job
from policy.model.reasons import GateCode, Reason
from policy.scheduling.guarantees import Guarantee
from policy.scheduling.placement import Shape
from policy.scheduling.tally import Tally, TallyKey, user_scope

_COUNTED = (GateCode.CONCURRENT_JOBS, GateCode.CONCURRENT_GPUS, GateCode.BORROW_LIMIT)


def class_of(job: Job) -> Hashable:
    """Waiting jobs with the same value here get the same verdict, and the first of them has waited longest."""
    return job.id if job.hold else (job.demand, job.has_run, job.waivers, job.requeued_at)


class Obstacle(NamedTuple):
    """A limit on GPUs or jobs, as one comparison: it blocks for as long as its count is above `most`."""

    code: GateCode
    key: TallyKey
    most: int

    def blocks(self, tally: Tally, may_reclaim: bool) -> bool:
        code, key, most = self
        if code is GateCode.CONCURRENT_JOBS:
            return tally.jobs[key[0]] > most
        return tally.gpus[key] > most and not (may_reclaim and code is GateCode.BORROW_LIMIT)


def obstacle_among(limits: Iterable[Reason], demand: Demand) -> Obstacle | None:
    found = [
        Obstacle(
            inner.code,
            (limit.team or user_scope(demand.user), inner.series),
            int(inner.limit or 0) - (inner.requested or 0),
        )
        for limit in limits
        if (inner := limit.inner or limit).code in _COUNTED
    ]
    return min(found, key=lambda obstacle: _COUNTED.index(obstacle.code), default=None)


@dataclass(slots=True, eq=False)
class JobClass:
    demand: Demand
    gpus: int
    rank: int
    """Lower goes first."""
    shape: Shape | None
    guarantee: Guarantee | None
    """That of the nearest team with a GPU limit."""
    jobs: list[Job] = field(default_factory=list)
    """In the order of submission."""
    obstacle: Obstacle | None = None
    """What last blocked it. Plans leave this note to save the next one from going through every gate."""
