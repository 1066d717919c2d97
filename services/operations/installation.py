"""What all servers on one database agree on."""

from pathlib import Path

from sqlalchemy import func, select, update

from store import tables
from store.database import Database

_row = tables.cluster.c


async def installation_id(database: Database) -> str:
    return str(await database.scalar(select(_row.installation)))


async def shared_run_root(database: Database, own: Path) -> Path:
    """Where none is set, servers on one host take the first one's, so that any of them can find the jobs."""
    first = update(tables.cluster).values(run_root=func.coalesce(_row.run_root, str(own))).returning(_row.run_root)
    recorded = Path(await database.scalar(first))
    return recorded if recorded.parent.is_dir() else own


async def recorded_run_root(database: Database) -> Path | None:
    recorded = await database.scalar(select(_row.run_root))
    return Path(recorded) if recorded and Path(recorded).parent.is_dir() else None
