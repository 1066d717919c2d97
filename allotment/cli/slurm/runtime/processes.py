"""Running the script, or one node's tasks of a step, and collecting what they write."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from . import mailbox
from .job import attempt_folder

OUT, ERR, EXIT = 1, 2, 0
_LINGER_SECONDS = 2
# Elsewhere, Allotment would not find a new group when it stops the job.
_OWN_GROUPS = sys.platform == "linux"


class Event(NamedTuple):
    task: int
    kind: int
    text: str
    """The exit code, or else bytes as Latin-1, which JSON can carry."""


class ProcessSpec(NamedTuple):
    task: int
    command: Sequence[str]
    env: dict[str, str]
    cwd: str
    input: str | None
    """A file. None passes on this process's own input."""
    one_stream: bool
    """Where output and errors go to one place, one pipe keeps their order."""


def is_stopping() -> bool:
    """Whether Allotment has sent SIGTERM to all of the job's processes."""
    return "stopping" in mailbox.names(attempt_folder())


def catch_signals(*numbers: int) -> list[int]:
    """A list to which each of these signals is added when it comes."""
    caught: list[int] = []
    for number in numbers:
        signal.signal(number, lambda came, _: caught.append(came))
    return caught


class Processes:
    def __init__(self, specs: Sequence[ProcessSpec]) -> None:
        self._running: dict[int, subprocess.Popen[bytes]] = {}
        self._pipes: dict[int, tuple[int, int]] = {}
        self._exited_at: dict[int, float] = {}
        self._early: list[Event] = []
        for spec in specs:
            try:
                self._start(spec)
            except OSError as error:
                code = 127 if isinstance(error, FileNotFoundError) else 126
                why = f"Cannot start: {error.filename}: {error.strerror}.\n"
                if code == 127 and os.path.isfile(error.filename):
                    why = f"Cannot start: this node lacks the program in the #! line of {error.filename}.\n"
                self._early += Event(spec.task, ERR, os.fsencode(why).decode("latin-1")), _exit(spec.task, code)

    def _start(self, spec: ProcessSpec) -> None:
        with open(spec.input or os.devnull, "rb") as source:
            process = self._running[spec.task] = subprocess.Popen(
                spec.command,
                env=spec.env,
                cwd=spec.cwd,
                stdin=source if spec.input else None,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if spec.one_stream else subprocess.PIPE,
                start_new_session=_OWN_GROUPS,
            )
        for kind, pipe in (OUT, process.stdout), (ERR, process.stderr):
            if pipe:
                self._pipes[pipe.fileno()] = spec.task, kind

    def __bool__(self) -> bool:
        return bool(self._running or self._early)

    def signal(self, number: int) -> None:
        for process in self._running.values():
            _signal(process, number)

    def poll(self, seconds: float = mailbox.POLL_SECONDS) -> list[Event]:
        """A task's exit is its last event."""
        events, self._early = self._early, []
        waiting = select.poll()
        for pipe in self._pipes:
            waiting.register(pipe, select.POLLIN)
        is_ending = bool(events or (self._running and not self._pipes))
        for pipe, _ in waiting.poll(1000 * (min(seconds, 0.01) if is_ending else seconds)):
            if data := os.read(pipe, 1 << 16):
                events.append(Event(*self._pipes[pipe], data.decode("latin-1")))
            else:
                del self._pipes[pipe]
        for task, process in list(self._running.items()):
            if process.poll() is not None and self._is_over(task):
                self._pipes = {pipe: whose for pipe, whose in self._pipes.items() if whose[0] != task}
                events.append(_exit(task, self._running.pop(task).returncode))
        return events

    def _is_over(self, task: int) -> bool:
        """What an exited task left behind has a moment to finish writing. In a pause, it may be saving its work."""
        if all(whose != task for whose, _ in self._pipes.values()):
            return True
        if time.monotonic() < self._exited_at.setdefault(task, time.monotonic()) + _LINGER_SECONDS or is_stopping():
            return False
        _signal(self._running[task], signal.SIGTERM)
        return True


def _signal(process: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        (os.killpg if _OWN_GROUPS else os.kill)(process.pid, number)


def _exit(task: int, code: int) -> Event:
    return Event(task, EXIT, str(code if code >= 0 else 128 - code))
