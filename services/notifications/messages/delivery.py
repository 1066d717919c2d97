"""Empties the outbox of mail and chat. All that waits for one recipient goes in one message."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, and_, delete, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.text import count, first_few
from policy.model.units import DAY, MINUTE
from services.core.cluster import Cluster
from services.core.routing import Route
from services.notifications.messages.destinations import destination_of
from services.notifications.messages.transport import send
from services.notifications.messages.wording import MOST_LISTED, compose
from services.notifications.retries import Backlog, after_failure
from store.tables import message_outbox, message_pacing

log = logging.getLogger(__name__)

_BURST = 5
_GAP_US = MINUTE
_GIVE_UP_US = 3 * DAY
# Mail has one server, which would refuse a crowd. Each chat is a receiver of its own.
_AT_ONCE = {Route.MAIL: 4, Route.CHAT: 32}
_RUN_SECONDS = 10
_LOOK_AGAIN_SECONDS = 1

_row, _pace = message_outbox.c, message_pacing.c
_WAITING = (
    select(
        _row.route,
        _row.recipient,
        func.count().label("waiting"),
        func.max(_row.id).label("last_id"),
        func.min(_row.created_at).label("oldest_at"),
        _pace.next_try_at,
        _pace.rested_at,
        _pace.tries,
        _pace.last_error,
    )
    .outerjoin_from(message_outbox, message_pacing, and_(_row.route == _pace.route, _row.recipient == _pace.recipient))
    .group_by(_row.route, _row.recipient, _pace.route, _pace.recipient)
    .order_by(func.coalesce(_pace.tries, 0), func.min(_row.id))
)

Batch = Row[*tuple[Any, ...]]
"""A row of `_WAITING`. Ids are made under the cluster's lock, so nothing can join it below its `last_id`."""


class Sending(NamedTuple):
    batch: Batch
    error: asyncio.Task[str | None]


class Courier:
    """A message on its way outlasts the run that began it, so that nothing waits for a slow receiver."""

    def __init__(self) -> None:
        self._sending: dict[tuple[str, str], Sending] = {}

    async def deliver_due(self, cluster: Cluster, term: int) -> tuple[int, Backlog]:
        """How many messages arrived, and what is stuck."""
        delivered, ends_at = 0, time.monotonic() + _RUN_SECONDS
        while True:
            for key, (batch, error) in list(self._sending.items()):
                if error.done():
                    await _record(cluster, term, batch, error.result())
                    delivered += error.result() is None
                    del self._sending[key]
            batches = await cluster.database.rows(_WAITING)
            for batch in batches:
                await self._start_if_due(cluster, batch)
            if not self._sending or time.monotonic() > ends_at:
                return delivered, _backlog(batches)
            errors = [each.error for each in self._sending.values()]
            await asyncio.wait(errors, timeout=_LOOK_AGAIN_SECONDS, return_when=asyncio.FIRST_COMPLETED)

    async def _start_if_due(self, cluster: Cluster, batch: Batch) -> None:
        route, key = Route(batch.route), (batch.route, batch.recipient)
        is_full = sum(other == route for other, _ in self._sending) >= _AT_ONCE[route]
        if is_full or key in self._sending or (batch.next_try_at or 0) > cluster.now():
            return
        if (destination := await destination_of(cluster, route, batch.recipient)) is None:
            async with cluster.database.transaction() as connection:
                await connection.execute(delete(message_outbox).where(_rows_of(batch)))
            return
        listed = select(_row.message, _row.job_id).where(_rows_of(batch)).order_by(_row.id).limit(MOST_LISTED[route])
        if first := [(row.message, row.job_id) for row in await cluster.database.rows(listed)]:
            title, body = compose(route, first, batch.waiting, cluster.site.public_url)
            self._sending[key] = Sending(batch, asyncio.create_task(send(destination, title, body)))


def _rows_of(batch: Batch) -> ColumnElement[bool]:
    return and_(_row.route == batch.route, _row.recipient == batch.recipient, _row.id <= batch.last_id)


async def _record(cluster: Cluster, term: int, batch: Batch, error: str | None) -> None:
    now = cluster.now()
    rested_at = max(batch.rested_at or now, now)
    if error and batch.oldest_at <= now - _GIVE_UP_US:
        await _give_up(cluster, term, batch, error)
    async with cluster.database.transaction() as connection:
        if error:
            await _set_pace(connection, batch, rested_at=rested_at, **after_failure(now, batch.tries or 0, error))
            return
        await connection.execute(delete(message_outbox).where(_rows_of(batch)))
        # Each message adds a minute of rest. The next may go while less than a whole burst's is owed.
        rested_at += _GAP_US
        next_try_at = rested_at - (_BURST - 1) * _GAP_US
        await _set_pace(connection, batch, rested_at=rested_at, next_try_at=next_try_at, tries=0, last_error=None)


async def _set_pace(connection: AsyncConnection, batch: Batch, **values: object) -> None:
    adding = insert(message_pacing).values(route=batch.route, recipient=batch.recipient, **values)
    await connection.execute(adding.on_conflict_do_update(index_elements=["route", "recipient"], set_=values))


async def _give_up(cluster: Cluster, term: int, batch: Batch, error: str) -> None:
    async with cluster.change(None, term=term) as change:
        old = delete(message_outbox).where(_rows_of(batch), _row.created_at <= change.now - _GIVE_UP_US)
        dropped = count((await change.connection.execute(old)).rowcount, "notification")
        summary = f"Gave up {dropped} for {_named(batch)}, as {error}"
        change.audit("notification.given_up", batch.recipient, summary)
    log.warning("%s", summary)


def _named(batch: Batch) -> str:
    return f"the mail of {batch.recipient}" if batch.route == Route.MAIL else f"the chat of team {batch.recipient}"


def _backlog(batches: Sequence[Batch]) -> Backlog:
    stuck = [batch for batch in batches if batch.last_error]
    why = first_few([f"for {_named(batch)}, {batch.last_error}" for batch in stuck], 3)
    return Backlog(sum(b.waiting for b in stuck), min((b.oldest_at for b in stuck), default=None), why or None)
