"""The bargain: a job that can resume may go ahead now, and gives way later."""

from policy.model.config import Settings
from policy.model.jobs import Job
from policy.model.units import MAX_DURATION_US, Instant


def turn_us(job: Job, settings: Settings) -> int:
    """It doubles each time that the job gives way, so a job of any length is paused only a few times."""
    return max(settings.min_runtime_us, min((settings.turn_us or 0) << job.yields, MAX_DURATION_US))


def due_at(job: Job, settings: Settings) -> Instant | None:
    """From when a waiting job is due a turn. None if never again."""
    if not job.has_run:
        return job.submitted_at
    return None if settings.reserve_after_us is None else job.entered_queue_at + settings.reserve_after_us


def ends_within(job: Job, span_us: int) -> bool:
    return job.time_left_us is not None and job.time_left_us <= span_us


def may_take_turn(job: Job, settings: Settings, *, has_guarantee: bool) -> bool:
    """A job under no guarantee is never borrowing, so it would keep for ever what it took."""
    return (job.demand.gives_way and has_guarantee) or ends_within(job, settings.turn_us or 0)
