"""A team's owners order its waiting jobs."""

from collections.abc import Sequence

from sqlalchemy import bindparam, update

from policy.model.errors import Invalid
from policy.model.jobs import JobState
from policy.model.text import count
from policy.scheduling.order import Order
from services.core.access import Caller
from services.core.change import Change, Topic
from services.core.errors import Conflict, Forbidden
from services.core.job_records import find_job
from services.core.paging import MAX_PAGE
from store.tables import jobs

_MOVE = update(jobs).where(jobs.c.id == bindparam("job_id"))


async def move_jobs(caller: Caller, ids: Sequence[int], *, last: bool) -> None:
    """In the order given, before or after the other waiting jobs of their team."""
    if not 0 < len(ids) <= MAX_PAGE or len(set(ids)) < len(ids):
        raise Invalid(f"ids: name from 1 to {MAX_PAGE} jobs, each once.", field="ids")
    async with caller.cluster.change(caller.username) as change:
        team, *others = {await _team_of(caller, change, id) for id in ids}
        if others:
            raise Invalid("ids: these jobs are not all of one team.", field="ids")
        if not (places := Order(change.snapshot, change.now).moved(team, ids, last=last)):
            return
        rows = [{"job_id": id, "place": place, "revision": change.revision} for id, place in places.items()]
        await change.connection.execute(_MOVE, rows)
        change.touch(Topic.JOBS)
        summary = f"Put {count(len(ids), 'job')} {'last' if last else 'first'} in team {team}"
        change.audit("team.ordered", team, summary, after={"last" if last else "first": list(ids)})


async def _team_of(caller: Caller, change: Change, id: int) -> str:
    job = change.snapshot.jobs.get(id)
    path = job.demand.path if job else (await find_job(change.connection, id)).team_path
    if not (path and caller.oversees(path)):
        raise Forbidden(f"Only the owners of a job's team may move it, and job {id} is not of a team of yours.")
    if job is None or job.state is not JobState.QUEUED or job.is_deferred:
        raise Conflict(f"Job {id} has no place in the queue: it is not waiting, or waits for a time or for other jobs.")
    return path[-1]
