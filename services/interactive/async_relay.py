"""The server's end of a relay, off the event loop."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from backends.interface import AttemptId
from backends.relay import Relay, hand_over
from backends.run_dir import opened, relays_of
from services.core.errors import Unavailable
from services.core.turns import at_most

T = TypeVar("T")

# Threads of its own, as a file system that hangs keeps each one that asks it.
_threads = ThreadPoolExecutor(4, "relays")


class AsyncRelay:
    def __init__(self, run_dir: Path, attempt: AttemptId, name: str) -> None:
        self._run_dir, self._attempt, self._name = run_dir, attempt, name
        self._lock, self._open = threading.Lock(), ExitStack()
        self._relay: Relay | None = None
        self._is_closed = False

    async def use(self, work: Callable[[Relay], T]) -> T:
        try:
            async with at_most("relay", 2):
                return await asyncio.get_running_loop().run_in_executor(_threads, self._use, work)
        except OSError as error:
            raise Unavailable(f"The job cannot be reached through its run directory: {error.strerror}.") from error

    def close(self) -> None:
        """The job's end then hangs up."""
        _threads.submit(self._close)

    def _use(self, work: Callable[[Relay], T]) -> T:
        with self._lock:
            if self._is_closed:
                raise OSError(0, "the channel has been closed")
            self._relay = self._relay or self._make()
            return work(self._relay)

    def _make(self) -> Relay:
        with opened(str(self._run_dir)) as run_dir:
            owner = os.fstat(run_dir)
            if os.geteuid() not in (0, owner.st_uid):
                raise OSError(0, "the server runs neither as root nor as the jobs' account")
            relays = self._folder(relays_of(str(self._attempt)), run_dir, owner)
        # The job's end sees it only under its plain name.
        hidden, rename = f".{self._name}", partial(os.rename, src_dir_fd=relays, dst_dir_fd=relays)
        relay = Relay(self._folder(hidden, relays, owner), is_server=True)
        self._open.callback(os.rmdir, hidden, dir_fd=relays)
        self._open.callback(relay.clear)
        rename(hidden, self._name)
        self._open.callback(rename, self._name, hidden)
        return relay

    def _folder(self, name: str, inside: int, owner: os.stat_result) -> int:
        with suppress(FileExistsError):
            os.mkdir(name, 0o700, dir_fd=inside)
        folder = self._open.enter_context(opened(name, inside))
        if (found := os.fstat(folder)).st_uid not in (os.geteuid(), owner.st_uid) or found.st_mode & 0o077:
            raise OSError(0, f"{name} there is open to others")
        hand_over(folder, owner)
        return folder

    def _close(self) -> None:
        with self._lock, suppress(OSError):
            self._is_closed = True
            self._open.close()
