"""`allot` in a fork of a process that has imported the server already, which is most of the work of starting one."""

import multiprocessing
import os
import subprocess
import sys

from allotment.__main__ import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "allotment.cli.serve", "allotment.server.assembly", "allotment.server.api"])


def _allot(words, env, log_path):
    with log_path.open("a") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["allot", *map(str, words)]
    main()


class ForkedAllot:
    """Answers as a `Popen` does."""

    def __init__(self, words, env, log_path):
        self._process = _FORKS.Process(target=_allot, args=(words, env, log_path), daemon=True)
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("allot", timeout)
        return self.poll()
