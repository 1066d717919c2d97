"""The background tasks that empty the outboxes."""

from policy.model.text import count
from policy.model.wording import local_time
from scheduler.tasks.runner import BackgroundTask, TaskContext
from services.core.change import Topic
from services.core.errors import Unavailable
from services.core.outbox import Webhook
from services.notifications.messages.delivery import Courier
from services.notifications.retries import Backlog


def webhook_task(webhook: Webhook) -> BackgroundTask:
    # Its HTTP client takes a while to load, so only a server that has a webhook does.
    from services.notifications.webhook.delivery import deliver_due, read_backlog

    async def deliver(context: TaskContext) -> str:
        return _outcome(context, await deliver_due(context.cluster, webhook), await read_backlog(context.cluster))

    return BackgroundTask("webhook", 2, deliver, frozenset({Topic.APPROVALS, Topic.NOTIFICATIONS}))


def mail_and_chat_task() -> BackgroundTask:
    courier = Courier()

    async def deliver(context: TaskContext) -> str:
        return _outcome(context, *await courier.deliver_due(context.cluster, context.term))

    return BackgroundTask("mail-and-chat", 10, deliver, frozenset({Topic.NOTIFICATIONS}))


def _outcome(context: TaskContext, delivered: int, backlog: Backlog) -> str:
    if backlog.oldest_at is None or backlog.last_error is None:
        return f"Delivered {count(delivered, 'message')}."
    since = local_time(backlog.oldest_at, context.cluster.config.settings)
    raise Unavailable(f"{backlog.waiting:,} still to go, the oldest since {since}: {backlog.last_error}.")
