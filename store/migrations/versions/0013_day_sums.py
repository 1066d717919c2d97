"""The time of a large month's finished jobs, summed by day."""

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE summed_months (
            month text CONSTRAINT summed_months_key PRIMARY KEY,
            timezone text NOT NULL, until timestamptz NOT NULL, jobs bigint NOT NULL, ended_inside bigint NOT NULL
        )""")
    op.execute("""
        CREATE TABLE day_sums (
            month text NOT NULL, since timestamptz NOT NULL, username text NOT NULL, project text NOT NULL,
            team text, team_path text[] NOT NULL, series text NOT NULL, gpu_us numeric NOT NULL
        )""")
    op.execute("CREATE INDEX day_sums_month_index ON day_sums (month)")
