"""The background task that gives back the GPUs of interactive jobs that nobody uses."""

from policy.model.text import count
from scheduler.tasks.runner import BackgroundTask, TaskContext
from services.interactive.idleness import end_idle_jobs


async def _end(context: TaskContext) -> str:
    return f"Ended {count(await end_idle_jobs(context.cluster, context.term), 'job')}."


IDLE_JOBS = BackgroundTask("idle-jobs", 5, _end)
