"""Databases that someone else runs: their URLs, their poolers, their roles and their versions."""

import asyncio
import os
import signal
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlencode

import pytest
from sqlalchemy import text

from policy.model.errors import Invalid
from store import backup, postgres_programs
from store.database import Database, DatabaseUnavailable
from store.migrate import migrate, require_current
from store.postgres_programs import find_program, major_version
from tests.support.managed_postgres import KEY_PASSWORD, managed_postgres
from tests.support.require import require
from tests.support.server import Server

NEWER_PROGRAMS = Path(__file__).parents[2] / ".tools/postgres17/bin"
# It looks like all that a restore edits in a script.
SUMMARY = "SET transaction_timeout = 0; public.jobs 算法"
NOTE = text("INSERT INTO audit_log (at, action, subject, summary) VALUES (now(), 'a', 'b', :summary) RETURNING id")
NOTES = text("SELECT array_agg(summary) FROM audit_log")
SETTINGS = text("SELECT current_setting('idle_in_transaction_session_timeout'), current_setting('jit')")


@pytest.fixture(scope="module")
def managed():
    with managed_postgres() as postgres:
        yield postgres


@pytest.fixture(scope="module")
def filled(managed):
    """The name of a database with our tables, beside what a provider puts there. Tests change only copies of it."""

    async def fill():
        name = await managed.new_database()
        await managed.sql(name, "CREATE EXTENSION pg_stat_statements")
        async with opened(managed.url(name)) as database:
            await migrate(database)
            await database.rows(NOTE, {"summary": SUMMARY})
        return name

    return asyncio.run(fill())


@asynccontextmanager
async def opened(url):
    database = Database(url)
    try:
        yield database
    finally:
        await database.close()


async def restore(database, file):
    with backup.unpacked(file) as script:
        await backup.load(database, script)
    await require_current(database)
    assert await database.scalar(NOTES) == [SUMMARY]


