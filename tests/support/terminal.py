"""A program on a real pseudo-terminal, with the test at the keyboard."""

import fcntl
import os
import select
import struct
import subprocess
import termios

from tests.support.waiting import until


class Terminal:
    def __init__(self, command, env, cwd=None):
        self._master, slave = os.openpty()
        self.resize(24, 80)
        self.screen = ""
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        # Tests that were started with nohup or & ignore signals that a terminal sends.
        as_at_login = "env", "--default-signal", "setsid", "--ctty", "--wait"
        self.process = subprocess.Popen([*as_at_login, *command], env=env, cwd=cwd, **streams)
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.read())
        self.hang_up()
        self.process.wait(60)

    def hang_up(self):
        """As closing the window does."""
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def resize(self, rows, columns):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._master, keys.encode())

    def read(self):
        while self._master is not None and select.select([self._master], [], [], 0)[0]:
            try:
                self.screen += os.read(self._master, 1 << 16).decode(errors="replace")
            except OSError:
                break
        return self.screen

    def shows(self, text):
        def found():
            has_ended = self.process.poll() is not None
            is_shown = text in self.read()
            assert is_shown or not has_ended, f"It ended without showing {text!r}"
            return is_shown

        until(f"the terminal shows {text!r}", found)

    def exit_code(self):
        until("the program ends", lambda: self.read() and self.process.poll() is not None)
        return self.process.returncode

    def is_cooked(self):
        return bool(termios.tcgetattr(self._master)[3] & termios.ICANON)
