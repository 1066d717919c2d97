"""Finding and signalling all that a process has started, wherever it has moved since."""

import ctypes
import os
import signal
import sys
from collections.abc import Iterable

_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
_KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def adopt_orphans() -> None:
    """Keep descendants that daemonise below this process. Only Linux can."""
    if _prctl:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_pipe(*numbers: int) -> int:
    """A descriptor from which each of these signals can be read, as one byte."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    previous = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    if previous != -1:
        os.close(previous)
    for number in numbers:
        signal.signal(number, lambda *_: None)
    return reader


def reap() -> tuple[list[tuple[int, int]], bool]:
    """The children that have exited, each with its exit code as a shell gives it, and whether any is left."""
    exited: list[tuple[int, int]] = []
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return exited, False
        if pid == 0:
            return exited, True
        code = os.waitstatus_to_exitcode(status)
        exited.append((pid, code if code >= 0 else 128 - code))


def descendant_groups(sparing: Iterable[int] = ()) -> list[int]:
    """The process groups below this process, parents first, but for the spared children's. Empty outside Linux."""
    children = _listed_children if _KERNEL_LISTS_CHILDREN else _scan_children().get
    groups = []
    pending = list(set(children(os.getpid()) or ()).difference(sparing))
    while pending:
        pid = pending.pop()
        try:
            groups.append(os.getpgid(pid))
        except ProcessLookupError:
            continue
        pending += children(pid) or ()
    return [group for group in dict.fromkeys(groups) if group != os.getpgrp()]


def signal_tree(groups: Iterable[int], *numbers: int) -> None:
    """These groups and all below this process. Parents go first, so that none sees a child die before it is told."""
    in_order = dict.fromkeys([*groups, *descendant_groups()])
    for number in numbers:
        signal_groups(in_order, number)


def signal_groups(groups: Iterable[int], number: int) -> set[int]:
    """Returns the groups that still exist."""
    reached = set()
    for group in groups:
        try:
            os.killpg(group, number)
        except (ProcessLookupError, PermissionError):
            continue
        reached.add(group)
    return reached


def _listed_children(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [int(child) for thread in threads for child in _read(f"/proc/{pid}/task/{thread}/children").split()]


def _scan_children() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        if name.isdigit() and (stat := _read(f"/proc/{name}/stat")):
            parent = int(stat.rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    return children


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""  # the process has just gone
