"""What a job's submitter is told when the system or another person does something to it."""

from collections.abc import Mapping, Sequence

from policy.model.jobs import SYSTEM_PAUSES, EndedBy
from policy.model.units import to_datetime
from policy.model.wording import count, local_time
from policy.scheduling.plan_state import Stop
from services.core.change import Change, NotificationKind
from services.core.job_records import JobRecord

_STARTS_OVER = "It will run again by itself, and starts over unless it reads what it saved in its run directory."
_WHY_PAUSED = {
    EndedBy.WINDOW: "the time window of {series} closed",
    EndedBy.DRAINED: "its nodes are being drained for maintenance",
    EndedBy.YIELDED: "it is resumable, and gave way to job {taker}",
    EndedBy.MOVED: "it is moving to other nodes, so that job {taker} finds its GPUs together",
}


def paused(change: Change, job: JobRecord, stop: Stop) -> None:
    data: dict[str, object] = {"series": job.series}
    taker, outlook = stop.taker and stop.taker.id, _STARTS_OVER
    if job.checkpoint_at is not None:
        saved_at = local_time(job.checkpoint_at, change.config.settings)
        outlook = f"It will run again by itself, and last reported a checkpoint at {saved_at}."
        data["checkpointAt"] = to_datetime(job.checkpoint_at).isoformat()
    if stop.reclaimed_for:
        team = change.config.teams[stop.reclaimed_for]
        named = team.key if team.display_name == team.key else f"{team.display_name} ({team.key})"
        kind, why = NotificationKind.JOB_RECLAIMED, f"team {named} needed the {job.series} GPUs that it had borrowed"
        data |= {"team": team.key, "teamName": team.display_name}
        summary = f"Paused job {job.id} of team {job.team} for job {taker} of team {team.key}"
        change.audit("job.reclaimed", str(job.id), summary, after={"taker": taker, "team": team.key})
    else:
        kind, why = NotificationKind.JOB_PAUSED, _WHY_PAUSED[stop.ended_by].format(series=job.series, taker=taker)
        data["cause"] = str(stop.ended_by)
        if taker:
            data["taker"], done = taker, stop.ended_by.lower()
            change.audit(f"job.{done}", str(job.id), f"Job {job.id} {done} for job {taker}", after={"taker": taker})
    _tell(change, job, kind, f"was paused: {why}. {outlook}", data)


def resumed_if_paused(change: Change, job: JobRecord) -> None:
    if len(job.attempts) > 1 and job.attempts[-2].ended_by in SYSTEM_PAUSES:
        data = {"attempt": len(job.attempts)}
        _tell(change, job, NotificationKind.JOB_RESUMED, f"is running again, as attempt {len(job.attempts)}.", data)


def stopped_by_another(change: Change, jobs: Sequence[JobRecord], done: str) -> None:
    """One notice for each submitter, however many jobs."""
    for username in sorted({job.username for job in jobs} - {change.actor}):
        first, *others = (job for job in jobs if job.username == username)
        more = f", with {count(len(others), 'other job')} of yours" if others else ""
        data = {"by": change.actor, "done": done, "count": 1 + len(others)}
        _tell(change, first, NotificationKind.JOB_STOPPED, f"was {done} by {change.actor}{more}.", data)


def lost(change: Change, job: JobRecord) -> None:
    outcome = "That has happened too often, so it has failed." if job.is_finished else "It has been queued again."
    _tell(change, job, NotificationKind.JOB_LOST, f"lost its node or process. {outcome}", {"failed": job.is_finished})


def _tell(change: Change, job: JobRecord, kind: NotificationKind, news: str, data: Mapping[str, object]) -> None:
    change.notify([job.username], kind, f"Job {job.id} ({job.name}) {news}", {"jobName": job.name, **data}, job.id)
