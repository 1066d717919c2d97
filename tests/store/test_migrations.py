import json

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from backends.interface import Phase
from policy.model.config import Node
from policy.model.observed import NodeState
from policy.model.units import SECOND
from store.migrate import migrate, upgrade
from store.tables import metadata
from tests.support.desk import Desk
from tests.support.postgres import new_database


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


async def test_what_was_observed_of_nodes_moves_out_of_their_registration(postgres_url, tmp_path):
    nodes = [
        {"name": "z", "gpus": 4, "unavailable": 0, "devices": [4, 5, 6, 7], "resting_until": None},
        {"name": "b", "gpus": 8, "unavailable": 3, "devices": [], "resting_until": None},
        {"name": "c", "gpus": 8, "unavailable": 8, "devices": [], "resting_until": 99},
    ]
    add = text("INSERT INTO series (id, nodes, windows, node_labels) VALUES (:id, :nodes, '[]', '{}')")
    async with new_database(postgres_url, migrated=False) as database:
        async with database.transaction() as connection:
            await connection.run_sync(upgrade, "0001")
            await connection.execute(add, [{"id": "g", "nodes": json.dumps(nodes)}, {"id": "none", "nodes": "[]"}])
        await migrate(database)
        snapshot = (await Desk(database, tmp_path).another_server()).snapshot
    assert snapshot.config.series["g"].nodes == (Node("z", 4, (4, 5, 6, 7)), Node("b", 8), Node("c", 8))
    assert snapshot.observed.nodes == {"g": {"b": NodeState(3), "c": NodeState(8, 99)}, "none": {}}
    assert snapshot.pools["g"].usable == [4, 5, 0]


async def test_a_jobs_cpus_and_memory_move_out_of_its_program(postgres_url, tmp_path):
    add = """INSERT INTO jobs (name, username, project, team_path, series, profile, gpus, submitted_at, state, launch)
        VALUES ('n', 'ada', 'p', '{}', 'g', 'g', 1, now(), 'QUEUED', :launch)"""
    async with new_database(postgres_url, migrated=False) as database:
        async with database.transaction() as connection:
            await connection.run_sync(upgrade, "0001")
            await connection.execute(text(add), {"launch": json.dumps({"command": ["true"], "cpus": 2.5})})
        await migrate(database)
        job = await Desk(database, tmp_path).job(1)
    assert (job.command, job.cpus, job.memory_gb) == (("true",), 2.5, None)


async def test_old_retries_learn_of_their_first_try(postgres_url, tmp_path):
    add = """INSERT INTO jobs (name, username, project, team_path, series, profile, gpus, submitted_at, state, retry_of)
        VALUES ('n', 'ada', 'p', '{}', 'g', 'g', 1, now(), 'QUEUED', :retry_of)"""
    async with new_database(postgres_url, migrated=False) as database:
        async with database.transaction() as connection:
            await connection.run_sync(upgrade, "0001")
            await connection.execute(text(add), [{"retry_of": id} for id in (None, 1, None, 2, 3)])
        await migrate(database)
        assert [(await Desk(database, tmp_path).job(id)).first_try for id in range(1, 6)] == [None, 1, None, 1, 3]
