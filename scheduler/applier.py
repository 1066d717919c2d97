"""The one place where plans and the backend's reports are committed."""

import logging
from collections.abc import Callable, Collection
from itertools import islice, repeat

from backends.interface import AttemptId, Phase, Report, Share
from policy.model.jobs import EndedBy, Placement, Size
from policy.model.transitions import Checkpointed, Held, Resumed, Stopped
from policy.model.units import SECOND
from policy.scheduling.plan import Plan
from policy.scheduling.plan_state import Start, Stop
from scheduler.metrics import WAIT_SECONDS
from services.core.change import Change
from services.core.cluster import Cluster
from services.core.job_records import JobRecord
from services.hardware.node_health import NodeHealth
from services.jobs.checkpoints import last_checkpoints
from services.jobs.lifecycle import lifecycle
from services.operations.restores import last_restored_at

log = logging.getLogger(__name__)

Check = Callable[[], None]
"""Called under the lock. It raises if the change must not be made."""


async def record_reports(
    cluster: Cluster, term: int, reports: Collection[Report], health: NodeHealth, check: Check = lambda: None
) -> None:
    # Whether a job saves when signalled is decided as its attempt closes, so its last report must be in by then.
    saved = await last_checkpoints(cluster, (report.attempt.job_id for report in reports if report.stopped))
    async with cluster.change(None, term=term) as change:
        check()
        current = [report for report in reports if _is_news(cluster, report)]
        async with lifecycle(change, (report.attempt.job_id for report in current)) as steps:
            yet_to_run = [job.id for job in steps.jobs.values() if job.attempts[0].started_at is None]
            for id in saved.keys() & steps.jobs.keys():
                steps.apply(id, Checkpointed(saved[id]))
            blameless = await health.judge(change, steps.jobs, current)
            for id in await _stopped_before_a_restore(cluster, change, current):
                steps.apply(id, Stopped(EndedBy.RESTORED))
                steps.apply(id, Resumed())
            for report in current:
                steps.observe(report, node_fault=report.attempt in blameless)
    health.committed()
    for job in (steps.jobs[id] for id in yet_to_run):
        was_deferred = job.after or job.begin_at or job.throttle
        if (started_at := job.attempts[0].started_at) is not None and not was_deferred:
            WAIT_SECONDS.labels(job.series).observe((started_at - job.submitted_at) / SECOND)


async def _stopped_before_a_restore(cluster: Cluster, change: Change, reports: list[Report]) -> list[int]:
    """The backup does not know that these were told to stop, and one that saves and exits with 0 has not finished."""
    runs = {each.attempt.job_id: cluster.mirror.open_attempts[each.attempt.job_id] for each in reports if each.stopped}
    untold = {id: run.created_at for id, run in runs.items() if run.stopped_at is None}
    restored_at = untold and await last_restored_at(change.connection)
    return [id for id, created_at in untold.items() if restored_at and created_at <= restored_at]


def _is_news(cluster: Cluster, report: Report) -> bool:
    """A new leader hears of every running job again."""
    if not is_open(cluster, report.attempt):
        return False
    known = cluster.mirror.open_attempts[report.attempt.job_id]
    return report.phase is not Phase.RUNNING or known.started_at is None or report.message != known.message


def is_open(cluster: Cluster, attempt: AttemptId) -> bool:
    known = cluster.mirror.open_attempts.get(attempt.job_id)
    return known is not None and known.number == attempt.number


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
