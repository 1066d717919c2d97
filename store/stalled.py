"""Free the cluster's lock from a server that froze while holding it."""

from sqlalchemy import text

from store.database import Database

# PostgreSQL's own time-out sees only a session that is idle between statements, and not one that waits for its client
# in the middle of a statement or of a long answer.
_END_STALLED = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Client'
      AND greatest(state_change, query_start) < clock_timestamp() - interval '7 seconds'
      AND backend_xid IS NOT NULL
      AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'cluster'::regclass AND mode = 'RowShareLock' AND granted)
""")


async def end_stalled_writers(database: Database) -> int:
    """Their transactions roll back. Returns how many there were."""
    return len(await database.rows(_END_STALLED))
