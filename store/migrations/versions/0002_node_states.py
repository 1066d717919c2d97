"""Keep what is observed of nodes apart from their registration."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("ALTER TABLE series ADD COLUMN node_states jsonb NOT NULL DEFAULT '{}'")
    op.execute("""
        UPDATE series SET (nodes, node_states) = (
            SELECT coalesce(jsonb_agg(node - 'unavailable' - 'resting_until' ORDER BY place), '[]'),
                coalesce(jsonb_object_agg(node ->> 'name', node - 'name' - 'gpus' - 'devices')
                    FILTER (WHERE (node -> 'unavailable')::int > 0), '{}')
            FROM jsonb_array_elements(nodes) WITH ORDINALITY AS listed (node, place))""")
