"""Tell an attempt's stop from the end of its metered time, and keep more of the scheduler's state."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("ALTER TABLE attempts ADD COLUMN stopped_at timestamptz")
    op.execute("UPDATE attempts SET stopped_at = ended_at WHERE released_at IS NULL")
    op.execute("ALTER TABLE jobs ADD COLUMN may_finish boolean NOT NULL DEFAULT false")
    op.execute("""
        UPDATE jobs SET may_finish = true
        WHERE ended_at IS NULL AND used_us > 0 AND paused_by IS DISTINCT FROM 'PAUSED'
            AND (SELECT ended_by FROM attempts WHERE job_id = jobs.id ORDER BY number DESC LIMIT 1)
                IS DISTINCT FROM 'PAUSED'""")
    op.execute(
        "ALTER TABLE leadership ADD COLUMN scheduling_problem text, ADD COLUMN boot_id text,"
        " ADD COLUMN clock_offset_us bigint"
    )
