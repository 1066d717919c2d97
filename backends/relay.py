"""Messages between the server and a job, as numbered files in a folder. So no node listens on any port.

This runs on Ray's nodes too. Each side removes what it has read, and neither trusts the other's files.
"""

import os
import stat
from contextlib import suppress

from backends.run_dir import opened

# From the server: SHELL or PORT first, then any of the others. From the job: READY, DATA, and EXIT last.
SHELL, PORT, RESIZE, END_OF_INPUT, PING = b"s", b"p", b"w", b"e", b"k"
READY, DATA, EXIT = b"r", b"d", b"x"

MAX_BYTES = 1 << 18
PING_SECONDS = 10
_UNREAD = 16


def pause_after(quiet_seconds: float) -> float:
    """Until the next look: short while someone types or a page loads, and longer in between."""
    return min(0.05, max(0.003, quiet_seconds / 20))


def hand_over(descriptor: int, owner: os.stat_result) -> None:
    if os.geteuid() == 0:
        os.fchown(descriptor, owner.st_uid, owner.st_gid)


class Relay:
    def __init__(self, folder: int, *, is_server: bool) -> None:
        self._folder, self._owner = folder, os.fstat(folder)
        self._mine, self._theirs = ("in", "out") if is_server else ("out", "in")
        self._sent = self._received = 0

    def has_room(self) -> bool:
        with opened(".", self._folder):
            oldest = f"{self._mine}-{self._sent - _UNREAD}"
            return not os.access(oldest, os.F_OK, dir_fd=self._folder, follow_symlinks=False)

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        name = f"{self._mine}-{self._sent}"
        with open(
            os.open(f"{name}.new", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self._folder), "wb"
        ) as file:
            hand_over(file.fileno(), self._owner)
            file.write(kind + payload)
        os.replace(f"{name}.new", name, src_dir_fd=self._folder, dst_dir_fd=self._folder)
        self._sent += 1

    def clear(self) -> None:
        """Removes what may still be unread, and nothing else, however much the other side has put there."""
        names = [f"{self._mine}-{number}" for number in range(self._sent - _UNREAD, self._sent)]
        for number in range(self._received, self._received + _UNREAD + 1):
            names += f"{self._theirs}-{number}", f"{self._theirs}-{number}.new"
        for name in names:
            with suppress(OSError):
                os.unlink(name, dir_fd=self._folder)

    def receive(self) -> tuple[bytes, bytes] | None:
        """The next message's kind and payload, if it has come."""
        name = f"{self._theirs}-{self._received}"
        try:
            with opened(".", self._folder):
                file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._folder)
        except FileNotFoundError:
            return None
        try:
            found = os.fstat(file)
            if not stat.S_ISREG(found.st_mode) or found.st_uid != self._owner.st_uid:
                raise OSError(0, "something else was put in place of a message")
            message = os.read(file, MAX_BYTES + 1)
        finally:
            os.close(file)
        os.unlink(name, dir_fd=self._folder)
        self._received += 1
        return message[:1], message[1:]
