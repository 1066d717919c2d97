"""What runs inside the guest. It changes the machine, and at the end restarts it."""

import json
import os
import platform
import shlex
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx

from tests.guest import checks, keeper_checks
from tests.guest.checks import shell
from tests.support.ports import listening
from tests.support.server import ALLOT, Server
from tests.support.waiting import until

PEOPLE = "users: [{username: ada, quota: {max_concurrent_gpus: 8}}]"
NODE = "series: [{id: gpu, nodes: 1, gpus_per_node: 2, cpus_per_node: 2, memory_gb_per_node: 2}]"
BEFORE_REBOOT = Path("/var/lib/trial.json")
SERVICE = """[Service]
ExecStart={command}
Environment=ALLOT_RUN_AS=submitter
KillMode=process
Restart=always

[Install]
WantedBy=multi-user.target
"""
RAY_ON_LOOPBACK = "[Service]\nEnvironment=RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0\n"
failures = []


class SlowServer(Server):
    """An emulated machine may need several times as long as the tests allow."""

    def wait_until_ready(self):
        def settled():
            with suppress(httpx.HTTPError):
                return self.process.poll() is not None or self.http.get("/readyz").is_success
            return False

        until("the server is ready", settled, 900)
        super().wait_until_ready()


class Service(SlowServer):
    """The server as the manual has systemd run it."""

    def __init__(self, port=None):
        super().__init__(ALLOT_RUN_AS="submitter")
        self.data_dir, self.port = Path("/var/lib/allotment"), port or self.port
        self.url = self.http.base_url = f"http://127.0.0.1:{self.port}"
        self.process = SimpleNamespace(poll=lambda: None)

    def launch(self):
        command = shlex.join([*ALLOT, "serve", "--data-dir", str(self.data_dir), "--port", str(self.port)])
        Path("/etc/systemd/system/allotment.service").write_text(SERVICE.format(command=command))
        shell("systemctl enable --quiet --now allotment")

    def stop(self):
        shell("systemctl stop allotment")

    def log(self):
        return shell("journalctl -u allotment")


def check(server, *wanted):
    for each in wanted:
        began, name = time.monotonic(), each.__name__.replace("_", " ")
        try:
            seen = each(server) if server else each()
            print(f"ok      {name} ({time.monotonic() - began:.0f} s): {seen or ''}")
        except Exception:
            failures.append(name)
            print(f"FAILED  {name}\n{traceback.format_exc(-2)}{shell('journalctl -n 10 _PID=1')}")
        if server:
            server.cancel_all()


def prepare(server, *cluster):
    server.apply("\n".join([PEOPLE, *cluster]))
    server.cli("admin", "user-set", "ada", "--unix-user", "ada", timeout=300)


def local():
    with SlowServer(ALLOT_RUN_AS="submitter") as server:
        prepare(server, NODE)
        check(
            server,
            checks.a_job_runs_as_its_submitter_in_a_scope,
            checks.a_job_past_its_memory_is_told_so,
            checks.a_job_whose_child_is_killed_for_memory_fails,
            checks.a_job_that_exits_well_after_a_kill_for_memory_fails,
            checks.other_ends_are_not_put_down_to_memory,
            checks.a_job_opens_only_its_own_gpus,
            checks.a_shell_is_held_as_its_job_is,
            checks.a_busy_job_gets_its_cpus,
            checks.a_pause_gives_the_full_grace,
            checks.a_job_whose_supervisor_is_killed_runs_again,
            checks.a_job_outlives_a_restart_of_the_server,
            checks.limits_are_said_to_apply,
            checks.no_scope_is_left,
        )


def node():
    check(
        None,
        keeper_checks.it_runs_the_job_as_its_submitter_in_a_scope,
        keeper_checks.it_tells_of_a_kill_for_memory,
        keeper_checks.it_ends_the_job_when_the_nodes_service_stops,
        a_heads_unit_is_installed_and_starts_ray,
    )


def a_heads_unit_is_installed_and_starts_ray():
    (extras := Path("/etc/systemd/system/allotment-node.service.d")).mkdir()
    (extras / "guest.conf").write_text(RAY_ON_LOOPBACK)
    shell(shlex.join([*ALLOT, "node", "head", "--ip", "127.0.0.1", "--gpus", "2", "--systemd"]))
    try:
        until("Ray's own port listens", lambda: listening(6379), 400)
    finally:
        shell("systemctl disable --quiet --now allotment-node")


def service():
    (server := Service()).start()
    prepare(server, NODE)
    check(server, checks.a_job_outlives_a_restart_of_the_server)
    # Like one that saves a checkpoint, it exits with 0 when it is told to end.
    id, _ = checks.start_waiting(server, "trap 'exit 0' TERM; ")
    BEFORE_REBOOT.write_text(json.dumps({"job": id, "port": server.port, "failures": failures}))
    shell("systemctl reboot")
    time.sleep(600)


def after_reboot():
    def a_job_runs_again_after_a_reboot(server):
        return checks.runs_again(server, before["job"])

    before = json.loads(BEFORE_REBOOT.read_text())
    failures.extend(before["failures"])
    (server := Service(before["port"])).wait_until_ready()
    check(server, a_job_runs_again_after_a_reboot, checks.no_scope_is_left)


def main():
    if platform.node() != "guest" or "systemd.wants=trial.service" not in Path("/proc/cmdline").read_text():
        sys.exit("This is for the guest alone. Run: python -m tests.guest")
    if BEFORE_REBOOT.exists():
        parts = [after_reboot]
    else:
        systemd = shell("systemctl --version").splitlines()[0]
        print(f"\nLinux {platform.release()}, {systemd}, Python {platform.python_version()}, {os.cpu_count()} CPUs")
        shell("useradd --create-home ada")
        checks.stand_in_for_gpus()
        parts = [part for part in (local, node, service) if part.__name__ in sys.argv[1].split(",")]
    for part in parts:
        print(f"== {part.__name__}")
        try:
            part()
        except Exception:
            failures.append(part.__name__)
            traceback.print_exc()
    print(f"These failed: {'; '.join(failures)}." if failures else "Every check passed.")


if __name__ == "__main__":
    main()
