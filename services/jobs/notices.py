"""What a job's submitter is told when it ends, or the system or another person does something to it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from policy.model.approvals import enabled_admins
from policy.model.arrays import array_name
from policy.model.jobs import SYSTEM_PAUSES, EndedBy, JobState
from policy.model.text import count
from policy.model.units import Instant, format_duration, to_datetime
from policy.model.wording import local_time
from policy.scheduling.plan_state import Stop
from services.core.change import Change, NotificationKind
from services.core.job_records import JobRecord

_STARTS_OVER = "It will run again by itself, and starts over unless it reads what it saved in its run directory."
_WHY_PAUSED = {
    EndedBy.WINDOW: "the time window of {series} closed",
    EndedBy.DRAINED: "its nodes are being drained for maintenance",
    EndedBy.YIELDED: "it is resumable, and gave way to job {taker}",
    EndedBy.BOOKED: "team {team} has booked its {series} GPUs",
    EndedBy.MOVED: "it is moving to other nodes, so that job {taker} finds its GPUs together",
    EndedBy.NODE_FAULT: "a GPU that it was using has failed",
}
_FAILURES: dict[EndedBy | None, str] = {
    EndedBy.TIME_LIMIT: "reached its time limit, and failed.",
    EndedBy.WATCHDOG: "was stopped for using more GPUs than it declared.",
    EndedBy.LOST: "failed, as its node or process vanished.",
    EndedBy.NODE_FAULT: "failed, as its node or a GPU of it did.",
    EndedBy.UNMET: "can never start, as what it waited for did not succeed.",
}
_OUTCOMES = JobState.SUCCEEDED, JobState.FAILED, JobState.CANCELLED


def paused(change: Change, job: JobRecord, stop: Stop) -> None:
    data: dict[str, object] = {"series": job.series}
    taker, what_next = stop.taker and stop.taker.id, _STARTS_OVER
    if job.checkpoint_at is not None:
        saved_at = local_time(job.checkpoint_at, change.config.settings)
        what_next = f"It will run again by itself, and last reported a checkpoint at {saved_at}."
        data["checkpointAt"] = to_datetime(job.checkpoint_at).isoformat()
    if stop.reclaimed_for:
        team, kind = change.config.teams[stop.reclaimed_for], NotificationKind.JOB_RECLAIMED
        data |= {"team": team.key, "teamName": team.display_name}
        summary = f"Paused job {job.id} of team {job.team} for job {taker} of team {team.key}"
        change.audit("job.reclaimed", str(job.id), summary, after={"taker": taker, "team": team.key})
    else:
        kind, data["cause"] = NotificationKind.JOB_PAUSED, str(stop.ended_by)
        if taker:
            data["taker"], done = taker, stop.ended_by.lower()
            change.audit(f"job.{done}", str(job.id), f"Job {job.id} {done} for job {taker}", after={"taker": taker})
        if booking := stop.booking:
            data["team"], summary = booking.team, f"Paused job {job.id} for booking {booking.id} of team {booking.team}"
            change.audit("job.booked", str(job.id), summary, after={"booking": booking.id, "team": booking.team})
    if job.interactive:
        _tell(change, job, kind, f"is ending. {job.message}", data | {"interactive": True})
    else:
        _tell(change, job, kind, f"was paused: {_why_paused(change, stop)}. {what_next}", data)


def interrupted(change: Change, stop: Stop) -> str:
    return f"It had to stop, as {_why_paused(change, stop)}. An interactive job does not start again."


def _why_paused(change: Change, stop: Stop) -> str:
    series = stop.job.demand.series
    if not stop.reclaimed_for:
        names = {"series": series, "taker": stop.taker and stop.taker.id, "team": stop.booking and stop.booking.team}
        return _WHY_PAUSED[stop.ended_by].format(**names)
    team = change.config.teams[stop.reclaimed_for]
    named = team.key if team.display_name == team.key else f"{team.display_name} ({team.key})"
    return f"team {named} needed the {series} GPUs that it had borrowed"


def ended(change: Change, job: JobRecord, cause: EndedBy | None) -> None:
    """Not of what a person did, or of what they have been told already. Its message is for its own page."""
    code = job.attempts[-1].exit_code if job.attempts else None
    if job.state is JobState.SUCCEEDED and cause is not EndedBy.CLOSED:
        kind, news = NotificationKind.JOB_ENDED, "succeeded."
    elif job.state is JobState.FAILED or cause is EndedBy.UNMET:
        exited = "failed." if code is None else f"failed with exit code {code}."
        kind, news = NotificationKind.JOB_FAILED, _FAILURES.get(cause, exited)
    elif cause is EndedBy.IDLE:
        kind, news = NotificationKind.JOB_ENDED, "was ended, as nobody had used it for too long."
    else:
        return
    _tell(change, job, kind, news, {"state": job.state, "cause": cause, "exitCode": code})


def array_ended(change: Change, first: JobRecord, states: Counter[JobState], *, is_unmet: bool) -> None:
    is_sweep = first.array_index is None
    name, counts = array_name(first.name, is_sweep), {state.lower(): states[state] for state in _OUTCOMES}
    outcome = ", ".join(f"{number:,} {state}" for state, number in counts.items() if number)
    message = f"{'Sweep' if is_sweep else 'Array'} {first.id} ({name}) has ended: {outcome}."
    kind = NotificationKind.JOB_FAILED if states[JobState.FAILED] or is_unmet else NotificationKind.JOB_ENDED
    data = {"jobName": name, "array": "SWEEP" if is_sweep else "ARRAY", "unmet": is_unmet, **counts}
    change.notify([first.username], kind, message + " What it waited for did not succeed." * is_unmet, data, first.id)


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
    if job.interactive and job.is_finished:
        return  # The notice of its failure says so.
    outcome = "That has happened too often, so it has failed." if job.is_finished else "It has been queued again."
    _tell(change, job, NotificationKind.JOB_LOST, f"lost its node or process. {outcome}", {"failed": job.is_finished})


def node_failed(change: Change, job: JobRecord) -> None:
    news = "failed through a fault of its node, and not of its own. It has been queued again."
    _tell(change, job, NotificationKind.JOB_LOST, news, {"failed": False, "cause": EndedBy.NODE_FAULT})


def sent_again(change: Change, job: JobRecord, new_id: int) -> None:
    news = f"failed on a node on which other people's jobs failed too. It has been sent again, as job {new_id}."
    data = {"failed": False, "cause": EndedBy.NODE_FAULT, "retry": str(new_id)}
    _tell(change, job, NotificationKind.JOB_LOST, news, data)


def suspected(change: Change, job: JobRecord, faults: int) -> None:
    why = f"its node or GPUs have failed {faults} times in a row, and it may be the cause"
    message = f"Job {job.id} ({job.name}) is paused until someone resumes it: {why}."
    data = {"jobName": job.name, "cause": EndedBy.NODE_FAULT, "faults": faults}
    people = sorted({job.username, *enabled_admins(change.config)})
    change.notify(people, NotificationKind.JOB_SET_ASIDE, message, data, job.id)
    change.audit("job.set_aside", str(job.id), f"Set job {job.id} aside after {faults} faults of its nodes")


def idle(change: Change, job: JobRecord, idle_us: int, pauses_at: Instant | None) -> None:
    """With no `pauses_at`, it has been paused."""
    span = format_duration(idle_us)
    data = {"idleFor": span, "pausesAt": pauses_at and to_datetime(pauses_at).isoformat()}
    if pauses_at is None:
        news = f"was paused, as all its GPUs were idle for {span}. It stays paused until someone resumes it."
    else:
        when = local_time(pauses_at, change.config.settings)
        news = f"has left all its GPUs idle for {span}. Unless it uses them, it will be paused at {when}."
    _tell(change, job, NotificationKind.JOB_IDLE, news, data)


def _tell(change: Change, job: JobRecord, kind: NotificationKind, news: str, data: Mapping[str, object]) -> None:
    change.notify([job.username], kind, f"Job {job.id} ({job.name}) {news}", {"jobName": job.name, **data}, job.id)
