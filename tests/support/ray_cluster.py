"""A real Ray cluster on loopback, with logical GPUs and token auth. Run as a script, this file hosts it."""

import importlib.util
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.ports import free_port, listening
from tests.support.waiting import until

GPUS_PER_NODE = 4
NODES = ("ray-1", "ray-2")
LABELS = {"ray.io/accelerator-type": "H100"}
_AGENT_PORTS = ("dashboard_agent_listen_port", "runtime_env_agent_port", "metrics_agent_port")
# Each job starts several Pythons that import Ray and soon exit. Collecting garbage is a fifth of their work.
_LESS_COLLECTING = "import atexit, gc; gc.set_threshold(200_000); atexit.register(gc.freeze)"


def ray_installed() -> bool:
    return importlib.util.find_spec("ray") is not None


def loopback_environment(home: Path) -> dict[str, str]:
    """Without HOME and every RAY_ variable here, Ray contacts addresses outside the machine."""
    home.mkdir(exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (home / "sitecustomize.py").write_text(_LESS_COLLECTING)
    return {
        "HOME": str(home),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        "PYTHONPATH": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_GRAFANA_HOST": "DISABLED",
    }


class RayCluster:
    """`ray-1` is the head. Only other nodes can be removed."""

    def __init__(self, folder: Path):
        self.token = secrets.token_hex(16)
        self.port = free_port()
        self.address = f"http://127.0.0.1:{self.port}"
        self._folder = folder
        self._log = folder / "host.log"
        env = loopback_environment(folder / "home") | {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": self.token,
            "RAY_TMPDIR": str(folder),
            "TMPDIR": str(folder),
            "RAY_worker_niceness": "0",  # at Ray's 15, a busy machine starves them
            "RAY_memory_monitor_refresh_ms": "0",
            # Spare workers, metrics and the log monitor would take much of a small machine, and no test reads them.
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "RAY_enable_metrics_collection": "0",
            "REPORTER_UPDATE_INTERVAL_MS": "60000",
            # A dead node is missed within seconds; a merely slow one has as long to answer as ever.
            "RAY_health_check_period_ms": "500",
            "RAY_agent_register_timeout_ms": "180000",
            "RAY_worker_register_timeout_seconds": "180",
            "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "180",
            "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "180",
        }
        with self._log.open("w") as log:
            self._host = subprocess.Popen(
                [sys.executable, "-P", __file__, str(self.port)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=env,
                cwd=folder,
                start_new_session=True,  # an interrupted test run then ends it tidily, by closing its input
                text=True,
            )

    def add_node(self, name: str, gpus: int = GPUS_PER_NODE, labels: dict[str, str] = LABELS) -> None:
        # A raylet that must learn a port from one of its agents waits 15 seconds, which cannot be set, and dies.
        ports = {option: free_port() for option in (*_AGENT_PORTS, "metrics_export_port")}
        (libraries := self.libraries(name)).mkdir(exist_ok=True)
        self._ask({"add": name, "gpus": gpus, "labels": labels, "ports": ports, "libraries": str(libraries)})
        until(f"the agents of {name} listen", lambda: all(listening(ports[option]) for option in _AGENT_PORTS))

    def libraries(self, name: str) -> Path:
        """A `FakeNvml` in this folder is that node's."""
        return self._folder / f"lib-{name}"

    def remove_node(self, name: str) -> None:
        """As if its power were cut."""
        self._ask({"remove": name})

    def gpu_holders(self) -> list[str]:
        """The Ray jobs that have a placement group or an actor with GPUs."""
        with httpx.Client(base_url=self.address, headers={"Authorization": f"Bearer {self.token}"}, timeout=60) as api:
            groups, actors = (
                api.get(f"/api/v0/{kind}?detail=1&limit=10000").json()["data"]["result"]["result"]
                for kind in ("placement_groups", "actors")
            )
            drivers = {group["creator_job_id"] for group in groups if group["state"] != "REMOVED"}
            drivers |= {
                a["job_id"] for a in actors if a["state"] != "DEAD" and "GPU" in (a["required_resources"] or ())
            }
            jobs = {job["job_id"]: f"{job['submission_id']} ({job['status']})" for job in api.get("/api/jobs/").json()}
        return [jobs.get(driver, driver) for driver in drivers]

    def processes(self) -> list[psutil.Process]:
        return psutil.Process(self._host.pid).children(recursive=True)

    def close(self) -> None:
        started = self.processes()
        with suppress(subprocess.TimeoutExpired):
            self._host.communicate(timeout=30)
        self._host.kill()
        self._host.wait()
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _ask(self, request: dict) -> None:
        print(json.dumps(request), file=self._host.stdin, flush=True)
        assert self._host.stdout.readline() == "done\n", self._complaints()

    def _complaints(self) -> str:
        logs = [self._log, *self._log.parent.glob("ray/session_latest/logs/raylet*.err")]
        return "\n".join(log.read_text()[:3000] for log in logs)


@contextmanager
def ray_cluster(nodes: tuple[str, ...] = NODES) -> Iterator[RayCluster]:
    folder = Path(tempfile.mkdtemp(prefix="ray", dir="/tmp"))  # short, for the sockets in it
    cluster = RayCluster(folder)
    try:
        for name in nodes:
            cluster.add_node(name)
        yield cluster
    finally:
        cluster.close()
        shutil.rmtree(folder, ignore_errors=True)


def _host(dashboard_port: int) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from ray._private import services
    from ray.cluster_utils import Cluster

    def start_process(command, kind, *, start=services.start_ray_process, **options):
        """Ray tells a raylet every port but this one."""
        if kind == "raylet":
            command = [*command, f"--dashboard_agent_listen_port={request['ports']['dashboard_agent_listen_port']}"]
        return start(command, kind, **options)

    services.start_ray_process = start_process
    head = {"include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": dashboard_port}
    cluster, nodes = Cluster(), {}
    for request in map(json.loads, sys.stdin):
        if "add" in request:
            os.environ["LD_LIBRARY_PATH"] = request["libraries"]
            nodes[request["add"]] = cluster.add_node(
                node_ip_address="127.0.0.1",
                num_cpus=2,
                memory=4 * 10**9,
                include_log_monitor=False,
                num_gpus=request["gpus"],
                # The rank is for the KubeRay backend, whose pods these nodes stand in for.
                labels=request["labels"] | {"allotment/node": request["add"], "allotment/rank": str(len(nodes))},
                **request["ports"],
                **({} if nodes else head),
            )
        else:
            cluster.remove_node(nodes.pop(request["remove"]), allow_graceful=False)
        print("done", file=answers, flush=True)
    for node in [*cluster.worker_nodes, cluster.head_node]:
        node.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)


if __name__ == "__main__":
    _host(int(sys.argv[1]))
