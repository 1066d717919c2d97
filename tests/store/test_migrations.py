import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from backends.interface import Phase
from policy.model.units import SECOND
from store.tables import metadata


async def test_the_migrations_yield_the_declared_tables(desk):
    async with desk.database.transaction() as connection:
        assert (
            await connection.run_sync(lambda sync: compare_metadata(MigrationContext.configure(sync), metadata)) == []
        )


async def test_the_database_itself_refuses_to_rewrite_the_past(desk):
    done = await desk.run()
    desk.now += SECOND
    await desk.report(done, Phase.ENDED, ended_at=desk.now, exit_code=0)
    running = await desk.run()
    for statement in (
        "DELETE FROM audit_log",
        "UPDATE audit_log SET actor = 'x'",
        "UPDATE rates SET price_micros = 1",
        "UPDATE charges SET amount_micros = 1",
        f"UPDATE attempts SET ended_at = started_at WHERE job_id = {done}",
        f"INSERT INTO attempts (job_id, number, created_at) VALUES ({running}, 2, now())",
    ):
        with pytest.raises(DBAPIError, match=r"can no longer be changed|attempts_one_open_per_job"):
            async with desk.database.transaction() as connection:
                await connection.execute(text(statement))