def only_programs_in(folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr(postgres_programs, "_PLACES", ())


def test_every_command_takes_a_providers_url(managed, tmp_path):
    options = {
        "sslmode": "verify-full",
        "sslrootcert": managed.authority,
        "sslcert": managed.folder / "certified.crt",
        "sslkey": managed.folder / "certified.key",
        "sslpassword": KEY_PASSWORD,
        "channel_binding": "require",
        "connect_timeout": 30,
        "application_name": "the ledger",
        "options": "-c lock_timeout=77s",
        "target_session_attrs": "read-write",
    }
    name = asyncio.run(managed.new_database())
    with Server(ALLOT_DATABASE_URL=managed.url(name, urlencode(options), user="certified")) as server:

        def allot(*words):
            return server.run(*words, "--data-dir", server.data_dir)

        assert server.log().count("without channel binding. The server's certificate is verified") == 1
        assert "ok    Database" in allot("doctor").stdout
        assert allot("backup", tmp_path / "backup").returncode == 0
        server.stop()
        assert "Restored" in allot("restore", tmp_path / "backup", "--force").stdout
        assert "/sign-in#link=" in allot("login-link", "admin").stdout


async def test_a_urls_options_reach_the_session_and_outrank_ours(managed):
    query = urlencode({"application_name": "the ledger", "options": "-c jit=on"})
    async with opened(managed.url("postgres", query)) as database:
        assert await database.rows(SETTINGS) == [("8s", "on")]
        assert await database.scalar(text("SHOW application_name")) == "the ledger"


@pytest.mark.parametrize(
    ("host", "query", "said"),
    [
        ("localhost", "sslmode=verify-full&sslrootcert={}/stranger.crt", "certificate verify failed"),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert={}/authority.crt", "mismatch"),
        ("localhost", "sslrootcert=system", "certificate verify failed"),
        ("localhost", "target_session_attrs=standby", "None of the hosts match"),
        ("localhost", "options=-c%20misspelt%3D1", "unrecognized configuration parameter"),
        ("localhost", "sslcert={0}/certified.crt&sslkey={0}/certified.key", "with any sslpassword"),
    ],
)
async def test_a_connection_that_cannot_be_had_as_asked_says_why(managed, monkeypatch, host, query, said):
    monkeypatch.setenv("SSL_CERT_FILE", str(managed.folder / "stranger.crt"))
    async with opened(managed.url("postgres", query.format(managed.folder), host=host)) as database:
        with pytest.raises(DatabaseUnavailable, match=said):
            await database.rows(SETTINGS)


async def test_the_systems_authorities_serve_the_driver_and_the_programs(managed, filled, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(managed.authority))
    async with opened(managed.url(filled, "sslrootcert=system")) as database:
        await backup.dump(database, tmp_path / "backup")
    assert (tmp_path / "backup").read_bytes().startswith(b"PGDMP")


async def test_a_role_that_may_not_make_tables_is_told_what_to_grant(managed):
    name = await managed.new_database()
    await managed.sql(name, "REVOKE CREATE ON SCHEMA public FROM tenant, PUBLIC")
    async with opened(managed.url(name)) as database:
        with pytest.raises(Invalid, match=r"tables: permission denied for schema public\. .*GRANT CREATE"):
            await migrate(database)


async def test_a_pooler_in_session_mode_keeps_our_settings_listens_and_restores(managed, filled, tmp_path):
    name = await managed.new_database(filled)
    with managed.pooler("session") as port:
        async with opened(managed.url(name, port=port)) as database:
            assert await database.rows(SETTINGS) == [("8s", "off")]
            async with database.transaction() as connection:
                assert (await connection.execute(SETTINGS)).all() == [("8s", "off")]
            await backup.dump(database, tmp_path / "backup")
            await database.rows(NOTE, {"summary": "later"})
            await restore(database, tmp_path / "backup")

            heard = asyncio.Queue()
            listening = asyncio.create_task(database.listen("news", heard.put_nowait))
            assert await heard.get() == ""
            assert await backup.has_servers(database)
            await managed.sql(name, "NOTIFY news, 'hello'")
            assert await heard.get() == "hello"
            listening.cancel()
            await asyncio.wait([listening])


@pytest.mark.parametrize("in_turn", [0, 1], ids=["latest session first", "sessions in turn"])
async def test_a_pooler_in_transaction_mode_is_refused(managed, in_turn):
    with managed.pooler("transaction", f"server_round_robin = {in_turn}") as port:
        async with opened(managed.url("postgres", port=port)) as database:
            # Two open transactions leave the pooler with two sessions to choose from.
            clients = [await database._connector._connect() for _ in range(2)]
            for statement in "BEGIN", "COMMIT":
                for client in clients:
                    await client.execute(statement)
            for client in clients:
                await client.close()
            with pytest.raises(Invalid, match="pooler in transaction mode"):
                await database.rows(SETTINGS)


async def test_a_frozen_database_is_noticed_behind_a_pooler_that_still_answers(managed):
    name = await managed.new_database()
    postmaster = int((managed.folder / "data/postmaster.pid").read_text().split()[0])
    with managed.pooler("session") as port:
        async with opened(managed.url(name, port=port)) as database:
            await database.rows(SETTINGS)
            sessions = f"SELECT array_agg(pid) FROM pg_stat_activity WHERE datname = '{name}'"
            pids = [postmaster, *await managed.sql("postgres", sessions)]
            database._connector.probe_timeout_seconds = 0.2
            watching = asyncio.create_task(database.watch())
            try:
                for pid in pids:
                    os.kill(pid, signal.SIGSTOP)
                with pytest.raises(DatabaseUnavailable, match="has not answered"):
                    await asyncio.wait_for(database.rows(SETTINGS), 30)
            finally:
                watching.cancel()
                for pid in pids:
                    os.kill(pid, signal.SIGCONT)


async def test_newer_programs_make_a_backup_that_both_they_and_older_ones_restore(
    managed, filled, monkeypatch, tmp_path
):
    older = find_program("postgres").resolve().parent
    require("PostgreSQL 17's programs (scripts/setup test-tools)", (NEWER_PROGRAMS / "pg_dump").exists())
    if major_version(older / "postgres") >= 17:
        pytest.skip("The installed PostgreSQL is not older than 17")
    file = tmp_path / "backup"
    async with opened(managed.url(await managed.new_database(filled))) as database:
        only_programs_in(NEWER_PROGRAMS, monkeypatch)
        await backup.dump(database, file)
        for programs in NEWER_PROGRAMS, older:
            only_programs_in(programs, monkeypatch)
            await database.rows(NOTE, {"summary": "later"})
            await restore(database, file)
        assert subprocess.run([older / "pg_restore", "--list", file], capture_output=True).returncode != 0

    file.write_bytes(file.read_bytes()[:-300])
    with pytest.raises(Invalid, match="Install the pg_restore of the version"), backup.unpacked(file):
        pass


async def test_an_archive_of_a_whole_database_restores_for_a_role_that_owns_only_its_tables(managed, filled, tmp_path):
    """Released versions made theirs so."""
    name, file = await managed.new_database(filled), tmp_path / "backup"
    whole = [find_program("pg_dump"), "--format=custom", "--no-owner", "--no-privileges", f"--file={file}"]
    subprocess.run([*whole, managed.url(name)], check=True)
    await managed.sql(name, "CREATE TABLE providers_own AS SELECT 7")
    async with opened(managed.url(name)) as database:
        async with database.transaction() as connection:
            await connection.execute(text("CREATE TABLE of_a_later_version (id serial)"))
        assert not await backup.is_empty(database)
        await restore(database, file)
    left = "SELECT ARRAY[to_regclass('of_a_later_version'), 'pg_stat_statements', 'providers_own']::text[]"
    assert await managed.sql(name, left) == [None, "pg_stat_statements", "providers_own"]


async def test_a_backup_moves_into_a_roles_own_schema_and_out_again(managed, filled, tmp_path):
    name, file = await managed.new_database(), tmp_path / "backup"
    await managed.sql(name, 'CREATE SCHEMA "Our Books" AUTHORIZATION tenant')
    await managed.sql(name, "CREATE TABLE providers_secret (id int)")
    async with opened(managed.url(filled)) as database:
        await backup.dump(database, file)
    async with opened(managed.url(name, urlencode({"options": r'-c search_path="Our\ Books"'}))) as database:
        assert await backup.is_empty(database)
        await restore(database, file)
        await backup.dump(database, file)
    async with opened(managed.url(name)) as database:
        assert await backup.is_empty(database)
        await restore(database, file)


async def test_a_restore_that_fails_late_changes_nothing(managed, filled, tmp_path):
    async with opened(managed.url(await managed.new_database(filled))) as database:
        await backup.dump(database, tmp_path / "backup")
        await database.rows(NOTE, {"summary": "later"})
        with backup.unpacked(tmp_path / "backup") as script:
            script.write_bytes(script.read_bytes() + b"SELECT 1 / 0;\n" + b"SELECT 1;\n" * 100_000)
            with pytest.raises(Invalid, match="division by zero"):
                await backup.load(database, script)
        assert await database.scalar(NOTES) == [SUMMARY, "later"]
