"""The way to the database for commands that run on a server's host, beside the server or while it is stopped."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from allotment.server.settings.backend import backend_class, isolation_of
from allotment.server.settings.environment import Environment, pinned_settings
from policy.model.errors import Invalid
from services.core.cluster import Cluster, Site
from services.operations.installation import recorded_run_root
from store.data_dir import lock_data_dir
from store.database import Database
from store.migrate import require_current
from store.private_postgres import PrivatePostgres

ADDRESS_FILE = "url"
"""In the data directory: where its server could last be reached."""


@contextmanager
def database_url(environment: Environment) -> Iterator[str]:
    postgres = PrivatePostgres(environment.data_dir)
    if url := environment.database_url or postgres.running_url():
        yield url
        return
    try:
        (environment.data_dir / "postgres/PG_VERSION").stat()
    except OSError as error:
        raise Invalid(
            f"Cannot find a database in {environment.data_dir}: {error.strerror}. "
            "Run this as the server's account, with its --data-dir or ALLOT_DATABASE_URL."
        ) from error
    with lock_data_dir(environment.data_dir):
        try:
            yield postgres.start()
        finally:
            postgres.stop()


@asynccontextmanager
async def open_cluster(environment: Environment, url: str) -> AsyncIterator[Cluster]:
    database = Database(url)
    try:
        await require_current(database)
        run_root = await run_root_of(environment, database)
        backend, isolation = backend_class(environment.backend), isolation_of(environment)
        site = Site(run_root, backend, pinned_settings(), _public_url(environment), isolation=isolation)
        cluster = Cluster(database, site)
        await cluster.mirror.load()
        yield cluster
    finally:
        await database.close()


async def run_root_of(environment: Environment, database: Database) -> Path:
    shared = await recorded_run_root(database) if environment.database_url else None
    return environment.run_root or shared or environment.data_dir / "runs"


def _public_url(environment: Environment) -> str:
    last_known = "http://127.0.0.1:8080"
    with suppress(OSError):
        last_known = Path(environment.data_dir, ADDRESS_FILE).read_text().strip()
    return environment.public_url or last_known
