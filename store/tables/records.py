"""What people are told, and what was done."""

from sqlalchemy import BigInteger, Column, Identity, Index, Table, Text, text

from store.tables.base import Json, Timestamp, metadata, required

IS_JOB_CONTROL = text("action IN ('job.cancelled', 'job.paused', 'job.resumed', 'job.set_aside')")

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
    Column("revision", BigInteger),
    Column("source", Text),
    Index(None, "action", "actor", "id"),
    Index("audit_log_job_controls", "subject", postgresql_where=IS_JOB_CONTROL),
)
