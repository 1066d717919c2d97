"""Resumable jobs, their checkpoints and turns, and guests on reserved GPUs."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.execute(
        "ALTER TABLE jobs ADD COLUMN resumable boolean NOT NULL DEFAULT false,"
        " ADD COLUMN yields integer NOT NULL DEFAULT 0, ADD COLUMN checkpoint_at timestamptz,"
        " ADD COLUMN saves_on_signal boolean NOT NULL DEFAULT false"
    )
    op.execute("ALTER TABLE attempts ADD COLUMN is_guest boolean NOT NULL DEFAULT false")
    op.execute("ALTER TABLE profiles ADD COLUMN resumable boolean NOT NULL DEFAULT false")
    op.execute("ALTER TABLE what_ifs ADD COLUMN resumable_share double precision")
