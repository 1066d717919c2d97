"""Several imported runs may have one id."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute("DROP INDEX jobs_imported_id_index")
    op.execute("CREATE INDEX jobs_imported_id_index ON jobs (imported_id) WHERE imported_id IS NOT NULL")
