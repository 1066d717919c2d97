"""Ends the processes of attempts that have lost their supervisor."""

import os
from collections.abc import Mapping
from contextlib import suppress

import psutil

from backends.local.orders import MARK_VARIABLE
from backends.local.record import Status
from policy.model.units import SECOND


def kill_strays(statuses: Mapping[str, Status]) -> set[str]:
    """Send SIGKILL to what is left of the attempts with these marks. Returns the marks that still had processes."""
    sessions = {pid: mark for mark, status in statuses.items() for pid in _surviving_ranks(status)}
    strays: dict[psutil.Process, str] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            mark = sessions.get(os.getsid(pid)) or process.environ().get(MARK_VARIABLE, "")
            if mark in statuses and process.status() != psutil.STATUS_ZOMBIE:
                strays |= dict.fromkeys([process, *process.children(recursive=True)], mark)
    for process in strays:
        with suppress(psutil.Error):
            process.kill()
    return set(strays.values())


def _surviving_ranks(status: Status) -> list[int]:
    """Those of the recorded process ids that have not since gone to another process."""
    found = []
    for pid in status.get("ranks", ()):
        with suppress(psutil.Error):
            # The kernel's boot time, from which a creation time is counted, is in whole seconds.
            if abs(psutil.Process(pid).create_time() - status["started_at"] / SECOND) < 3:
                found.append(pid)
    return found
