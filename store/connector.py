"""Opening one connection, straight to PostgreSQL or through a pooler."""

import asyncio
import re
import ssl
from typing import Any

import asyncpg

from policy.model.errors import Invalid
from store.database_url import DatabaseUrl

_CONNECT_TIMEOUT_SECONDS = 5
_SETTINGS = {
    # A frozen server must not keep the cluster's lock from the others. Long work lifts this with SET LOCAL.
    "idle_in_transaction_session_timeout": "8s",
    "jit": "off",
}


class Connector:
    def __init__(self, url: DatabaseUrl) -> None:
        self._dsn = url.for_asyncpg()
        self._timeout = int(url.options.get("connect_timeout", _CONNECT_TIMEOUT_SECONDS)) or None
        self._command_timeout = float(url.options.get("command_timeout", 0)) or None
        self.probe_timeout_seconds = self._timeout or _CONNECT_TIMEOUT_SECONDS
        theirs = re.findall(r"(?:-c ?|--)(\w+)=", url.options.get("options", "").lower())
        # Set afterwards, because a pooler refuses or drops them as start-up parameters.
        self._set_up = "".join(f"SET {name} = '{value}';" for name, value in _SETTINGS.items() if name not in theirs)
        self._keeps_sessions = False

    async def open(self) -> Any:
        async with asyncio.timeout(self._timeout):
            connection = await self._connect()
            try:
                if not self._keeps_sessions:
                    await self._require_own_session(connection)
                    self._keeps_sessions = True
                # Always a query: a pooler lets clients in even when the database behind it is frozen.
                await connection.execute(self._set_up or "SELECT")
            except BaseException:
                connection.terminate()
                raise
        return connection

    async def times_out(self) -> bool:
        """Whether a new connection gets no answer at all. A refusal is an answer."""
        try:
            async with asyncio.timeout(self.probe_timeout_seconds):
                (await self.open()).terminate()
        except Exception as error:
            return isinstance(error, TimeoutError)
        return False

    async def _connect(self) -> Any:
        try:
            return await asyncpg.connect(self._dsn, timeout=None, command_timeout=self._command_timeout)
        except (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, UnicodeError) as error:
            # Poolers and providers refuse with SQLSTATEs that would mean a fault of ours in a query.
            raise ConnectionError(str(error)) from error
        except ssl.SSLError as error:
            if "PEM lib" not in str(error):
                raise
            raise ConnectionError("cannot load sslcert and sslkey. Both must be PEM, with any sslpassword.") from error

    async def _require_own_session(self, connection: Any) -> None:
        """LISTEN, prepared statements and our settings all belong to a session."""
        pid = await _backend_pid(connection)
        if pid == connection.get_server_pid():
            return  # A pooler would have made up the id that it gave at the start.
        # In transaction mode, either two clients get the same idle session, or one client gets several.
        other = await self._connect()
        try:
            for _ in range(3):
                if await _backend_pid(connection) != pid or await _backend_pid(other) == pid:
                    raise Invalid(
                        "ALLOT_DATABASE_URL leads to a pooler in transaction mode, which loses LISTEN and prepared "
                        "statements. Use the database's direct address, or a pooler in session mode."
                    )
        finally:
            other.terminate()


async def _backend_pid(connection: Any) -> int:
    # Unnamed, so that it leaves nothing in a session that others share.
    statement = await connection.prepare("SELECT pg_backend_pid()", name="")
    return int(await statement.fetchval())
