"""Writes a runner's events to its log."""

import json
import os
import threading
from contextlib import suppress

from backends.ray.remote.protocol import PREFIX, Event

_FLUSH = b"\n" * 10  # Ray passes a log on a second sooner once it has ten lines


class Writer:
    def __init__(self, log: int, *, is_shared: bool) -> None:
        """The server reads a shared log on another host, from which NFS would keep what is not synced for 30 s."""
        self._log, self._is_shared, self._unsynced = log, is_shared, threading.Event()
        if is_shared:  # in a thread, so that a slow disk delays no stop
            threading.Thread(target=self._keep_syncing, daemon=True).start()

    def write(self, event: Event) -> None:
        os.write(self._log, f"{PREFIX}{json.dumps(event)}\n".encode())
        if "sequence" in event:
            self._unsynced.set()

    def write_output(self, output: bytes) -> None:
        if output:
            self.write({"output": output.decode(errors="surrogateescape")})

    def flush(self) -> None:
        os.write(self._log, _FLUSH)

    def sync(self) -> None:
        if self._is_shared:
            with suppress(OSError):
                os.fsync(self._log)

    def _keep_syncing(self) -> None:
        while self._unsynced.wait():
            self._unsynced.clear()
            self.sync()
