"""A job's state machine. The server and the simulator both change jobs through `transition`."""

from typing import Any, NamedTuple

from policy.model.jobs import FINISHED_STATES, SYSTEM_PAUSES, EndedBy, Job, JobState, Placement, Run
from policy.model.units import Instant, format_duration

MAX_REQUEUES_AFTER_LOSS = 3
_FINAL_STOPS = {EndedBy.CANCELLED: JobState.CANCELLED, EndedBy.WATCHDOG: JobState.FAILED}


class Held(NamedTuple):
    nodes: Placement | None


class Placed(NamedTuple):
    nodes: Placement


class Began(NamedTuple):
    at: Instant


class Stopped(NamedTuple):
    cause: EndedBy
    message: str | None = None


class Resumed: ...


class Released(NamedTuple):
    """Its processes are gone. The fields mean the same as in a backend's report."""

    ended_at: Instant | None = None
    exit_code: int | None = None
    stopped: bool = False
    timed_out: bool = False
    message: str | None = None
    lost: bool = False
    earlier_losses: int = 0


Event = Held | Placed | Began | Stopped | Resumed | Released


def transition(job: Job, event: Event, now: Instant) -> tuple[Job, Run | None]:
    """The job after the event, and its attempt: the one that is open, or the one that the event has closed."""
    match event:
        case Held(nodes):
            job = job._replace(hold=nodes, held_since=now if nodes else None)
        case Placed(nodes):
            job = _enter(job, JobState.STARTING, run=Run(nodes, created_at=now))
        case Began(at):
            job = _begin(job, min(at, now))
        case Stopped():
            job = _stop(job, event, now)
        case Resumed():
            job = job._replace(auto_resume=True) if job.run else _enter(job, JobState.QUEUED, requeued_at=now)
        case Released():
            return _release(job, job.run, event, now) if job.run else (job, None)
    return job, job.run


def _enter(job: Job, state: JobState, **more: Any) -> Job:
    return job._replace(**{"paused_by": None, "auto_resume": False, **more}, state=state, hold=None, held_since=None)


def _begin(job: Job, at: Instant) -> Job:
    if (run := job.run) is None or run.started_at is not None:
        return job
    # Another machine's clock must not put the start before the decision, or after the stop.
    at = max(at, run.created_at)
    if run.stopped_at is None or at <= run.stopped_at:
        job = job._replace(run=run._replace(started_at=at))
    return _enter(job, JobState.RUNNING) if job.state is JobState.STARTING else job


def _stop(job: Job, event: Stopped, now: Instant) -> Job:
    cause = event.cause
    if job.run and job.run.stopped_at is None:
        job = job._replace(run=job.run._replace(stopped_at=max(now, job.run.started_at or 0), ended_by=cause))
    if cause is EndedBy.TIME_LIMIT:
        return job  # Its release decides how it ends: it may have finished in time, unseen.
    if cause in _FINAL_STOPS:
        return _enter(job, _FINAL_STOPS[cause], ended_at=now, message=event.message)
    return _enter(job, JobState.PAUSED, paused_by=cause, auto_resume=cause in SYSTEM_PAUSES)


def _release(job: Job, run: Run, event: Released, now: Instant) -> tuple[Job, Run]:
    end, cause = min(at for at in (event.ended_at, run.stopped_at, now) if at is not None), run.ended_by
    start = run.created_at if run.started_at is None else run.started_at
    if run.started_at is not None and job.time_left_us is not None:
        end = min(end, start + job.time_left_us)
    end = max(start, end)
    job = job._replace(run=None, used_us=job.used_us + (0 if run.started_at is None else end - start))
    if job.state in FINISHED_STATES:
        return job, run._replace(stopped_at=end)
    interrupted = event.lost or (event.stopped and cause is not None)
    if event.timed_out or (interrupted and (job.time_left_us == 0 or cause is EndedBy.TIME_LIMIT)):
        message = f"It reached its time limit of {format_duration(job.time_limit_us or 0)}."
        job, cause = _enter(job, JobState.FAILED, ended_at=end, message=message), EndedBy.TIME_LIMIT
    elif not interrupted:
        state = JobState.SUCCEEDED if event.exit_code == 0 else JobState.FAILED
        job, cause = _enter(job, state, ended_at=end, message=event.message), EndedBy.FINISHED
    elif cause is None and event.earlier_losses >= MAX_REQUEUES_AFTER_LOSS:
        message = f"Its node or process vanished {event.earlier_losses + 1} times."
        job = _enter(job, JobState.FAILED, ended_at=now, message=message)
    elif cause is None or job.auto_resume:
        job = _enter(job, JobState.QUEUED, requeued_at=now)
    return job, run._replace(stopped_at=end, ended_by=cause or EndedBy.LOST)
