import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.support.require import require
from tests.support.server import Server
from tests.support.two_teams import SUBMIT_MANY, TWO_TEAMS, never_starting
from tests.support.waiting import until


@pytest.fixture
def on_a_small_disk():
    server = Server()
    server.data_dir.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=200m,mode=711", "tmpfs", server.data_dir]
    mounted = os.geteuid() == 0 and subprocess.run(mount).returncode == 0
    try:
        require("the right to mount a small disk", mounted)
        with server:
            yield server
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", server.data_dir], check=True)
        shutil.rmtree(server.folder, ignore_errors=True)


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(on_a_small_disk):
    server = on_a_small_disk
    server.apply(TWO_TEAMS)
    running = server.submit(
        "ada", "detector", 1, ["sh", "-c", "echo ready; until [ -e go ]; do sleep 0.1; done; exit 5"]
    )
    server.await_output(running, "ready")
    filler = server.data_dir / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))

    acknowledged = []
    while "errors" not in (reply := server.post("ada", SUBMIT_MANY, jobs=[never_starting()] * 20).json()):
        acknowledged += [job["id"] for job in reply["data"]["submitJobs"]]
    (error,) = reply["errors"]
    assert (error["extensions"]["code"], "No space left on device" in error["message"]) == ("UNAVAILABLE", True)
    (server.data_dir / "runs/jobs" / running / "go").touch()

    filler.unlink()
    until(
        "it takes jobs again",
        lambda: "errors" not in server.post("bo", SUBMIT_MANY, jobs=[never_starting(project="asr")]).json(),
    )
    assert server.reach(running, "FAILED")["exitCode"] == 5
    server.stop()
    server.start()
    queued = server.ask("ada", '{ jobs(filter: {user: "ada", states: [QUEUED]}) { totalCount } }')["totalCount"]
    assert queued == len(acknowledged)
