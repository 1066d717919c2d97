"""Background tasks."""

from policy.model.units import Instant
from schema.base import Time, about, object_type, time_of
from services.operations import background_tasks


@object_type
class BackgroundTask:
    """Something that the leading server does again and again."""

    name: str = about("Such as watchdog or storage.")
    every_seconds: float = about("The longest pause between two runs. Some tasks also run when something changes.")
    last_started_at: Time | None = about("When the last complete run began.")
    last_ended_at: Time | None = about("When it ended.")
    succeeded: bool | None = about("Whether it went well. Null before the first run.")
    outcome: str | None = about("What it did, or why it failed, in a few words.")
    blind: bool = about("For the watchdog: whether its last run could not see the GPUs, and so could find nothing.")
    next_run_at: Time = about("When the next run is due. In the past while it runs, or while no server leads.")
    requested: bool = about("Whether a run that an admin asked for has yet to end.")

    @classmethod
    def of(cls, task: background_tasks.TaskStatus, now: Instant) -> "BackgroundTask":
        return cls(
            name=task.name,
            every_seconds=task.every_seconds,
            last_started_at=time_of(task.started_at),
            last_ended_at=time_of(task.ended_at),
            succeeded=task.succeeded,
            outcome=task.outcome,
            blind=task.outcome == background_tasks.WATCHDOG_IS_BLIND,
            next_run_at=Time(task.next_run_at(now)),
            requested=task.requested_revision is not None,
        )
