"""The configuration. Columns are named after the fields of `policy.model.config`."""

from sqlalchemy import BigInteger, Boolean, CheckConstraint, Column, Double, ForeignKey, Identity, Integer, Table, Text

from store.tables.base import Json, Timestamp, metadata, required

users = Table(
    "users",
    metadata,
    Column("username", Text, primary_key=True),
    required("role", Text),
    Column("quota", Json),
    required("enabled", Boolean),
    Column("display_name", Text),
    required("sso", Boolean),
    required("imported", Boolean),
    Column("unix_user", Text),
    required("ray_access", Boolean, server_default="false"),
    required("raises", Json, server_default="[]"),
)

# For those who have run a job with no Unix account. No number is given twice, as files may still have its id.
own_ids = Table(
    "own_ids",
    metadata,
    Column("username", Text, primary_key=True),
    required("number", Integer, Identity()),
)

teams = Table(
    "teams",
    metadata,
    Column("key", Text, primary_key=True),
    required("display_name", Text),
    Column("parent", Text, ForeignKey("teams.key", deferrable=True, initially="DEFERRED")),
    Column("quota", Json),
    Column("monthly_budget_micros", BigInteger),
    Column("cost_centre", Text),
    required("archived", Boolean),
    required("sso_groups", Json),
    required("members", Json),
    required("member_gpus", Json, server_default="{}"),
    required("raises", Json, server_default="[]"),
)

projects = Table(
    "projects",
    metadata,
    Column("name", Text, primary_key=True),
    Column("team", Text, ForeignKey("teams.key", deferrable=True, initially="DEFERRED")),
    required("archived", Boolean),
)

series = Table(
    "series",
    metadata,
    Column("id", Text, primary_key=True),
    required("position", Integer, Identity()),
    required("nodes", Json),
    Column("display_name", Text),
    required("windows", Json),
    Column("k8s_resource", Text),
    required("node_labels", Json),
    # Observed, and no part of the configuration.
    required("node_states", Json, server_default="{}"),
)

profiles = Table(
    "profiles",
    metadata,
    Column("id", Text, primary_key=True),
    required("series", Text, ForeignKey("series.id", deferrable=True, initially="DEFERRED")),
    required("gpus", Integer),
    Column("nodes", Integer),
    Column("cpus", Double),
    Column("memory_gb", Double),
    Column("image", Text),
    required("resumable", Boolean, server_default="false"),
)

rates = Table(
    "rates",
    metadata,
    Column("series", Text, ForeignKey("series.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    required("price_micros", BigInteger),
    Column("effective_at", Timestamp),
    required("added_at", Timestamp),
    Column("added_by", Text),
    CheckConstraint("price_micros >= 0", name="rates_are_not_negative"),
)

grants = Table(
    "grants",
    metadata,
    Column("name", Text, primary_key=True),
    required("amount_micros", BigInteger),
    required("first_day", Text),
    required("last_day", Text),
    Column("team", Text, ForeignKey("teams.key", deferrable=True, initially="DEFERRED")),
    Column("project", Text, ForeignKey("projects.name", deferrable=True, initially="DEFERRED")),
)

bookings = Table(
    "bookings",
    metadata,
    Column("id", Text, primary_key=True),
    required("team", Text),
    required("series", Text),
    required("gpus", Integer),
    required("starts_at", Timestamp),
    required("ends_at", Timestamp),
    Column("note", Text),
    Column("cancelled_at", Timestamp),
)

storage = Table(
    "storage",
    metadata,
    Column("username", Text, ForeignKey("users.username"), primary_key=True),
    required("bytes", BigInteger),
    required("measured_at", Timestamp),
)
