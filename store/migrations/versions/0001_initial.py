"""The first tables."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0001"
down_revision = None

TIMESTAMP = sa.DateTime(timezone=True)

# What the database refuses by itself, whatever the code does: the table, and the rows that are frozen.
_FROZEN = {
    "audit_log": "true",
    "rates": "true",
    "attempts": "OLD.released_at IS NOT NULL",
    "charges": "OLD.amount_micros IS NOT NULL",
    "approvals": "OLD.state <> 'PENDING'",
}

# The only update that a charge ever has is its first amount, so an update adds no jobs and no time.
_ADD_TO_TOTALS = """
CREATE FUNCTION add_to_charge_totals() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE is_new integer := (TG_OP = 'INSERT')::integer;
BEGIN
    INSERT INTO charge_totals AS old_sums (
        month, digest, username, project, team, team_path, series,
        jobs, gpu_us, carried_in_gpu_us, amount_micros, carried_in_micros
    )
    SELECT month, sha256(convert_to(ROW(username, project, team, team_path, series, imported)::text, 'UTF8')),
        username, project, team, team_path, series,
        is_new * count(*), is_new * sum(gpu_us), is_new * sum(carried_in_gpu_us),
        sum(amount_micros), sum(carried_in_micros)
    FROM written GROUP BY month, username, project, team, team_path, series, imported
    ON CONFLICT (month, digest) DO UPDATE SET
        jobs = old_sums.jobs + excluded.jobs,
        gpu_us = old_sums.gpu_us + excluded.gpu_us,
        carried_in_gpu_us = old_sums.carried_in_gpu_us + excluded.carried_in_gpu_us,
        amount_micros = coalesce(old_sums.amount_micros, 0) + excluded.amount_micros,
        carried_in_micros = coalesce(old_sums.carried_in_micros, 0) + excluded.carried_in_micros;
    RETURN NULL;
