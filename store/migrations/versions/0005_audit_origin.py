"""An audit entry has its revision and its source, and a job's pauses can be found by the job."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute("ALTER TABLE audit_log ADD COLUMN revision bigint, ADD COLUMN source text")
    op.execute(
        "CREATE INDEX audit_log_job_controls ON audit_log (subject)"
        " WHERE action IN ('job.cancelled', 'job.paused', 'job.resumed', 'job.set_aside')"
    )
