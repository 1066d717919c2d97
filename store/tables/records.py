"""What people are told, and what was done."""

from sqlalchemy import BigInteger, Column, Identity, Index, Table, Text

from store.tables.base import Json, Timestamp, metadata, required

notifications = Table(
    "notifications",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("username", Text),
    required("kind", Text),
    required("message", Text),
    Column("job_id", BigInteger),
    required("data", Json),
    required("created_at", Timestamp),
    Column("read_at", Timestamp),
    Index(None, "username", "id"),
)

audit_log = Table(
    "audit_log",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("at", Timestamp),
    Column("actor", Text),
    required("action", Text),
    Column("subject", Text),
    required("summary", Text),
    Column("before", Json),
    Column("after", Json),
    Index(None, "action", "actor", "id"),
)
