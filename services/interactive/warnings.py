"""What someone at a job's terminal should hear before it is taken from them."""

from collections.abc import Iterator

from policy.model.jobs import SYSTEM_PAUSES, Job
from policy.model.units import MINUTE, SECOND, Instant, format_duration
from policy.model.wording import local_time
from policy.scheduling.preemption.victims import reclaimable_from
from policy.scheduling.snapshot import Snapshot

_AHEAD_US = 5 * MINUTE


def warning_us(grace_us: int) -> int:
    """The part of an interactive job's grace that comes before SIGTERM."""
    return grace_us * 2 // 3


def warn_ahead_us(idle_timeout_us: int) -> int:
    return min(_AHEAD_US, idle_timeout_us // 2)


def warnings(snapshot: Snapshot, job: Job, now: Instant) -> Iterator[str]:
    """Those that hold now. Each keeps its wording, so that it need be said only once."""
    settings, run = snapshot.config.settings, job.run
    if run is None or run.stopped_at is None:
        if (since := reclaimable_from(snapshot, job, now)) is not None:
            yield f"Its team is borrowing: job {job.id} can be reclaimed from {local_time(since, settings)}."
        if (deadline := snapshot.deadlines.get(job.id)) and deadline - now < _AHEAD_US:
            yield f"Job {job.id} reaches its time limit at {local_time(deadline, settings)}. `allot extend` raises it."
    elif job.interactive and run.ended_by in SYSTEM_PAUSES:
        ahead = format_duration(warning_us(job.grace_under(settings)) // SECOND * SECOND)
        yield f"Save your work: job {job.id} ends in {ahead}. {job.message}"
    elif job.ended_at is None:
        yield f"Job {job.id} is being stopped."
    else:
        yield f"Job {job.id} is ending. {job.message or ''}".strip()
