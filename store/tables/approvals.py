"""Requests for exceptions and quota changes, budget notices already sent, and the webhook's outbox."""

from sqlalchemy import BigInteger, Column, ForeignKey, Identity, Index, Integer, Table, Text, text

from store.tables.base import Json, Timestamp, metadata, required

approvals = Table(
    "approvals",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("kind", Text),
    required("state", Text, server_default="PENDING"),
    required("requester", Text),
    required("reason", Text),
    Column("team", Text),
    Column("job_id", BigInteger, ForeignKey("jobs.id"), index=True),
    # How many attempts the job had when this was asked. One more makes the request moot.
    Column("attempts_before", Integer),
    required("limits", Json, server_default="[]"),
    Column("quota_changes", Json),
    Column("budget_micros", BigInteger),
    Column("until", Timestamp),
    Column("booking", Json),
    required("created_at", Timestamp),
    required("expires_at", Timestamp),
    Column("closed_at", Timestamp),
    Column("decided_by", Text),
    Column("note", Text),
    Index("approvals_one_open_per_job", "job_id", unique=True, postgresql_where=text("state = 'PENDING'")),
)

# For a grant, `team` is its name and `month` is "grant".
budget_notices = Table(
    "budget_notices",
    metadata,
    Column("month", Text, primary_key=True),
    Column("team", Text, primary_key=True),
    required("percent", Integer),
)

webhook_outbox = Table(
    "webhook_outbox",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("message_id", Text),
    required("body", Text),
    required("created_at", Timestamp),
    required("next_try_at", Timestamp),
    required("tries", Integer, server_default="0"),
    Column("last_error", Text),
)
