"""Closed months, and the records that put a mistake right. Rows are only ever added."""

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    Numeric,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, TSTZMULTIRANGE

from store.tables.base import Json, Timestamp, metadata, required

# Once a month is here, the database refuses every write to its charges, their totals and its adjustments.
closed_months = Table(
    "closed_months",
    metadata,
    Column("month", Text, primary_key=True),
    required("number", Integer, unique=True),
    required("closed_at", Timestamp),
    required("closed_by", Text),
    required("total_micros", Numeric),
    # The names, cost centres, prices, currency and time zone that its statement shows.
    required("terms", Json),
)

adjustments = Table(
    "adjustments",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    # Budgets go by `at`, and bills by `month`, which no later change of the time zone moves.
    required("at", Timestamp, index=True),
    required("month", Text),
    required("kind", Text),
    required("amount_micros", BigInteger),
    required("reason", Text),
    required("author", Text),
    # The month of the charge or the adjustment that it corrects.
    Column("origin", Text),
    Column("team", Text),
    required("team_path", ARRAY(Text, as_tuple=True, dimensions=1)),
    # These four are null for an adjustment to a team.
    Column("project", Text),
    Column("username", Text),
    Column("series", Text),
    Column("job_id", BigInteger, ForeignKey("jobs.id"), index=True),
    Column("reverses", BigInteger, ForeignKey("adjustments.id")),
    Column("idempotency_key", Text),
    # For one of a credit's many: the credit's number, and which time of which attempt it is for.
    Column("credit", Integer, index=True),
    Column("attempt", Integer),
    Column("credited_time", TSTZMULTIRANGE),
    CheckConstraint("amount_micros <> 0", name="adjustments_change_something"),
    Index(None, "month", "id"),
    Index(None, "reverses", unique=True, postgresql_where=text("reverses IS NOT NULL")),
    Index(None, "idempotency_key", unique=True, postgresql_where=text("idempotency_key IS NOT NULL")),
)

# A series' first price is always in force, so of that one only the date is withdrawn.
rate_withdrawals = Table(
    "rate_withdrawals",
    metadata,
    Column("series", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    required("withdrawn_at", Timestamp),
    required("withdrawn_by", Text),
    ForeignKeyConstraint(["series", "number"], ["rates.series", "rates.number"]),
)
