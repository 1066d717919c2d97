"""The server's side of writing a workbook."""

import pickle
from collections.abc import AsyncGenerator
from contextlib import aclosing

from services.billing.workbook.parts import Part
from services.core.side_process import side_process


async def stream_workbook(parts: AsyncGenerator[Part, None]) -> AsyncGenerator[bytes, None]:
    """The bytes of an .xlsx file. A part is asked for only when the writer has room for it."""
    async with side_process("services.billing.workbook") as writer:
        async with aclosing(parts):
            async for part in parts:
                writer.input.write(pickle.dumps(part))
                await writer.input.drain()
        writer.input.write(pickle.dumps(None))
        while chunk := await writer.output.read(1 << 16):
            yield chunk
