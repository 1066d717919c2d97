"""The server's end of the launcher: starts it, and starts another if it dies."""

import asyncio
import logging
import socket
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from backends.interface import AttemptId

log = logging.getLogger(__name__)

_PACKAGES = Path(__file__).resolve().parents[2]
_START_SECONDS = 60
_RETRY_SECONDS = 1


class LauncherLink:
    def __init__(self, state_dir: Path, env: Mapping[str, str], unclaimed: Callable[[], Iterable[AttemptId]]) -> None:
        self._state_dir, self._env, self._unclaimed = state_dir, env, unclaimed
        self._writer: asyncio.StreamWriter | None = None
        self.problem: str | None = None

    def send(self, attempt: AttemptId) -> None:
        """Does nothing while there is no launcher: the next one is sent every unclaimed attempt."""
        if self._writer and not self._writer.is_closing():
            self._writer.write(f"{attempt}\n".encode())

    async def keep_alive(self) -> None:
        while True:
            try:
                await self._serve_one_launcher()
            except ConnectionError:
                pass  # it died with requests unread
            except (OSError, subprocess.SubprocessError) as error:
                self.problem = f"The launcher of local jobs cannot start: {error}"
                log.error(self.problem)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _serve_one_launcher(self) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=await asyncio.to_thread(self._start))
        try:
            self._writer, self.problem = writer, None
            for attempt in self._unclaimed():
                self.send(attempt)
            await reader.read()
        finally:
            self._writer = None
            writer.close()

    def _start(self) -> socket.socket:
        """Returns the server's end. The thread owns the sockets, since it goes on after its caller is cancelled."""
        ours, theirs = socket.socketpair()
        with ours, theirs, (self._state_dir / "launcher.log").open("ab") as errors:
            subprocess.run(
                [sys.executable, "-P", "-S", "-X", "utf8", "-m", "backends.local.launcher", self._state_dir],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env={**self._env, "PYTHONPATH": str(_PACKAGES)},
                cwd="/",
                start_new_session=True,
                timeout=_START_SECONDS,
                check=True,
            )
            return ours.dup()
