"""Ways to hurt a running installation. Each kills only processes of this one, by their ids."""

import math
import time
from contextlib import suppress

import psutil

from tests.support.waiting import until


def kill_server(server, workload, chance):
    server.kill()
    time.sleep(chance.uniform(0, 1))
    server.start()


def kill_postgres(server, workload, chance):
    """The server is left to bring it back."""
    _kill_postgres(server)
    server.wait_until_ready()


def kill_server_and_postgres(server, workload, chance):
    server.kill()
    _kill_postgres(server)
    server.start()


def kill_a_job(server, workload, chance):
    with suppress(psutil.NoSuchProcess):
        _a_live_job(workload.journal, chance).kill()


def kill_a_supervisor(server, workload, chance):
    with suppress(psutil.NoSuchProcess):
        supervisor = _a_live_job(workload.journal, chance).parent()
        if supervisor and str(server.data_dir) in " ".join(supervisor.cmdline()):
            supervisor.kill()


def kill_the_launcher(server, workload, chance):
    for child in psutil.Process(server.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            if "backends.local.launcher" in child.cmdline():
                child.kill()


def break_a_gpu(server, workload, chance):
    server.nvml.set(gpu := chance.randrange(16), lost=True)
    workload.call("admin", 'mutation { runBackgroundTask(name: "gpus") { name } }')
    time.sleep(chance.uniform(0.5, 1.5))
    server.nvml.set(gpu, lost=False)
    workload.call("admin", 'mutation { runBackgroundTask(name: "gpus") { name } }')


def step_the_clock(server, workload, chance):
    began = time.time()
    server.set_clock(chance.choice([days for days in (0, -1, 1, 35) if days != server.days_off]))
    workload.promises.clock_steps.append((began, time.time()))


def restore_a_backup(server, workload, chance):
    promises, backup = workload.promises, server.folder / f"backup-{len(workload.promises.restores)}"
    mark, began = promises.mark(), time.time()
    promises.restores.append((began, math.inf))
    assert server.run("backup", "--data-dir", server.data_dir, backup).returncode == 0
    time.sleep(chance.uniform(0, 2))
    server.kill()
    assert server.run("restore", "--force", "--data-dir", server.data_dir, backup).returncode == 0
    promises.take_back(mark)
    server.start()
    until("it schedules again", lambda: server.http.get("/readyz?strict").status_code == 200)
    promises.restores[-1] = began, time.time()


FAULTS = [kill_server, kill_postgres, kill_server_and_postgres, restore_a_backup, step_the_clock, step_the_clock]
FAULTS += [kill_a_job, kill_a_supervisor] * 2 + [kill_the_launcher, break_a_gpu]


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
