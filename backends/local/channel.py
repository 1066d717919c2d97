"""The job's end of one shell or one forwarded connection. This runs on Ray's nodes too."""

import fcntl
import json
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import termios
import time
from contextlib import suppress
from typing import Any

from backends import relay as messages
from backends.local.spawn import NOT_FOUND
from backends.relay import Relay, pause_after
from backends.run_dir import attempt_of, opened, relays_of

_SILENCE_SECONDS = 6 * messages.PING_SECONDS
_REPLACED_BY_BASH = "sh", "nologin", "false"


class _Endpoint:
    """What a channel leads to: a process or a connection."""

    reader: int
    writer: int

    def resize(self, size: dict[str, Any]) -> None: ...

    def end_input(self) -> None: ...

    def hang_up(self) -> None: ...

    def outcome(self, at_eof: bool) -> dict[str, object] | None:
        """None while it goes on. `at_eof` once its output has been closed."""
        return {} if at_eof else None


class _Connection(_Endpoint):
    def __init__(self, port: int) -> None:
        for family, address in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
            with suppress(OSError):
                self._socket = socket.socket(family)
                self._socket.connect((address, port))
                self.reader = self.writer = self._socket.fileno()
                return
        raise OSError(0, f"Nothing listens on port {port} of the job's first node")

    def end_input(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)


class _Process(_Endpoint):
    def __init__(self, request: dict[str, Any], workdir: str, env: dict[str, str]) -> None:
        command, self._terminal = request["command"] or [_shell(env)], request["terminal"]
        if self._terminal:
            self.reader, output = self.writer, source = os.openpty()
            self.resize(self._terminal)
            env = env | {"TERM": self._terminal["name"]}
        else:
            (source, self.writer), (self.reader, output) = os.pipe(), os.pipe()
        self._process = subprocess.Popen(
            command,
            cwd=workdir,
            env=env,
            stdin=source,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=(lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) if self._terminal else None,
        )
        for descriptor in {source, output}:
            os.close(descriptor)

    def resize(self, size: dict[str, Any]) -> None:
        fcntl.ioctl(self.writer, termios.TIOCSWINSZ, struct.pack("4H", size["rows"], size["columns"], 0, 0))

    def end_input(self) -> None:
        if self._terminal:
            os.write(self.writer, b"\x04")
        else:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.writer)

    def hang_up(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGHUP)

    def outcome(self, at_eof: bool) -> dict[str, object] | None:
        code = self._process.poll()
        return None if code is None else {"exit_code": code if code >= 0 else 128 - code}


def serve(relays: int, name: str, workdir: str, env: dict[str, str], refusal: str | None) -> None:
    def is_wanted(heard_at: float) -> bool:
        """The server hides the folder, unless it dies first."""
        with opened(".", relays):
            return time.monotonic() - heard_at < _SILENCE_SECONDS and os.access(name, os.F_OK, dir_fd=relays)

    with opened(name, relays) as folder:
        relay, heard_at = Relay(folder, is_server=False), time.monotonic()
        while not (first := relay.receive()):
            if not is_wanted(heard_at):
                return
            time.sleep(pause_after(time.monotonic() - heard_at))
        if not (end := _open(relay, first[0], json.loads(first[1]), workdir, env, refusal)):
            return
        try:
            pump = _Pump(relay, end)
            while is_wanted(pump.heard_at):
                if not pump.step():
                    return
            for left in name, f".{name}":
                shutil.rmtree(os.path.join(env["ALLOT_RUN_DIR"], relays_of(attempt_of(env)), left), ignore_errors=True)
        finally:
            end.hang_up()


def _open(
    relay: Relay, kind: bytes, request: dict[str, Any], workdir: str, env: dict[str, str], refusal: str | None
) -> _Endpoint | None:
    outcome: dict[str, object] = {"message": refusal}
    try:
        if not refusal:
            end = _Connection(request["port"]) if kind == messages.PORT else _Process(request, workdir, env)
            os.set_blocking(end.writer, False)
            relay.send(messages.READY)
            return end
    except OSError as error:
        outcome["message"] = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
        outcome["exit_code"] = NOT_FOUND if isinstance(error, FileNotFoundError) else None
    relay.send(messages.EXIT, json.dumps(outcome).encode())
    return None


class _Pump:
    def __init__(self, relay: Relay, end: _Endpoint) -> None:
        self._relay, self._end = relay, end
        self._unwritten, self._at_eof = b"", False
        self.heard_at = self._busy_at = time.monotonic()

    def step(self) -> bool:
        """Whether there is more to come."""
        end, now = self._end, time.monotonic()
        self._take_input(now)
        # Before the last look at its output, so that the end of that is not missed.
        outcome, has_room = end.outcome(self._at_eof), self._relay.has_room()
        readers = [end.reader] if has_room and not self._at_eof else []
        writers = [end.writer] if self._unwritten else []
        readable, writable, _ = select.select(readers, writers, [], pause_after(now - self._busy_at))
        if writable:
            self._write()
        if readable:
            self._read()
        elif outcome is not None and has_room:
            self._relay.send(messages.EXIT, json.dumps(outcome).encode())
            return False
        return True

    def _take_input(self, now: float) -> None:
        if self._unwritten:
            self.heard_at = now  # The server's pings wait behind it.
        while not self._unwritten and (message := self._relay.receive()):
            (kind, payload), self.heard_at = message, now
            with suppress(OSError):
                if kind == messages.DATA:
                    self._unwritten, self._busy_at = payload, now
                elif kind == messages.RESIZE:
                    self._end.resize(json.loads(payload))
                elif kind == messages.END_OF_INPUT:
                    self._end.end_input()

    def _write(self) -> None:
        try:
            self._unwritten = self._unwritten[os.write(self._end.writer, self._unwritten) :]
        except BlockingIOError:
            pass
        except OSError:
            self._unwritten = b""  # Nothing reads it any more.

    def _read(self) -> None:
        try:
            output = os.read(self._end.reader, messages.MAX_BYTES)
        except BlockingIOError:
            return
        except OSError:
            output = b""  # as a terminal says that it has been closed
        self._at_eof, self._busy_at = not output, time.monotonic()
        if output:
            self._relay.send(messages.DATA, output)


def _shell(env: dict[str, str]) -> str:
    own = env.get("SHELL", "sh")
    if os.path.basename(own) not in _REPLACED_BY_BASH and os.access(own, os.X_OK):
        return own
    return shutil.which("bash", path=os.defpath) or "/bin/sh"
