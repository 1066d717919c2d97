"""Arrays, dependencies, uploads, shared run directories and interactive jobs."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE jobs
            ADD COLUMN interactive boolean NOT NULL DEFAULT false, ADD COLUMN upload text,
            ADD COLUMN run_dir_of bigint, ADD COLUMN after jsonb, ADD COLUMN begin_at timestamptz,
            ADD COLUMN array_id bigint, ADD COLUMN array_index integer, ADD COLUMN throttle integer,
            ADD COLUMN first_try bigint, ADD COLUMN is_deferred boolean NOT NULL DEFAULT false,
            ADD COLUMN is_extended boolean NOT NULL DEFAULT false, ADD COLUMN active_at timestamptz""")
    for name in "array_id", "first_try", "run_dir_of":
        op.execute(f"CREATE INDEX jobs_{name}_index ON jobs ({name}) WHERE {name} IS NOT NULL")
    op.execute("""
        WITH RECURSIVE tries (id, first_try) AS (
            SELECT retry.id, first.id FROM jobs retry JOIN jobs first ON first.id = retry.retry_of
            WHERE first.retry_of IS NULL
            UNION ALL SELECT jobs.id, tries.first_try FROM jobs JOIN tries ON jobs.retry_of = tries.id
        )
        UPDATE jobs SET first_try = tries.first_try FROM tries WHERE jobs.id = tries.id""")
