"""Empties the outbox. A message leaves it only once the receiver has answered 2xx, so it may arrive twice."""

import asyncio

import httpx
from sqlalchemy import delete, func, select, update

from policy.model.units import Instant
from services.core.cluster import Cluster
from services.core.outbox import Webhook
from services.notifications.retries import Backlog, after_failure
from services.notifications.webhook.signing import signed_headers
from store.tables import webhook_outbox

_TIME_OUT_SECONDS = 15

_row = webhook_outbox.c


async def deliver_due(cluster: Cluster, webhook: Webhook) -> int:
    """Oldest first. A message that the receiver refuses does not hold up the others. Returns how many arrived."""
    database, delivered = cluster.database, 0
    due = select(webhook_outbox).where(_row.next_try_at <= cluster.now()).order_by(_row.id).limit(100)
    if not (messages := await database.rows(due)):
        return 0
    # Making a client loads the certificates, which takes a while.
    async with await asyncio.to_thread(httpx.AsyncClient, timeout=None) as client:
        while messages:
            for message in messages:
                error = await _post(client, webhook, message.message_id, message.body.encode(), cluster.now())
                this = _row.id == message.id
                async with database.transaction() as connection:
                    await connection.execute(
                        update(webhook_outbox).where(this).values(after_failure(cluster.now(), message.tries, error))
                        if error
                        else delete(webhook_outbox).where(this)
                    )
                delivered += error is None
            messages = await database.rows(due)
    return delivered


async def _post(client: httpx.AsyncClient, webhook: Webhook, id: str, body: bytes, now: Instant) -> str | None:
    """What went wrong, if anything. It never quotes the address, which may hold a secret."""
    headers = {"content-type": "application/json", **signed_headers(webhook.keys, id, now, body)}
    try:
        async with (
            asyncio.timeout(_TIME_OUT_SECONDS),
            client.stream("POST", webhook.url, content=body, headers=headers) as response,
        ):
            return None if response.is_success else f"the receiver answered HTTP {response.status_code}"
    except TimeoutError:
        return f"the receiver did not answer within {_TIME_OUT_SECONDS} seconds"
    except httpx.HTTPError as error:
        return f"the receiver could not be reached ({type(error).__name__})"


async def read_backlog(cluster: Cluster) -> Backlog:
    oldest_error = select(_row.last_error).where(_row.last_error.is_not(None)).order_by(_row.id).limit(1)
    summary = select(func.count(), func.min(_row.created_at), oldest_error.correlate(None).scalar_subquery())
    return Backlog(*(await cluster.database.rows(summary))[0])
