"""A job on which the server itself fails is set aside, so that all others go on."""

from sqlalchemy import update

from policy.model.approvals import enabled_admins
from policy.model.jobs import FINISHED_STATES, STATUS, EndedBy
from policy.model.transitions import Stopped, transition
from services.core.change import Change, NotificationKind, Topic
from store.tables import attempts, jobs


async def set_aside(change: Change, job_id: int, fault: str) -> bool:
    """Pause it until someone resumes it. This reads no row of the job, since one of them may be the cause."""
    job = change.snapshot.jobs.get(job_id)
    if job is None or job.paused_by is EndedBy.FAULT:
        return False
    if job.state not in FINISHED_STATES:
        job, run = transition(job, Stopped(EndedBy.FAULT), change.now)
        status = {name: getattr(job, name) for name in STATUS}
        await change.connection.execute(
            update(jobs).where(jobs.c.id == job_id).values(revision=change.revision, **status)
        )
        if run:
            its_open = update(attempts).where(attempts.c.job_id == job_id, attempts.c.released_at.is_(None))
            stop = {"stopped_at": run.stopped_at, "ended_at": run.ended_at, "ended_by": run.ended_by}
            await change.connection.execute(its_open.values(revision=change.revision, **stop))
        change.touch(Topic.JOBS)
    message = f"Job {job_id} was set aside, because the server failed on it with {fault}. The server's log says more."
    people = sorted({job.demand.user, *enabled_admins(change.config)})
    change.notify(people, NotificationKind.JOB_SET_ASIDE, message, {"fault": fault}, job_id)
    change.audit("job.set_aside", str(job_id), f"Set job {job_id} aside after {fault}")
    return True
