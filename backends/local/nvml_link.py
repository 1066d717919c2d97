"""The server's end of nvml_process.py.

Each look is a new process, which sees the driver as a new job would: one that has NVML loaded notices neither a
half-done upgrade nor its repair. It can also be killed if it hangs.
"""

import asyncio
import json
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from backends.gpu_probe import HUNG, Look
from backends.interface import BackendUnavailable

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 20

_PACKAGES = Path(__file__).resolve().parents[2]
_LONGEST_LINE = 1 << 22


class NvmlLink:
    def __init__(self) -> None:
        self._listening: asyncio.subprocess.Process | None = None
        self._stuck: asyncio.subprocess.Process | None = None

    async def look(self, unwatched: Iterable[str] = ()) -> tuple[Look, list[tuple[str, int]]]:
        """Also the UUID and number of each fatal Xid since the last look. One call at a time.

        The GPUs whose UUIDs are in `unwatched` are not held open until the next look, so that they can be reset.
        """
        if self._stuck and self._stuck.returncode is None:
            return Look(gpus=[], error=HUNG), []  # not even a kill ends it, and more would pile up
        process = await _start(unwatched)
        try:
            look: Look = await _read(process)
        except BaseException as error:
            self._stuck = process
            await _end(process)
            if isinstance(error, TimeoutError):
                return Look(gpus=[], error=HUNG), []
            if isinstance(error, ValueError):
                raise BackendUnavailable("The process that asks NVML ended without an answer.") from None
            raise
        # The old process ends only once the new one listens, so that no Xid is missed between them.
        previous, self._listening = self._listening, process
        xids = await _collect_xids(previous) if previous else []
        if not look["gpus"]:
            await self.close()
        return look, xids

    async def close(self) -> None:
        process, self._listening = self._listening, None
        if process:
            await _end(process)


async def look_once() -> Look:
    link = NvmlLink()
    try:
        return (await link.look())[0]
    finally:
        await link.close()


async def _start(arguments: Iterable[str]) -> asyncio.subprocess.Process:
    path = os.pathsep.join(filter(None, [str(_PACKAGES), os.environ.get("PYTHONPATH")]))
    try:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "backends.local.nvml_process", *arguments),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": path},
            cwd="/",
            start_new_session=True,
            limit=_LONGEST_LINE,
        )
    except OSError as error:
        raise BackendUnavailable(f"The process that asks NVML cannot start: {error.strerror}.") from error


async def _read(process: asyncio.subprocess.Process) -> Any:
    assert process.stdout
    async with asyncio.timeout(TIMEOUT_SECONDS):
        return json.loads(await process.stdout.readline())


async def _collect_xids(process: asyncio.subprocess.Process) -> list[tuple[str, int]]:
    assert process.stdin
    process.stdin.close()
    try:
        return [(uuid, xid) for uuid, xid in await _read(process)]
    except (TimeoutError, ValueError):
        log.warning("The process that listened for Xids hung or was killed, so some may have been missed.")
        return []
    finally:
        await _end(process)


async def _end(process: asyncio.subprocess.Process) -> None:
    assert process.stdin
    process.stdin.close()
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)  # `process.kill` may reap it behind the event loop's back
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            await process.wait()
