"""Mail and chat: who hears what and where, and what waits to be sent."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Identity, Index, Integer, Table, Text

from store.tables.base import Json, Timestamp, metadata, required

# A kind with no row has its default.
notification_choices = Table(
    "notification_choices",
    metadata,
    Column("username", Text, ForeignKey("users.username", ondelete="CASCADE"), primary_key=True),
    Column("kind", Text, primary_key=True),
    required("console", Boolean),
    required("mail", Boolean),
)

mail_addresses = Table(
    "mail_addresses",
    metadata,
    Column("username", Text, ForeignKey("users.username", ondelete="CASCADE"), primary_key=True),
    required("address", Text),
)

team_chats = Table(
    "team_chats",
    metadata,
    Column("team", Text, ForeignKey("teams.key", ondelete="CASCADE"), primary_key=True),
    required("url", Text),
    required("service", Text),
    required("kinds", Json),
)

# The recipient is a username for mail, and a team's key for chat.
message_outbox = Table(
    "message_outbox",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("route", Text),
    required("recipient", Text),
    required("message", Text),
    Column("job_id", BigInteger),
    required("created_at", Timestamp),
    Index(None, "route", "recipient", "id"),
)

message_pacing = Table(
    "message_pacing",
    metadata,
    Column("route", Text, primary_key=True),
    Column("recipient", Text, primary_key=True),
    required("next_try_at", Timestamp),
    # When the recipient may have a whole burst again.
    required("rested_at", Timestamp),
    required("tries", Integer),
    Column("last_error", Text),
)
