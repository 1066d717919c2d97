"""Writing a long workbook takes minutes of CPU, which in a thread would still slow every request."""

import asyncio
import os
import pickle
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from services.workbook.parts import Part

_PACKAGES = Path(__file__).parents[2]


async def stream_workbook(parts: AsyncGenerator[Part, None]) -> AsyncGenerator[bytes, None]:
    """The bytes of an .xlsx file. Closing this early ends the process and removes its scratch files."""
    with TemporaryDirectory(prefix="allot-workbook-") as scratch:
        environment = os.environ | {"TMPDIR": scratch, "PYTHONPATH": str(_PACKAGES)}
        command = (sys.executable, "-P", "-m", "services.workbook")
        writer = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, env=environment)
        assert writer.stdin and writer.stdout
        try:
            async with aclosing(parts):
                async for part in parts:
                    writer.stdin.write(pickle.dumps(part))
                    await writer.stdin.drain()
            writer.stdin.write(pickle.dumps(None))
            while chunk := await writer.stdout.read(1 << 16):
                yield chunk
            if await writer.wait():
                raise RuntimeError(f"The workbook's writer ended with status {writer.returncode}.")
        finally:
            with suppress(ProcessLookupError):
                writer.kill()
            writer.stdin.close()
            await writer.communicate()
