"""What the background tasks did and found."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Identity, Table, Text

from store.tables.base import Timestamp, metadata, required

background_tasks = Table(
    "background_tasks",
    metadata,
    Column("name", Text, primary_key=True),
    required("every_seconds", Double),
    Column("started_at", Timestamp),
    Column("ended_at", Timestamp),
    Column("succeeded", Boolean),
    Column("outcome", Text),
    # The revision at which an admin asked for a run, until one that began after it has ended.
    Column("requested_revision", BigInteger),
)

findings = Table(
    "findings",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("kind", Text),
    required("subject", Text),
    Column("job_id", BigInteger, ForeignKey("jobs.id"), index=True),
    required("gpus", Double),
    required("detail", Text),
    required("certain", Boolean),
    required("stopped", Boolean, server_default="false"),
    required("found_at", Timestamp),
    Column("cleared_at", Timestamp, index=True),
)
