"""Connections to PostgreSQL."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import asyncpg
from pydantic_core import from_json, to_json
from sqlalchemy import Executable, Row, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from policy.model.errors import Expected, Invalid

# A frozen server must not keep the cluster's lock from the others. Long work lifts this with SET LOCAL.
_IDLE_IN_TRANSACTION = "8s"
# SQLSTATE classes: connection, authorisation, no such database, resources, operator's action, I/O; and the time-out.
_OUTAGES = ("08", "28", "3D", "53", "57", "58", "25P03")


class DatabaseUnavailable(Expected):
    code = "UNAVAILABLE"


class Database:
    def __init__(self, url: str) -> None:
        try:
            self.url = make_url(url).set(drivername="postgresql+asyncpg")
        except (ArgumentError, ValueError) as error:
            raise Invalid("ALLOT_DATABASE_URL is not a URL such as postgresql://user@host/name.") from error
        if "sslmode" in self.url.query:
            self.url = self.url.update_query_dict({"ssl": str(self.url.query["sslmode"])})
            self.url = self.url.difference_update_query(["sslmode"])
        options: dict[str, Any] = {
            "pool_size": 5,
            "max_overflow": 10,
            "hide_parameters": True,
            "json_serializer": lambda value: to_json(value).decode(),
            "json_deserializer": from_json,
            "connect_args": {
                "timeout": 5,
                "server_settings": {"idle_in_transaction_session_timeout": _IDLE_IN_TRANSACTION, "jit": "off"},
            },
        }
        # Two pools: a lone read needs no BEGIN, and a writer that reads cannot be starved by other writers.
        self._readers = create_async_engine(self.url, isolation_level="AUTOCOMMIT", **options)
        self._writers = create_async_engine(self.url, **options)

    async def rows(
        self, statement: Executable, values: Mapping[str, Any] | None = None
    ) -> Sequence[Row[*tuple[Any, ...]]]:
        """One statement that stands alone."""
        with _outages():
            async with self._readers.connect() as connection:
                return (await connection.execute(statement, values)).all()

    async def scalar(self, statement: Executable, values: Mapping[str, Any] | None = None) -> Any:
        rows = await self.rows(statement, values)
        return rows[0][0] if rows else None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        with _outages():
            async with self._writers.begin() as connection:
                yield connection

    @asynccontextmanager
    async def consistent_read(self) -> AsyncIterator[AsyncConnection]:
        """Several reads that see one moment, for as long as they take."""
        async with self.transaction() as connection:
            await connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            await connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield connection

    async def listen(self, channel: str, on_notify: Callable[[str], None]) -> None:
        """Pass on each payload, and an empty one once listening has begun. Ends when the connection is lost."""
        lost = asyncio.Event()
        with _outages():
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
def _outages() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, asyncpg.PostgresError) as error:
        cause = getattr(error, "orig", error)
        if getattr(error, "connection_invalidated", False) or str(getattr(cause, "sqlstate", "")).startswith(_OUTAGES):
            raise _unavailable(cause.__cause__ or cause) from error
        raise
    except (OSError, PoolTimeout, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise _unavailable(error) from error


def _unavailable(cause: BaseException) -> DatabaseUnavailable:
    detail = str(cause).partition("\n")[0] or type(cause).__name__
    return DatabaseUnavailable(f"The database is unavailable: {detail}")
