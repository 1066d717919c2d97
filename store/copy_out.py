"""A query's rows as CSV that PostgreSQL writes, so that a million of them cost this process next to nothing."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Select
from sqlalchemy.ext.asyncio import AsyncConnection


async def copy_out(
    connection: AsyncConnection, query: Select[Any], *, always_quoted: Sequence[str]
) -> AsyncGenerator[bytes, None]:
    """It reads no faster than it is read. The query's values go to the driver as they are, so give JSON as text."""
    compiled = query.compile(connection.sync_engine, compile_kwargs={"render_postcompile": True})
    values = compiled.params
    arguments = [values[name] for name in compiled.positiontup or ()]
    driver: Any = (await connection.get_raw_connection()).driver_connection
    chunks: asyncio.Queue[bytes | None] = asyncio.Queue()

    async def hand_over(chunk: bytearray) -> None:
        chunks.put_nowait(bytes(chunk))
        await chunks.join()

    options = {"output": hand_over, "format": "csv", "force_quote": always_quoted}
    copying = asyncio.create_task(driver.copy_from_query(str(compiled), *arguments, **options))
    copying.add_done_callback(lambda _: chunks.put_nowait(None))
    try:
        while (chunk := await chunks.get()) is not None:
            yield chunk
            chunks.task_done()
        await copying
    finally:
        if copying.cancel():
            with suppress(asyncio.CancelledError):
                await copying
            # The rest of the rows are still on their way.
            await connection.invalidate()
