"""A longer time limit for jobs that have not met theirs yet."""

from collections.abc import Sequence

from sqlalchemy import select

from policy.model.approvals import ApprovalState
from policy.model.errors import Invalid
from policy.model.jobs import EndedBy, Job
from policy.model.transitions import Extended
from policy.model.units import format_duration
from policy.scheduling.snapshot import Snapshot
from policy.scheduling.turns import may_take_turn
from services.core.access import Caller
from services.core.errors import Conflict, Forbidden
from services.core.job_records import JobRecord
from services.jobs.control import check_count, controlled
from services.jobs.drafts import check_time_limit
from services.jobs.lifecycle import lifecycle
from store.tables import approvals


async def extend(caller: Caller, ids: Sequence[int], limit_us: int) -> list[JobRecord]:
    """To a new total, so that asking twice does no more than asking once."""
    check_count(ids)
    async with caller.cluster.change(caller.username) as change, lifecycle(change, ids) as steps:
        check_time_limit(caller, limit_us)
        is_open = approvals.c.state == ApprovalState.PENDING
        asked = set(
            await change.connection.scalars(select(approvals.c.job_id).where(is_open, approvals.c.job_id.in_(ids)))
        )
        for record in controlled(caller, "extend", ids, steps.jobs):
            if record.is_finished:
                raise Conflict(f"Job {record.id} has ended. `allot retry {record.id} --continue` goes on from there.")
            job = change.snapshot.jobs[record.id]
            old_us = _present_limit(job, limit_us)
            if limit_us > old_us:
                if not caller.is_admin and (
                    why := _why_admin_only(job, limit_us, change.snapshot, has_asked=job.id in asked)
                ):
                    raise Forbidden(f"Only an admin may extend job {job.id}: {why}.")
                steps.apply(job.id, Extended(limit_us))
                before, after = ({"timeLimit": format_duration(us)} for us in (old_us, limit_us))
                change.audit("job.extended", str(job.id), f"Extended job {job.id}", before=before, after=after)
    return [steps.jobs[id] for id in dict.fromkeys(ids)]


def _present_limit(job: Job, wanted_us: int) -> int:
    if job.time_limit_us is None:
        raise Conflict(f"Job {job.id} has no time limit.")
    if wanted_us < job.time_limit_us:
        present = format_duration(job.time_limit_us)
        raise Invalid(f"Job {job.id} may run for {present} already. Give the new total.", field="timeLimit")
    if job.run and job.run.ended_by is EndedBy.TIME_LIMIT:
        raise Conflict(f"Job {job.id} has met its limit. `allot retry {job.id} --continue` goes on once it has ended.")
    return job.time_limit_us


def _why_admin_only(job: Job, limit_us: int, snapshot: Snapshot, *, has_asked: bool) -> str | None:
    """What it was given, or may have been, because its limit was short."""
    demand, settings = job.demand, snapshot.config.settings
    if job.waivers or has_asked:
        return "its exception was asked for with this time limit"
    if job.run and job.run.is_guest and not demand.gives_way:
        return "it runs on GPUs that are reserved for another job, because it was to end in time"
    if settings.takes_turns and (job.run or job.hold):
        has_guarantee = bool(snapshot.guarantees(demand.path, demand.series))
        before, after = (
            may_take_turn(each, settings, has_guarantee=has_guarantee)
            for each in (job, job._replace(time_limit_us=limit_us))
        )
        return "it may have gone ahead as a job of at most one turn" if before and not after else None
    return None
