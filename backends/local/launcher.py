"""Forks a supervisor for each attempt named on standard input, and clears up after any that is killed.

Forking this small process takes a millisecond, where starting Python takes twenty. It stays until its server has gone
and its last supervisor has ended.
"""

import os
import select
import signal
import sys

from backends.local import process_tree
from backends.local.record import Record, Status, hint, now_us
from backends.local.spawn import reset_signals
from backends.local.supervisor import supervise

_SERVER = 0
_RECHECK_SECONDS = 0.02


def main(state_dir: str) -> None:
    if os.fork():
        os._exit(0)  # leave the server no child to wait for
    os.setsid()
    os.umask(0o022)
    reset_signals()
    process_tree.adopt_orphans()
    _Launcher(state_dir).run()


class _Launcher:
    def __init__(self, state_dir: str) -> None:
        self._state_dir = state_dir
        self._signals = process_tree.signal_pipe(signal.SIGCHLD)
        self._supervisors: dict[int, str] = {}
        self._orphaned: list[str] = []
        """Attempts whose supervisor was killed, and whose processes this one has adopted."""

    def run(self) -> None:
        sources, unread = [_SERVER, self._signals], b""
        while _SERVER in sources or self._supervisors or self._orphaned:
            ready = select.select(sources, [], [], _RECHECK_SECONDS if self._orphaned else None)[0]
            if self._signals in ready:
                os.read(self._signals, 4096)
            if _SERVER in ready:
                if received := os.read(_SERVER, 256):  # few at a time, so that exits are not kept waiting
                    *names, unread = (unread + received).split(b"\n")
                    for name in names:
                        self._fork_supervisor(name.decode())
                else:
                    sources.remove(_SERVER)
            self._collect_exits()

    def _fork_supervisor(self, name: str) -> None:
        try:
            pid = os.fork()
        except OSError as error:
            self._settle(name, {"ended_at": now_us(), "message": f"The job could not start: {error.strerror}."})
            hint(self._state_dir, name)
            return
        if pid:
            self._supervisors[pid] = name
            return
        try:
            os.close(self._signals)
            os.dup2(1, _SERVER)  # /dev/null
            supervise(self._state_dir, name)
            os._exit(0)
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
        finally:
            os._exit(1)

    def _collect_exits(self) -> None:
        for pid, code in process_tree.reap()[0]:
            name = self._supervisors.pop(pid, None)
            if name and code:
                self._settle(name, {"supervisor": pid})
                self._orphaned.append(name)
        if not self._orphaned:
            return
        strays = process_tree.descendant_groups(sparing=self._supervisors)
        if not process_tree.signal_groups(strays, signal.SIGKILL):
            while self._orphaned:
                hint(self._state_dir, self._orphaned.pop())

    def _settle(self, name: str, unclaimed: Status) -> None:
        """Note when an attempt was left without a supervisor, and give it this status if it has none."""
        try:
            with Record(self._state_dir, name) as record:
                record.mark_seen(record.status())
                if record.try_lock() and not record.status():
                    record.set_status(unclaimed)
        except OSError:
            pass  # forgotten already


if __name__ == "__main__":
    main(sys.argv[1])
