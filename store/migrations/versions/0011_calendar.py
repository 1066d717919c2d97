"""Grants, raises that end, bookings, members' caps and places in the queue."""

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.execute("ALTER TABLE users ADD COLUMN raises jsonb NOT NULL DEFAULT '[]'")
    op.execute("""
        ALTER TABLE teams
            ADD COLUMN member_gpus jsonb NOT NULL DEFAULT '{}', ADD COLUMN raises jsonb NOT NULL DEFAULT '[]'""")
    op.execute("ALTER TABLE jobs ADD COLUMN place jsonb")
    op.execute("ALTER TABLE approvals ADD COLUMN until timestamptz, ADD COLUMN booking jsonb")
    op.execute("""
        CREATE TABLE grants (
            name text CONSTRAINT grants_key PRIMARY KEY,
            amount_micros bigint NOT NULL, first_day text NOT NULL, last_day text NOT NULL,
            team text CONSTRAINT grants_team_reference REFERENCES teams DEFERRABLE INITIALLY DEFERRED,
            project text CONSTRAINT grants_project_reference REFERENCES projects DEFERRABLE INITIALLY DEFERRED
        )""")
    op.execute("""
        CREATE TABLE bookings (
            id text CONSTRAINT bookings_key PRIMARY KEY,
            team text NOT NULL, series text NOT NULL, gpus integer NOT NULL,
            starts_at timestamptz NOT NULL, ends_at timestamptz NOT NULL, note text, cancelled_at timestamptz
        )""")
