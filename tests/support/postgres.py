"""PostgreSQL for tests. Making and migrating a database takes over a second, so most begin with a copy of one."""

import asyncio
import os
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from pathlib import Path
from uuid import uuid4

import asyncpg
from sqlalchemy import make_url

from store.database import Database
from store.migrate import migrate
from store.postgres_programs import find_program
from store.private_postgres import PrivatePostgres
from tests.support.waiting import until


@cache
def _migrated():
    """It is removed when this process ends."""

    async def make_tables(url):
        database = Database(url)
        await migrate(database)
        await database.close()

    folder = tempfile.TemporaryDirectory(prefix="allot-test-")
    os.chmod(folder.name, 0o711)
    postgres = PrivatePostgres(Path(folder.name))
    try:
        # This thread may be running a loop already.
        with ThreadPoolExecutor() as pool:
            pool.submit(asyncio.run, make_tables(postgres.start())).result()
    finally:
        postgres.stop()
    return folder


def copy_migrated(data_dir):
    """Gives it the private PostgreSQL's files, with the tables made and empty."""
    data_dir.mkdir(exist_ok=True)
    data_dir.chmod(0o711)
    subprocess.run(["cp", "-Rp", Path(_migrated().name, "postgres"), data_dir], check=True)


@contextmanager
def running(command, owner_of, is_ready, stop_signal):
    """As the owner of that file, since neither PostgreSQL nor PgBouncer runs as root."""
    found = owner_of.stat()
    account = {"user": found.st_uid, "group": found.st_gid, "extra_groups": []} if os.geteuid() == 0 else {}
    with subprocess.Popen(command, cwd="/", stdin=subprocess.DEVNULL, **account) as process:
        try:
            until(f"{command[0]} is ready", lambda: process.poll() is not None or is_ready())
            assert process.poll() is None
            yield
        finally:
            process.send_signal(stop_signal)


def running_postgres(files, **settings):
    options = [f"--{name}={value}" for name, value in settings.items()]
    pid_file = files / "postmaster.pid"
    command = [find_program("postgres"), "-D", files, *options]
    return running(command, files, lambda: pid_file.exists() and "ready" in pid_file.read_text(), signal.SIGQUIT)


@contextmanager
def shared_postgres():
    """Yields the URL of a migrated database, of which each test takes a copy."""
    with tempfile.TemporaryDirectory(prefix="allot-test-") as folder:
        copy_migrated(Path(folder))
        files = Path(folder, "postgres")
        # No test crashes it, so nothing need reach the disk.
        unsynced = {"fsync": "off", "full_page_writes": "off", "max_wal_size": "64MB"}
        with running_postgres(files, listen_addresses="", unix_socket_directories=files, **unsynced):
            yield f"postgresql+asyncpg://allot@/postgres?host={files}"


@asynccontextmanager
async def new_database(postgres_url, *, migrated=True):
    url, name = make_url(postgres_url), f"test_{uuid4().hex}"
    server = await asyncpg.connect(host=url.query["host"], user=url.username, database="template1")
    await server.execute(f"CREATE DATABASE {name} TEMPLATE {url.database if migrated else 'template0'}")
    database = Database(url.set(database=name).render_as_string(hide_password=False))
    try:
        yield database
    finally:
        await database.close()
        await server.execute(f"DROP DATABASE {name} WITH (FORCE)")
        await server.close()
