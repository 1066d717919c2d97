"""The one place where the backend's reports are committed."""

from collections.abc import Collection

from backends.interface import AttemptId, Phase, Report
from policy.model.jobs import EndedBy
from policy.model.transitions import Checkpointed, Resumed, Stopped
from policy.model.units import SECOND
from scheduler.applier import Check
from scheduler.metrics import WAIT_SECONDS
from services.core.change import Change
from services.core.cluster import Cluster
from services.hardware.node_health import NodeHealth
from services.jobs.checkpoints import last_checkpoints
from services.jobs.lifecycle import lifecycle
from services.operations.restores import last_restored_at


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
