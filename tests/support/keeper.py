"""`python -m tests.support.keeper COMMAND...` runs it and, however it ends, ends all that it left running.

Jobs, PostgreSQL and Ray outlive their parents on purpose. On Linux they stay below this process, where they are found.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

from backends.local.process_tree import adopt_orphans

TIDYING_SECONDS = 15


def keep(command):
    adopt_orphans()
    # A shell has its background commands ignore SIGINT. With a handler here, the child does not inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    child = subprocess.Popen(command)

    def interrupt(number, _):
        # Ctrl-C has reached the whole group already. Fixtures get a while to remove their folders and accounts.
        if number != signal.SIGINT:
            os.kill(child.pid, signal.SIGINT)
        signal.alarm(TIDYING_SECONDS)

    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, interrupt)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child.pid, signal.SIGKILL))
    pid = None
    while pid != child.pid:
        pid, status = os.wait()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM:
        signal.signal(number, signal.SIG_IGN)
    while left := psutil.Process().children(recursive=True):
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=1)
    return 128 - code if (code := os.waitstatus_to_exitcode(status)) < 0 else code


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1:]))
