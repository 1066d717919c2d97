"""Jobs, and the ledger: their metered attempts and, once a job has finished, its frozen charge."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Numeric,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from store.tables.base import Json, Timestamp, metadata, required

jobs = Table(
    "jobs",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("name", Text),
    required("username", Text),
    required("project", Text),
    Column("team", Text),
    required("team_path", ARRAY(Text, as_tuple=True, dimensions=1)),
    required("series", Text),
    required("profile", Text),
    required("gpus", Integer),
    Column("nodes", Integer),
    Column("cpus", Double),
    Column("memory_gb", Double),
    required("labels", ARRAY(Text, as_tuple=True, dimensions=1), server_default="{}"),
    # Null for an array's later tasks, which have that of its first.
    Column("launch", Json),
    Column("time_limit_us", BigInteger),
    Column("grace_us", BigInteger),
    required("no_borrow", Boolean, server_default="false"),
    required("resumable", Boolean, server_default="false"),
    required("wait_for_quota", Boolean, server_default="false"),
    required("interactive", Boolean, server_default="false"),
    Column("upload", Text),
    Column("run_dir_of", BigInteger),
    Column("after", Json),
    Column("begin_at", Timestamp),
    Column("array_id", BigInteger),
    Column("array_index", Integer),
    Column("throttle", Integer),
    Column("idempotency_key", Text),
    Column("imported_id", Text),
    Column("retry_of", BigInteger),
    Column("first_try", BigInteger),
    required("submitted_at", Timestamp),
    required("state", Text),
    Column("requeued_at", Timestamp),
    Column("ended_at", Timestamp),
    Column("paused_by", Text),
    required("auto_resume", Boolean, server_default="false"),
    Column("message", Text),
    required("used_us", BigInteger, server_default="0"),
    required("may_finish", Boolean, server_default="false"),
    Column("hold", Json),
    Column("held_since", Timestamp),
    required("yields", Integer, server_default="0"),
    Column("checkpoint_at", Timestamp),
    required("saves_on_signal", Boolean, server_default="false"),
    required("is_deferred", Boolean, server_default="false"),
    required("is_extended", Boolean, server_default="false"),
    # When a shell or a forwarded port of it was last used. Written around the lock.
    Column("active_at", Timestamp),
    Column("waivers", Json),
    Column("place", Json),
    Column("overlooked", Json),
    # The revision of its last change, or of an attempt's. Null for imported history, which no mirror follows.
    Column("revision", BigInteger),
    CheckConstraint("(ended_at IS NOT NULL) = (state IN ('SUCCEEDED', 'FAILED', 'CANCELLED'))", name="jobs_end_once"),
    Index(None, "revision", postgresql_where=text("revision IS NOT NULL")),
    Index(None, "ended_at", "id"),
    Index(None, "username", "idempotency_key", unique=True, postgresql_where=text("idempotency_key IS NOT NULL")),
    Index(None, "imported_id", postgresql_where=text("imported_id IS NOT NULL")),
    *(
        Index(None, name, postgresql_where=text(f"{name} IS NOT NULL"))
        for name in ("array_id", "first_try", "run_dir_of")
    ),
)

attempts = Table(
    "attempts",
    metadata,
    Column("job_id", BigInteger, ForeignKey("jobs.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    required("shares", Json, server_default="[]"),
    required("created_at", Timestamp),
    Column("started_at", Timestamp),
    Column("stopped_at", Timestamp),
    Column("ended_at", Timestamp, index=True),
    # When its GPUs became free. From then on the database refuses any change to the row.
    Column("released_at", Timestamp),
    Column("ended_by", Text),
    Column("exit_code", Integer),
    Column("message", Text),
    Column("reclaimed_for", Text),
    required("is_guest", Boolean, server_default="false"),
    Column("revision", BigInteger),
    CheckConstraint("started_at <= ended_at", name="attempts_run_forward"),
    Index("attempts_one_open_per_job", "job_id", unique=True, postgresql_where=text("released_at IS NULL")),
)

charges = Table(
    "charges",
    metadata,
    Column("job_id", BigInteger, ForeignKey("jobs.id"), primary_key=True),
    required("month", Text, index=True),
    required("username", Text),
    required("project", Text),
    Column("team", Text),
    required("team_path", ARRAY(Text, as_tuple=True, dimensions=1)),
    required("series", Text),
    required("imported", Boolean, server_default="false"),
    required("gpu_us", BigInteger),
    required("carried_in_gpu_us", BigInteger, server_default="0"),
    # Both are null until the series has a price.
    Column("amount_micros", BigInteger),
    Column("carried_in_micros", BigInteger),
    # The month to which it belongs, where that was closed before it came.
    Column("origin", Text),
    # A job's second row, with no time: what its series' first price made of a charge in a closed month.
    Column("priced_late", Boolean, primary_key=True, server_default="false"),
)

# The sums of `charges`, kept by its triggers alone, so that a bill costs the same however many jobs it has.
charge_totals = Table(
    "charge_totals",
    metadata,
    Column("month", Text, primary_key=True),
    # A hash of the columns that are no sums, as they may be too long to index, and of `imported`: imports block no job.
    Column("digest", LargeBinary, primary_key=True),
    required("username", Text),
    required("project", Text),
    Column("team", Text),
    required("team_path", ARRAY(Text, as_tuple=True, dimensions=1)),
    required("series", Text),
    required("jobs", BigInteger),
    required("gpu_us", Numeric),
    required("carried_in_gpu_us", Numeric),
    Column("amount_micros", Numeric),
    Column("carried_in_micros", Numeric),
    Column("origin", Text),
    required("priced_late", Boolean, server_default="false"),
)
