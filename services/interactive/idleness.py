"""When an interactive job was last used, and ending those that nobody uses."""

from sqlalchemy import func, literal, select, update

from policy.model.jobs import EndedBy, JobState
from policy.model.transitions import Stopped
from policy.model.units import Instant, format_duration
from services.core.cluster import Cluster
from services.jobs.lifecycle import lifecycle
from store.tables import jobs
from store.tables.base import Timestamp

_job = jobs.c


async def mark_used(cluster: Cluster, job_id: int, until: Instant) -> Instant:
    """Returns the latest use by anyone's channel, on any server."""
    latest = func.greatest(_job.active_at, literal(until, Timestamp))
    marking = update(jobs).where(_job.id == job_id).values(active_at=latest).returning(_job.active_at)
    return int(await cluster.database.scalar(marking))


async def end_idle_jobs(cluster: Cluster, term: int) -> int:
    if (timeout_us := cluster.config.settings.idle_timeout_us) is None:
        return 0
    since = cluster.now() - timeout_us
    placed = (job for series in cluster.snapshot.placed.values() for job in series.values())
    old = [job.id for job in placed if job.interactive and job.run and (job.run.started_at or since) < since]
    unused = select(_job.id).where(_job.id.in_(old), _job.active_at.is_(None) | (_job.active_at < since))
    if not old or not (idle := [id for (id,) in await cluster.database.rows(unused)]):
        return 0
    message = f"No shell or forwarded port of it was used for {format_duration(timeout_us)}."
    async with cluster.change(None, term=term) as change, lifecycle(change, idle) as steps:
        running = [id for id in idle if steps.jobs[id].state is JobState.RUNNING]
        for id in running:
            steps.apply(id, Stopped(EndedBy.IDLE, message))
    return len(running)
