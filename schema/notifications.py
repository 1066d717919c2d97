"""What people are told."""

import strawberry
from strawberry.scalars import JSON

from schema.base import PageInfo, Time, about, filled_from, object_type, publish_enum, resolver
from schema.context import Info
from schema.jobs import Job, load_job
from services.core.change import NotificationKind
from services.notifications.inbox import Notice

publish_enum(
    NotificationKind,
    "What a notification is about. JOB_ENDED, JOB_FAILED: a job, or a whole array or sweep, ended without or with a"
    " failure. JOB_PAUSED is a pause for a time window, a drain, a turn or a move. JOB_STOPPED: another person"
    " cancelled or paused it.",
)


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
