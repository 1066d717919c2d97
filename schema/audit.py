"""The audit log."""

import strawberry
from strawberry.scalars import JSON

from schema.base import PageInfo, Time, about, input_type, object_type, publish_enum
from services.core.change import AuditSource
from services.operations import audit

publish_enum(AuditSource, "What brought a change about: applying a cluster file, approving a request, or an import.")


@object_type
class AuditEntry:
    """Something that was done. A refused submission has the action job.refused."""

    id: strawberry.ID = about("Ids rise with time.")
    at: Time = about("When.")
    actor: str | None = about("Who did it. Null for the system.")
    action: str = about("A noun and a verb, such as team.changed.")
    subject: str | None = about("The name or id of what it was done to.")
    summary: str = about("One line of English.")
    before: JSON | None = about("The fields that changed, as they were.")
    after: JSON | None = about("The fields that changed, as they became.")
    source: AuditSource | None = about("For a change of the configuration that was not made directly.")

    @classmethod
    def of(cls, entry: audit.AuditEntry) -> "AuditEntry":
        return cls(**entry._asdict())


@object_type
class AuditConnection:
    """A page of the audit log."""

    nodes: list[AuditEntry] = about("The entries, newest first.")
    page_info: PageInfo = about("Where the page lies.")


@input_type
class AuditFilter:
    """An entry must match everything given."""

    search: str | None = about("Words that must all occur in it, in any letter case.", default=None)
    actor: str | None = about("Who did it.", default=None)
    action: str | None = about("A whole action such as team.changed, or its first part.", default=None)
    subject: str | None = about("What it was done to.", default=None)
    since: Time | None = about("At this time or later.", default=None)
    until: Time | None = about("Before this time.", default=None)
