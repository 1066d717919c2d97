"""The one place where plans are committed."""

import logging
from collections.abc import Callable
from itertools import islice, repeat

from backends.interface import Share
from policy.model.jobs import Placement, Size
from policy.model.transitions import Held
from policy.scheduling.plan import Plan
from policy.scheduling.plan_state import Start, Stop
from services.core.change import Change
from services.core.cluster import Cluster
from services.core.job_records import JobRecord
from services.jobs.lifecycle import lifecycle

log = logging.getLogger(__name__)

Check = Callable[[], None]
"""Called under the lock. It raises if the change must not be made."""


async def apply_plan(cluster: Cluster, term: int, check: Check = lambda: None) -> list[JobRecord]:
    """Returns the jobs that are now starting. The plan is taken under the lock, so it cannot be out of date."""
    async with cluster.change(None, term=term) as change:
        check()
        plan = cluster.current_plan()
        plan.remember_searches()
        started = await _carry_out(cluster, change, plan.stops, plan.holds, plan.starts)
    _log_decisions(plan)
    return started


async def find_culprits(cluster: Cluster, term: int) -> dict[int, Exception]:
    """The jobs whose part of the present plan fails by itself. Nothing is changed."""
    found = {}
    async with cluster.change(None, term=term) as change:
        plan = cluster.current_plan()
        parts: list[tuple[int, list[Stop], dict[int, Placement | None], list[Start]]] = [
            *((stop.job.id, [stop], {}, []) for stop in plan.stops),
            *((id, [], {id: nodes}, []) for id, nodes in plan.holds.items()),
            *((start.job.id, [], {}, [start]) for start in plan.starts),
        ]
        for id, stops, holds, starts in parts:
            trial = await change.connection.begin_nested()
            try:
                await _carry_out(cluster, change, stops, holds, starts)
            except Exception as error:
                found[id] = error
            await trial.rollback()
        change.topics.clear()
    return found


async def _carry_out(
    cluster: Cluster, change: Change, stops: list[Stop], holds: dict[int, Placement | None], starts: list[Start]
) -> list[JobRecord]:
    ids = {*holds, *(start.job.id for start in starts), *(stop.job.id for stop in stops)}
    async with lifecycle(change, ids, programs=bool(starts)) as steps:
        for stop in stops:
            steps.stop(stop)
        for id, nodes in holds.items():
            steps.apply(id, Held(nodes))
        gpus = _GpuAllocator(cluster)
        return [steps.start(start, gpus.allocate(start)) for start in starts]


def _log_decisions(plan: Plan) -> None:
    for stop in plan.stops:
        if stop.taker and stop.reclaimed_for:
            log.info("Reclaiming job %d for job %d", stop.job.id, stop.taker.id)
        elif stop.taker:
            log.info("Pausing job %d for job %d: %s", stop.job.id, stop.taker.id, stop.ended_by)
        else:
            log.info("Stopping job %d: %s", stop.job.id, stop.ended_by)
    for id, nodes in plan.holds.items():
        log.info("Job %d now holds GPUs on %s", id, ", ".join(nodes or ["no node"]))
    for start in plan.starts:
        log.info("Starting job %d with %d GPUs on %s", start.job.id, start.job.demand.gpus, ", ".join(start.nodes))


class _GpuAllocator:
    """A plan says how many GPUs a job gets on each node. This picks their indexes."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._taken: dict[tuple[str, str], set[int]] = {}

    def allocate(self, start: Start) -> tuple[Share, ...]:
        demand, shares = start.job.demand, []
        pool = self._cluster.snapshot.pools[demand.series]
        for name, size in zip(start.nodes, start.sizes or repeat(Size()), strict=False):
            node, key = pool.series.nodes[pool.index[name]], (demand.series, name)
            taken = self._taken.setdefault(key, set(self._cluster.mirror.taken_devices[key]))
            free = (gpu for gpu in node.indexes if gpu not in taken and gpu not in pool.cordons.get(name, ()))
            shares.append(Share(name, tuple(islice(free, demand.gpus // len(start.nodes))), size))
            taken.update(shares[-1].devices)
        return tuple(shares)
