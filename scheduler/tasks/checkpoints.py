"""The background task that hears of checkpoints."""

from policy.model.text import count
from scheduler.tasks.runner import BackgroundTask, TaskContext
from services.jobs.checkpoints import record_checkpoints


async def _record(context: TaskContext) -> str:
    return f"Recorded {count(await record_checkpoints(context.cluster, context.term), 'checkpoint')}."


CHECKPOINTS = BackgroundTask("checkpoints", 5, _record)
