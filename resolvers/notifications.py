"""Read, follow and choose one's notifications."""

from collections.abc import AsyncGenerator, Container
from contextlib import aclosing
from typing import Annotated

import strawberry

from schema.base import After, First, PageInfo, arg, object_type, resolver, subscription
from schema.context import Info
from schema.inputs import given
from schema.notifications import (
    Notification,
    NotificationChoice,
    NotificationChoiceInput,
    NotificationChoices,
    NotificationConnection,
)
from services.core.change import NotificationKind
from services.core.paging import parse_id
from services.notifications import inbox
from services.notifications.choices import choose, read_choices

Since = Annotated[strawberry.ID | None, arg("The id of the last notification received.")]


async def _choices(info: Info) -> NotificationChoices:
    caller = info.context.caller
    kinds = [NotificationChoice(kind=kind, **each._asdict()) for kind, each in (await read_choices(caller)).items()]
    address = await info.context.mail_addresses.load(caller.username)
    return NotificationChoices(kinds=kinds, has_mail_server=bool(caller.cluster.site.mail), mail_address=address)


@object_type
class NotificationQueries:
    @resolver
    async def notification_choices(self, info: Info) -> NotificationChoices:
        """What the caller hears in the console and by mail."""
        return await _choices(info)

    @resolver
    async def my_notifications(
        self,
        info: Info,
        unread_only: Annotated[bool, arg("Leave out those marked as read.")] = False,
        first: First = 50,
        after: After = None,
    ) -> NotificationConnection:
        """The caller's notifications, newest first."""
        page = await inbox.list_notices(info.context.caller, first, after, unread_only=unread_only)
        return NotificationConnection(nodes=[Notification.of(each) for each in page.items], page_info=PageInfo.of(page))

    @resolver
    async def unread_notification_count(self, info: Info) -> int:
        """How many of the caller's notifications are not marked as read."""
        return await inbox.count_unread(info.context.caller)


@object_type
class NotificationMutations:
    @resolver
    async def set_notification_choices(
        self, info: Info, choices: Annotated[list[NotificationChoiceInput], arg("Other kinds stay as they are.")]
    ) -> NotificationChoices:
        """Change what the caller hears from now on."""
        changes = [given(choice) for choice in choices]
        await choose(info.context.caller, [(fields.pop("kind"), fields) for fields in changes])
        return await _choices(info)

    @resolver
    async def mark_notifications_read(
        self, info: Info, ids: Annotated[list[strawberry.ID] | None, arg("Up to 500. By default all.")] = None
    ) -> int:
        """Mark the caller's notifications as read, and return how many were not."""
        chosen = None if ids is None else [parse_id(id, "ids") for id in ids]
        return await inbox.mark_read(info.context.caller, chosen)


async def _follow(
    info: Info, after: str | None, kinds: Container[NotificationKind]
) -> AsyncGenerator[Notification, None]:
    since = None if after is None else parse_id(after, "after")
    async with aclosing(info.context.services.feeds.notices(info.context.caller, since)) as notices:
        async for notice in notices:
            if notice.kind in kinds:
                yield Notification.of(notice)


@object_type
class NotificationSubscriptions:
    @subscription
    async def notifications(self, info: Info, after: Since = None) -> AsyncGenerator[Notification, None]:
        """The caller's notifications. With after, those missed since that id come first, in order, none twice."""
        return _follow(info, after, set(NotificationKind))

    @subscription
    async def preemption_notices(self, info: Info, after: Since = None) -> AsyncGenerator[Notification, None]:
        """The caller's notifications of kind JOB_RECLAIMED."""
        return _follow(info, after, {NotificationKind.JOB_RECLAIMED})
