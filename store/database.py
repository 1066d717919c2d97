"""Connections to PostgreSQL."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from typing import Any

import asyncpg
from pydantic_core import from_json, to_json
from sqlalchemy import Executable
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from policy.model.errors import Expected
from store.connector import Connector
from store.database_url import DatabaseUrl
from store.rows import AnyRow

log = logging.getLogger(__name__)

_WATCH_SECONDS = 1
# SQLSTATE classes: connection, authorisation, no such database, resources, operator's action, I/O; and the time-out.
_OUTAGES = ("08", "28", "3D", "53", "57", "58", "25P03")


class DatabaseUnavailable(Expected):
    code = "UNAVAILABLE"


class Database:
    def __init__(self, url: str) -> None:
        self.url = DatabaseUrl(url)
        for warning in self.url.warnings():
            log.warning("%s", warning)
        self._connector = Connector(self.url)
        options: dict[str, Any] = {
            "pool_size": 5,
            "max_overflow": 10,
            "hide_parameters": True,
            "json_serializer": lambda value: to_json(value).decode(),
            "json_deserializer": from_json,
            "connect_args": {
                "async_creator_fn": self._connector.open,
                "prepared_statement_cache_size": int(self.url.options.get("prepared_statement_cache_size", 100)),
            },
        }
        # Two pools, so that no number of readers can keep a writer waiting.
        self._readers = create_async_engine("postgresql+asyncpg://", isolation_level="AUTOCOMMIT", **options)
        self._writers = create_async_engine("postgresql+asyncpg://", **options)
        self.admit: Callable[[], AbstractAsyncContextManager[object]] = nullcontext
        """Entered before a reader takes a connection."""
        self._in_use: set[Any] = set()
        self._answers = 0
        self._is_frozen = False

    async def rows(self, statement: Executable, values: Mapping[str, Any] | None = None) -> Sequence[AnyRow]:
        """One statement that stands alone."""
        async with self.admit(), self._connect(self._readers) as connection:
            return (await connection.execute(statement, values)).all()

    async def scalar(self, statement: Executable, values: Mapping[str, Any] | None = None) -> Any:
        rows = await self.rows(statement, values)
        return rows[0][0] if rows else None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        async with self._connect(self._writers) as connection, connection.begin():
            yield connection

    @asynccontextmanager
    async def consistent_read(self) -> AsyncIterator[AsyncConnection]:
        """Several reads that see one moment, for as long as they take."""
        async with self.admit(), self._connect(self._readers) as connection:
            await connection.execution_options(isolation_level="REPEATABLE READ")
            async with connection.begin():
                await connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                await connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                yield connection

    @asynccontextmanager
    async def _connect(self, pool: AsyncEngine) -> AsyncIterator[AsyncConnection]:
        if self._is_frozen:
            await asyncio.sleep(_WATCH_SECONDS + 0.5)  # The next probe may find that it is back.
        if self._is_frozen:
            raise self._unavailable(TimeoutError())
        with self._outages():
            async with pool.connect() as connection:
                assert connection.sync_connection
                self._in_use.add(driver := connection.sync_connection.connection.driver_connection)
                try:
                    yield connection
                    self._answers += 1
                except (DBAPIError, asyncpg.InterfaceError) as error:
                    if self._is_frozen:
                        raise self._unavailable(TimeoutError()) from error
                    raise
                finally:
                    self._in_use.discard(driver)

    async def watch(self) -> None:
        """A database that is frozen, and not gone, fails no call. So when none is answered, find out and fail them."""
        while True:
            answers, waiting = self._answers, set(self._in_use)
            await asyncio.sleep(_WATCH_SECONDS)
            if self._is_frozen or (answers == self._answers and waiting & self._in_use):
                # One that answers meanwhile, or refuses the probe, is only slow or busy.
                self._is_frozen = await self._connector.times_out() and answers == self._answers
                for driver in list(self._in_use) if self._is_frozen else ():
                    driver.terminate()

    async def listen(self, channel: str, on_notify: Callable[[str], None]) -> None:
        """Pass on each payload, and an empty one once listening has begun. Ends when the connection is lost."""
        lost = asyncio.Event()
        with self._outages():
            async with self._readers.connect() as connection:
                driver: Any = (await connection.get_raw_connection()).driver_connection
                try:
                    driver.add_termination_listener(lambda _: lost.set())
                    await driver.add_listener(channel, lambda *event: on_notify(event[-1]))
                    on_notify("")
                    await lost.wait()
                finally:
                    await connection.invalidate()
        # Whatever ended that connection has ended the idle ones too.
        await self.close()

    async def close(self) -> None:
        await self._readers.dispose()
        await self._writers.dispose()

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, asyncpg.PostgresError) as error:
            cause = getattr(error, "orig", error)
            state = str(getattr(cause, "sqlstate", ""))
            if getattr(error, "connection_invalidated", False) or state.startswith(_OUTAGES):
                raise self._unavailable(cause.__cause__ or cause) from error
            raise
        except (OSError, PoolTimeout, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
            raise self._unavailable(error) from error

    def _unavailable(self, cause: BaseException) -> DatabaseUnavailable:
        if isinstance(cause, TimeoutError):
            seconds = self._connector.probe_timeout_seconds
            return DatabaseUnavailable(f"The database is unavailable: it has not answered for {seconds} seconds.")
        detail = str(cause).partition("\n")[0] or type(cause).__name__
        return DatabaseUnavailable(f"The database is unavailable: {detail}")


async def rows_from(
    source: Database | AsyncConnection, statement: Executable, values: Mapping[str, Any] | None = None
) -> Sequence[AnyRow]:
    """For a read that is made both inside a change and outside one."""
    if isinstance(source, Database):
        return await source.rows(statement, values)
    return (await source.execute(statement, values)).all()
