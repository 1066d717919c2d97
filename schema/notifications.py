"""What people are told."""

import strawberry
from strawberry.scalars import JSON

from schema.base import PageInfo, Time, about, filled_from, input_type, object_type, resolver
from schema.context import Info
from schema.inputs import optional
from schema.jobs import Job, load_job
from services.core.change import NotificationKind
from services.notifications.inbox import Notice


@object_type
class Notification:
    """A stored message to one person."""

    job_id: strawberry.Private[int | None]
    id: strawberry.ID = about("Ids rise in the order of delivery.")
    kind: NotificationKind = about("What it is about.")
    message: str = about("In plain English.")
    data: JSON = about("The names and numbers in the message, to say it in another language.")
    created_at: Time = about("When it was sent.")
    read_at: Time | None = about("When it was marked as read.")

    @classmethod
    def of(cls, notice: Notice) -> "Notification":
        return filled_from(notice, cls)

    @resolver
    async def job(self, info: Info) -> Job | None:
        """The job that it is about."""
        return await load_job(info.context, self.job_id)


@object_type
class NotificationConnection:
    """A page of notifications."""

    nodes: list[Notification] = about("Newest first.")
    page_info: PageInfo = about("Where the page lies.")


@object_type
class NotificationChoice:
    """Where a person hears of one kind."""

    kind: NotificationKind = about("The kind.")
    console: bool = about("Whether it is stored for the console, myNotifications and the subscriptions.")
    mail: bool = about("Whether it is mailed.")


@object_type
class NotificationChoices:
    """What a person hears. Mail needs both a mail server and an address."""

    kinds: list[NotificationChoice] = about("Every kind.")
    has_mail_server: bool = about("Whether this installation can send mail.")
    mail_address: str | None = about("Where their mail goes. Only an admin can set it.")


@input_type
class NotificationChoiceInput:
    """A change for one kind. A field that is left out stays as it is."""

    kind: NotificationKind = about("The kind.")
    console: bool | None = optional("Whether to store it for the console.")
    mail: bool | None = optional("Whether to mail it.")