END $$
"""


def upgrade() -> None:
    _create_tables()
    _create_billing_tables()
    _create_what_ifs()
    op.execute(_ADD_TO_TOTALS)
    for event in "insert", "update":
        op.execute(
            f"CREATE TRIGGER charges_totalled_on_{event} AFTER {event} ON charges REFERENCING NEW TABLE AS written"
            " FOR EACH STATEMENT EXECUTE FUNCTION add_to_charge_totals()"
        )
    op.execute(
        "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN RAISE EXCEPTION 'this row of % can no longer be changed', TG_TABLE_NAME; END $$"
    )
    for table, condition in _FROZEN.items():
        op.execute(
            f"CREATE TRIGGER {table}_frozen BEFORE UPDATE OR DELETE ON {table}"
            f" FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION refuse_change()"
        )
    op.execute("INSERT INTO cluster (installation) VALUES (left(gen_random_uuid()::text, 8))")
    op.execute("INSERT INTO leadership (term) VALUES (0)")


def _create_billing_tables() -> None:
    op.create_table(
        "charge_totals",
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("team", sa.Text()),
        sa.Column("team_path", ARRAY(sa.Text), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("jobs", sa.BigInteger(), nullable=False),
        sa.Column("gpu_us", sa.Numeric(), nullable=False),
        sa.Column("carried_in_gpu_us", sa.Numeric(), nullable=False),
        sa.Column("amount_micros", sa.Numeric()),
        sa.Column("carried_in_micros", sa.Numeric()),
        sa.PrimaryKeyConstraint("month", "digest", name="charge_totals_key"),
    )
    op.create_table(
        "approvals",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), server_default="PENDING", nullable=False),
        sa.Column("requester", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("team", sa.Text()),
        sa.Column("job_id", sa.BigInteger()),
        sa.Column("attempts_before", sa.Integer()),
        sa.Column("limits", JSONB, server_default="[]", nullable=False),
        sa.Column("quota_changes", JSONB),
        sa.Column("budget_micros", sa.BigInteger()),
        sa.Column("created_at", TIMESTAMP, nullable=False),
        sa.Column("expires_at", TIMESTAMP, nullable=False),
        sa.Column("closed_at", TIMESTAMP),
        sa.Column("decided_by", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="approvals_job_id_reference"),
        sa.PrimaryKeyConstraint("id", name="approvals_key"),
    )
    op.create_index("approvals_job_id_index", "approvals", ["job_id"])
    is_open = sa.text("state = 'PENDING'")
    op.create_index("approvals_one_open_per_job", "approvals", ["job_id"], unique=True, postgresql_where=is_open)
    op.create_table(
        "budget_notices",
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("team", sa.Text(), nullable=False),
        sa.Column("percent", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("month", "team", name="budget_notices_key"),
    )
    op.create_table(
        "webhook_outbox",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("created_at", TIMESTAMP, nullable=False),
        sa.Column("next_try_at", TIMESTAMP, nullable=False),
        sa.Column("tries", sa.Integer(), server_default="0", nullable=False),
        sa.Column("last_error", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="webhook_outbox_key"),
    )


def _create_what_ifs() -> None:
    op.create_table(
        "what_ifs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("requested_by", sa.Text(), nullable=False),
        sa.Column("created_at", TIMESTAMP, nullable=False),
        sa.Column("changes", sa.Text(), nullable=False),
        sa.Column("since", TIMESTAMP, nullable=False),
        sa.Column("until", TIMESTAMP, nullable=False),
        sa.Column("submitted", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), server_default="RUNNING", nullable=False),
        sa.Column("progress", sa.Double(), server_default="0", nullable=False),
        sa.Column("seen_at", TIMESTAMP, nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("result", JSONB()),
        sa.PrimaryKeyConstraint("id", name="what_ifs_key"),
    )


def _create_tables() -> None:
    op.create_table(
        "audit_log",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("at", TIMESTAMP, nullable=False),
        sa.Column("actor", sa.Text()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text()),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("before", JSONB),
        sa.Column("after", JSONB),
        sa.PrimaryKeyConstraint("id", name="audit_log_key"),
    )
    op.create_index("audit_log_action_actor_id_index", "audit_log", ["action", "actor", "id"])
    op.create_table(
        "cluster",
        sa.Column("installation", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("topic_revisions", JSONB, server_default="{}", nullable=False),
        sa.Column("term", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("settings", JSONB, server_default="{}", nullable=False),
        sa.Column("drains", JSONB, server_default="[]", nullable=False),
        sa.Column("run_root", sa.Text()),
        sa.PrimaryKeyConstraint("installation", name="cluster_key"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("team", sa.Text()),
        sa.Column("team_path", ARRAY(sa.Text), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("profile", sa.Text(), nullable=False),
        sa.Column("gpus", sa.Integer(), nullable=False),
        sa.Column("nodes", sa.Integer()),
        sa.Column("labels", ARRAY(sa.Text), server_default="{}", nullable=False),
        sa.Column("launch", JSONB),
        sa.Column("time_limit_us", sa.BigInteger()),
        sa.Column("grace_us", sa.BigInteger()),
        sa.Column("no_borrow", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("wait_for_quota", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("imported_id", sa.Text()),
        sa.Column("retry_of", sa.BigInteger()),
        sa.Column("submitted_at", TIMESTAMP, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("requeued_at", TIMESTAMP),
        sa.Column("ended_at", TIMESTAMP),
        sa.Column("paused_by", sa.Text()),
        sa.Column("auto_resume", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("message", sa.Text()),
        sa.Column("used_us", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("hold", JSONB),
        sa.Column("held_since", TIMESTAMP),
        sa.Column("waivers", JSONB),
        sa.Column("overlooked", JSONB),
        sa.Column("revision", sa.BigInteger()),
        sa.CheckConstraint(
            "(ended_at IS NOT NULL) = (state IN ('SUCCEEDED', 'FAILED', 'CANCELLED'))", name="jobs_end_once"
        ),
        sa.PrimaryKeyConstraint("id", name="jobs_key"),
    )
    op.create_index("jobs_ended_at_id_index", "jobs", ["ended_at", "id"])
    op.create_index(
        "jobs_imported_id_index",
        "jobs",
        ["imported_id"],
        unique=True,
        postgresql_where=sa.text("imported_id IS NOT NULL"),
    )
    op.create_index("jobs_revision_index", "jobs", ["revision"], postgresql_where=sa.text("revision IS NOT NULL"))
    op.create_index(
        "jobs_username_idempotency_key_index",
        "jobs",
        ["username", "idempotency_key"],
        unique=True,
        postgresql_where=sa.text("idempotency_key IS NOT NULL"),
    )
    op.create_table(
        "leadership",
        sa.Column("term", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("server", sa.Text()),
        sa.Column("expires_at", TIMESTAMP),
        sa.Column("backend_host", sa.Text()),
        sa.Column("backend_seen_at", TIMESTAMP),
        sa.Column("backend_problem", sa.Text()),
        sa.PrimaryKeyConstraint("term", name="leadership_key"),
    )
    op.create_table(
        "notifications",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("job_id", sa.BigInteger()),
        sa.Column("data", JSONB, nullable=False),
        sa.Column("created_at", TIMESTAMP, nullable=False),
        sa.Column("read_at", TIMESTAMP),
        sa.PrimaryKeyConstraint("id", name="notifications_key"),
    )
    op.create_index("notifications_username_id_index", "notifications", ["username", "id"])
    op.create_table(
        "series",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("nodes", JSONB, nullable=False),
        sa.Column("display_name", sa.Text()),
        sa.Column("windows", JSONB, nullable=False),
        sa.Column("k8s_resource", sa.Text()),
        sa.Column("node_labels", JSONB, nullable=False),
        sa.PrimaryKeyConstraint("id", name="series_key"),
    )
    op.create_table(
        "teams",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("display_name", sa.Text(), nullable=False),
        sa.Column("parent", sa.Text()),
        sa.Column("quota", JSONB),
        sa.Column("monthly_budget_micros", sa.BigInteger()),
        sa.Column("cost_centre", sa.Text()),
        sa.Column("archived", sa.Boolean(), nullable=False),
        sa.Column("sso_groups", JSONB, nullable=False),
        sa.Column("members", JSONB, nullable=False),
        sa.ForeignKeyConstraint(
            ["parent"], ["teams.key"], name="teams_parent_reference", initially="DEFERRED", deferrable=True
        ),
        sa.PrimaryKeyConstraint("key", name="teams_key"),
    )
    op.create_table(
        "users",
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("quota", JSONB),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("display_name", sa.Text()),
        sa.Column("sso", sa.Boolean(), nullable=False),
        sa.Column("imported", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("username", name="users_key"),
    )
    op.create_table(
        "attempts",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("shares", JSONB, server_default="[]", nullable=False),
        sa.Column("created_at", TIMESTAMP, nullable=False),
        sa.Column("started_at", TIMESTAMP),
        sa.Column("ended_at", TIMESTAMP),
        sa.Column("released_at", TIMESTAMP),
        sa.Column("ended_by", sa.Text()),
        sa.Column("exit_code", sa.Integer()),
        sa.Column("message", sa.Text()),
        sa.Column("reclaimed_for", sa.Text()),
        sa.Column("revision", sa.BigInteger()),
        sa.CheckConstraint("started_at <= ended_at", name="attempts_run_forward"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="attempts_job_id_reference"),
        sa.PrimaryKeyConstraint("job_id", "number", name="attempts_key"),
    )
    op.create_index("attempts_ended_at_index", "attempts", ["ended_at"])
    op.create_index(
        "attempts_one_open_per_job",
        "attempts",
        ["job_id"],
        unique=True,
        postgresql_where=sa.text("released_at IS NULL"),
    )
    op.create_table(
        "charges",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("team", sa.Text()),
        sa.Column("team_path", ARRAY(sa.Text), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("imported", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("gpu_us", sa.BigInteger(), nullable=False),
        sa.Column("carried_in_gpu_us", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("amount_micros", sa.BigInteger()),
        sa.Column("carried_in_micros", sa.BigInteger()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="charges_job_id_reference"),
        sa.PrimaryKeyConstraint("job_id", name="charges_key"),
    )
    op.create_index("charges_month_index", "charges", ["month"])
    op.create_table(
        "profiles",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("gpus", sa.Integer(), nullable=False),
        sa.Column("nodes", sa.Integer()),
        sa.Column("cpus", sa.Double()),
        sa.Column("memory_gb", sa.Double()),
        sa.Column("image", sa.Text()),
        sa.ForeignKeyConstraint(
            ["series"], ["series.id"], name="profiles_series_reference", initially="DEFERRED", deferrable=True
        ),
        sa.PrimaryKeyConstraint("id", name="profiles_key"),
    )
    op.create_table(
        "projects",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("team", sa.Text()),
        sa.Column("archived", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["team"], ["teams.key"], name="projects_team_reference", initially="DEFERRED", deferrable=True
        ),
        sa.PrimaryKeyConstraint("name", name="projects_key"),
    )
    op.create_table(
        "rates",
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("price_micros", sa.BigInteger(), nullable=False),
        sa.Column("effective_at", TIMESTAMP),
        sa.Column("added_at", TIMESTAMP, nullable=False),
        sa.Column("added_by", sa.Text()),
        sa.CheckConstraint("price_micros >= 0", name="rates_are_not_negative"),
        sa.ForeignKeyConstraint(["series"], ["series.id"], name="rates_series_reference"),
        sa.PrimaryKeyConstraint("series", "number", name="rates_key"),
    )
    op.create_table(
        "background_tasks",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("every_seconds", sa.Double(), nullable=False),
        sa.Column("started_at", TIMESTAMP),
        sa.Column("ended_at", TIMESTAMP),
        sa.Column("succeeded", sa.Boolean()),
        sa.Column("outcome", sa.Text()),
        sa.Column("requested_revision", sa.BigInteger()),
        sa.PrimaryKeyConstraint("name", name="background_tasks_key"),
    )
    op.create_table(
        "findings",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("job_id", sa.BigInteger()),
        sa.Column("gpus", sa.Double(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("certain", sa.Boolean(), nullable=False),
        sa.Column("stopped", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("found_at", TIMESTAMP, nullable=False),
        sa.Column("cleared_at", TIMESTAMP),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="findings_job_id_reference"),
        sa.PrimaryKeyConstraint("id", name="findings_key"),
    )
    op.create_index("findings_job_id_index", "findings", ["job_id"])
    op.create_index("findings_cleared_at_index", "findings", ["cleared_at"])
    op.create_table(
        "storage",
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.Column("measured_at", TIMESTAMP, nullable=False),
        sa.ForeignKeyConstraint(["username"], ["users.username"], name="storage_username_reference"),
        sa.PrimaryKeyConstraint("username", name="storage_key"),
    )
    op.create_table(
        "passwords",
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["username"], ["users.username"], name="passwords_username_reference", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("username", name="passwords_key"),
    )
    op.create_table(
        "identities",
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["username"], ["users.username"], name="identities_username_reference", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("issuer", "subject", name="identities_key"),
        sa.UniqueConstraint("username", name="identities_username_unique"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("created_at", TIMESTAMP, nullable=False),
        sa.Column("expires_at", TIMESTAMP, nullable=False),
        sa.Column("revoked_at", TIMESTAMP),
        sa.ForeignKeyConstraint(["username"], ["users.username"], name="tokens_username_reference", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="tokens_key"),
        sa.UniqueConstraint("hash", name="tokens_hash_unique"),
    )
    op.create_index("tokens_username_index", "tokens", ["username"])
