"""Bring a database up to this version's tables."""

from pathlib import Path

from sqlalchemy import Connection, func, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection

from policy.model.errors import Invalid
from store.database import Database

_FOLDER = Path(__file__).with_name("migrations")
_LATEST = max(path.name[:4] for path in _FOLDER.glob("versions/[0-9]*.py"))
_MIGRATION_LOCK = 0x616C6C6F74
# SQLSTATEs: no right, no schema to create in, a read-only replica.
_NOT_OURS_TO_CHANGE = ("42501", "3F000", "25006")


async def migrate(database: Database) -> None:
    async with database.transaction() as connection:
        await connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        # Of servers that start together, one migrates and the others then find nothing to do.
        await connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if await _version(connection) != _LATEST:
            await connection.run_sync(upgrade)


async def require_current(database: Database) -> None:
    """For commands that use the tables but must not change them under a server of another version."""
    async with database.transaction() as connection:
        found = await _version(connection)
    if found != _LATEST:
        state = "is empty" if found is None else "was written by another version of Allotment"
        raise Invalid(f"The database {state}. Run this version's `allot serve` on it first.")


async def _version(connection: AsyncConnection) -> str | None:
    is_ours = text("SELECT has_table_privilege(to_regclass('alembic_version'), 'SELECT')")
    if not await connection.scalar(is_ours):
        return None
    return (await connection.scalars(text("SELECT version_num FROM alembic_version"))).first()


def upgrade(connection: Connection, version: str = "head") -> None:
    # Here, as most starts have nothing to migrate, and these take a fifth of a second.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    try:
        command.upgrade(config, version)
    except CommandError as error:
        raise Invalid(f"The database was written by a later version of Allotment ({error}).") from error
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) not in _NOT_OURS_TO_CHANGE:
            raise
        why = str(error.orig and error.orig.__cause__).partition("\n")[0]
        raise Invalid(
            f"Cannot make or change the tables: {why}. ALLOT_DATABASE_URL must name the primary, and a role that owns "
            "the tables and may create in their schema (GRANT CREATE ON SCHEMA public TO the role)."
        ) from error
