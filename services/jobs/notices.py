"""What a job's submitter is told when the system or another person does something to it."""

from collections.abc import Mapping, Sequence

from policy.model.jobs import SYSTEM_PAUSES, EndedBy
from policy.model.wording import count
from services.core.change import Change, NotificationKind
from services.core.job_records import JobRecord

_RUNS_AGAIN = "It will run again by itself, and starts over unless it reads what it saved in its run directory."


def paused(change: Change, job: JobRecord, taker: JobRecord | None) -> None:
    if taker:
        team = change.config.teams[taker.team or ""]
        named = team.key if team.display_name == team.key else f"{team.display_name} ({team.key})"
        why = f"team {named} needed the {job.series} GPUs that it had borrowed"
        data = {"team": team.key, "teamName": team.display_name, "series": job.series}
        _tell(change, job, NotificationKind.JOB_RECLAIMED, f"was paused: {why}. {_RUNS_AGAIN}", data)
        summary = f"Paused job {job.id} of team {job.team} for job {taker.id} of team {team.key}"
        change.audit("job.reclaimed", str(job.id), summary, after={"taker": taker.id, "team": team.key})
        return
    closed = f"the time window of {job.series} closed"
    why = closed if job.paused_by is EndedBy.WINDOW else "its nodes are being drained for maintenance"
    data = {"cause": str(job.paused_by), "series": job.series}
    _tell(change, job, NotificationKind.JOB_PAUSED, f"was paused: {why}. {_RUNS_AGAIN}", data)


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
