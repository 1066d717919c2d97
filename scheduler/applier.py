"""The one place where plans and the backend's reports are committed."""

from collections.abc import Collection
from itertools import islice

from backends.interface import AttemptId, Report, Share
from policy.model.jobs import EndedBy
from policy.model.units import SECOND
from policy.scheduling.plan import Plan
from policy.scheduling.plan_state import Start
from scheduler.metrics import WAIT_SECONDS
from scheduler.tasks.discovery import rest_unfit_nodes
from services.core.cluster import Cluster
from services.core.job_records import JobRecord
from services.jobs.lifecycle import lifecycle


async def record_reports(cluster: Cluster, term: int, reports: Collection[Report]) -> None:
    async with cluster.change(None, term=term) as change:
        current = [report for report in reports if is_open(cluster, report.attempt)]
        async with lifecycle(change, (report.attempt.job_id for report in current)) as steps:
            yet_to_run = [job for job in steps.jobs.values() if job.attempts[0].started_at is None]
            for report in current:
                steps.observe(steps.jobs[report.attempt.job_id], report)
        unfit = [(steps.jobs[report.attempt.job_id].series, report) for report in current if report.unfit_nodes]
        for series in dict(unfit):
            await rest_unfit_nodes(change, series, (report for its, report in unfit if its == series))
    for job in yet_to_run:
        if (started_at := job.attempts[0].started_at) is not None:
            WAIT_SECONDS.labels(job.series).observe((started_at - job.submitted_at) / SECOND)


def is_open(cluster: Cluster, attempt: AttemptId) -> bool:
    known = cluster.mirror.open_attempts.get(attempt.job_id)
    return known is not None and known.number == attempt.number


async def apply_plan(cluster: Cluster, term: int) -> list[JobRecord]:
    """Returns the jobs that are now starting. The plan is taken under the lock, so it cannot be out of date."""
    async with cluster.change(None, term=term) as change:
        plan = cluster.current_plan()
        async with lifecycle(change, _jobs_in(plan)) as steps:
            for stop in plan.stops:
                job = steps.jobs[stop.job.id]
                if stop.ended_by is EndedBy.TIME_LIMIT:
                    steps.stop_at_time_limit(job)
                else:
                    steps.pause(job, stop.ended_by, steps.jobs[stop.taker.id] if stop.taker else None)
            for id, nodes in plan.holds.items():
                steps.hold(steps.jobs[id], nodes)
            gpus = _Gpus(cluster)
            for start in plan.starts:
                steps.start(steps.jobs[start.job.id], gpus.give(start), start.overlooked)
    return [steps.jobs[start.job.id] for start in plan.starts]


def _jobs_in(plan: Plan) -> set[int]:
    takers = {stop.taker.id for stop in plan.stops if stop.taker}
    return {*plan.holds, *takers, *(start.job.id for start in plan.starts), *(stop.job.id for stop in plan.stops)}


class _Gpus:
    """The plan counts GPUs; this names them."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._taken: dict[tuple[str, str], set[int]] = {}

    def give(self, start: Start) -> tuple[Share, ...]:
        demand, shares = start.job.demand, []
        pool = self._cluster.snapshot.pools[demand.series]
        for name in start.nodes:
            node, key = pool.series.nodes[pool.index[name]], (demand.series, name)
            taken = self._taken.setdefault(key, set(self._cluster.mirror.taken_devices[key]))
            free = (gpu for gpu in node.devices or range(node.gpus) if gpu not in taken)
            shares.append(Share(name, tuple(islice(free, demand.gpus // len(start.nodes)))))
            taken.update(shares[-1].devices)
        return tuple(shares)
