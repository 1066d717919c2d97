"""The background tasks behind budgets, bills and approvals."""

from policy.model.text import count
from scheduler.tasks.runner import BackgroundTask, TaskContext
from services.approvals.decisions import sweep_approvals
from services.billing.day_sums import renew_day_sums
from services.billing.notices import send_budget_notices
from services.core.change import Topic


async def _send_budget_notices(context: TaskContext) -> str:
    return f"Sent {count(await send_budget_notices(context.cluster, context.term), 'notice')}."


async def _close_approvals(context: TaskContext) -> str:
    return f"Closed {count(await sweep_approvals(context.cluster, context.term), 'request')}."


BUDGET_NOTICES = BackgroundTask("budget-notices", 10, _send_budget_notices, frozenset({Topic.CONFIG, Topic.HISTORY}))
LAPSED_APPROVALS = BackgroundTask("lapsed-approvals", 10, _close_approvals, frozenset({Topic.JOBS, Topic.CONFIG}))
DAY_SUMS = BackgroundTask("day-sums", 600, lambda context: renew_day_sums(context.cluster), frozenset({Topic.HISTORY}))
