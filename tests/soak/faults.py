"""Ways to hurt a running installation. Each kills only processes of this one, by their ids."""

import time
from contextlib import suppress

import psutil

from tests.support.server import until


def kill_server(server, journal, chance):
    server.kill()
    time.sleep(chance.uniform(0, 1))
    server.start()


def kill_postgres(server, journal, chance):
    """The server is left to bring it back."""
    _kill_postgres(server)
    server.wait_until_ready()


def kill_server_and_postgres(server, journal, chance):
    server.kill()
    _kill_postgres(server)
    server.start()


def kill_a_job(server, journal, chance):
    with suppress(psutil.NoSuchProcess):
        _a_live_job(journal, chance).kill()


def kill_a_supervisor(server, journal, chance):
    with suppress(psutil.NoSuchProcess):
        supervisor = _a_live_job(journal, chance).parent()
        if supervisor and str(server.data_dir) in " ".join(supervisor.cmdline()):
            supervisor.kill()


FAULTS = [kill_server, kill_postgres, kill_server_and_postgres, *[kill_a_job, kill_a_supervisor] * 2]


def _kill_postgres(server):
    with suppress(psutil.NoSuchProcess, FileNotFoundError):
        postmaster = psutil.Process(int((server.data_dir / "postgres/postmaster.pid").read_text().split()[0]))
        for process in postmaster, *postmaster.children():
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _a_live_job(journal, chance):
    def find():
        lately = {int(line.split()[5]) for line in journal.read_text().splitlines()[-10:]}
        for pid in chance.sample(sorted(lately), len(lately)):
            with suppress(psutil.NoSuchProcess):
                if str(journal) in (process := psutil.Process(pid)).cmdline():
                    return process
        return None

    return until("a job runs", find)
