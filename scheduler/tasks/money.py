"""The background tasks behind budgets, approvals and the webhook."""

from policy.model.wording import count, local_time
from scheduler.tasks.runner import BackgroundTask, TaskContext
from services.approvals.decisions import sweep_approvals
from services.billing.budgets import send_budget_notices
from services.core.change import Topic
from services.core.errors import Unavailable
from services.core.outbox import Webhook
from services.notifications.webhook.delivery import deliver_due, read_backlog


async def _send_budget_notices(context: TaskContext) -> str:
    return f"Sent {count(await send_budget_notices(context.cluster, context.term), 'notice')}."


async def _close_approvals(context: TaskContext) -> str:
    return f"Closed {count(await sweep_approvals(context.cluster, context.term), 'request')}."


BUDGET_NOTICES = BackgroundTask("budget-notices", 10, _send_budget_notices, frozenset({Topic.CONFIG, Topic.HISTORY}))
LAPSED_APPROVALS = BackgroundTask("lapsed-approvals", 10, _close_approvals, frozenset({Topic.JOBS, Topic.CONFIG}))


def webhook_task(webhook: Webhook) -> BackgroundTask:
    async def deliver(context: TaskContext) -> str:
        outcome = f"Delivered {count(await deliver_due(context.cluster, webhook), 'message')}."
        backlog = await read_backlog(context.cluster)
        if backlog.oldest_at is None or backlog.last_error is None:
            return outcome
        since = local_time(backlog.oldest_at, context.cluster.config.settings)
        raise Unavailable(f"{backlog.waiting:,} still to go, the oldest since {since}: {backlog.last_error}.")

    return BackgroundTask("webhook", 2, deliver, frozenset({Topic.APPROVALS, Topic.NOTIFICATIONS}))
