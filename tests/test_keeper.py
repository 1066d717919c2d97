"""What `make test` runs under."""

import signal
import subprocess
import sys

import psutil
import pytest

LEAVES_A_DAEMON = """
import subprocess, sys, time
try:
    print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, flush=True)
    time.sleep(float(sys.argv[1]))
finally:
    sys.exit(3)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux hands orphans to an ancestor.")
@pytest.mark.parametrize("is_interrupted", [False, True])
def test_nothing_outlives_the_tests_and_their_exit_code_is_kept(is_interrupted):
    tests = sys.executable, "-c", LEAVES_A_DAEMON, str(600 * is_interrupted)
    with subprocess.Popen([sys.executable, "-m", "tests.support.keeper", *tests], stdout=subprocess.PIPE) as keeper:
        daemon = int(keeper.stdout.readline())
        if is_interrupted:
            keeper.send_signal(signal.SIGTERM)
    assert (keeper.returncode, psutil.pid_exists(daemon)) == (3, False)
