"""Work that takes seconds of CPU runs in a process of its own: in a thread it would still slow every request."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

_PACKAGES = Path(__file__).parents[2]


class SideProcess(NamedTuple):
    input: asyncio.StreamWriter
    output: asyncio.StreamReader
    scratch: Path
    """Its folder for temporary files."""


@asynccontextmanager
async def side_process(module: str) -> AsyncIterator[SideProcess]:
    """Runs a module. Leaving checks that it ended well; leaving on an error ends it. Its scratch folder goes too."""
    with TemporaryDirectory(prefix="allot-") as scratch:
        environment = os.environ | {"TMPDIR": scratch, "PYTHONPATH": str(_PACKAGES)}
        command = (sys.executable, "-P", "-m", module)
        process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, env=environment)
        assert process.stdin and process.stdout
        try:
            yield SideProcess(process.stdin, process.stdout, Path(scratch))
            if await process.wait():
                raise RuntimeError(f"{module} ended with status {process.returncode}.")
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            process.stdin.close()
            await process.communicate()
