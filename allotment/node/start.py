"""Starts Ray with a token, a private folder, and nothing that calls home."""

import fcntl
import ipaddress
import os
import secrets
import socket
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from allotment.node.machine import Machine
from allotment.node.unit import install_unit
from allotment.private_file import require_root_only, write_private
from backends.ray.head_file import Head, head_as_text, head_path, read_head
from policy.model.errors import Invalid

_LONGEST_FOLDER = 28
"""Ray's sockets lie 79 characters below it, and a socket's path may have 107."""
_RAY_ENVIRONMENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_GRAFANA_HOST": "DISABLED",
    # Ray's monitor may kill another job than the one that filled the memory.
    "RAY_memory_monitor_refresh_ms": "0",
    # Jobs inherit their worker's niceness. Spare workers, one for each CPU, would only take memory.
    "RAY_worker_niceness": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
}
# Ray has no flag that leaves out its client server: an open port that nothing uses, and fatal if it is slow to start.
_RAY = "from ray.scripts import scripts; scripts.get_ray_client_dependency_error = lambda: 'off'; scripts.main()"


def start_head(
    machine: Machine, ip: str | None, port: int, dashboard_port: int, run_root: Path, folder: Path, *, as_unit: bool
) -> None:
    _prepare(folder, as_unit=as_unit)
    require_root_only(run_root)
    if head_path(run_root).exists() and head_path(run_root).lstat().st_uid:
        raise Invalid(f"{head_path(run_root)} is not root's, so someone else may know its token. Remove it.")
    ip, known = _checked_ip(ip or _ip_of_host()), read_head(run_root)
    head = Head(f"{ip}:{port}", f"http://127.0.0.1:{dashboard_port}", known.token if known else secrets.token_hex(32))
    try:
        if not run_root.exists():
            run_root.mkdir(parents=True)
            run_root.chmod(0o711)
        write_private(head_path(run_root), head_as_text(head))
    except OSError as error:
        raise Invalid(f"Cannot write to the run root {run_root}: {error.strerror}.") from error
    print(f"This is the head, {machine}.")
    print(f"Start the server here with: ALLOT_BACKEND=ray ALLOT_RUN_AS=submitter ALLOT_RUN_ROOT={run_root} allot serve")
    print(f"On each other machine, mount {run_root} and run: {head.join_command(run_root)}")
    if as_unit:
        install_unit(run_root)
        return
    dashboard = "--include-dashboard=true", "--dashboard-host=127.0.0.1", f"--dashboard-port={dashboard_port}"
    _exec_ray(["--head", f"--port={port}", *dashboard, "--disable-usage-stats"], machine, ip, head, folder)


def start_member(
    machine: Machine, ip: str | None, address: str, run_root: Path, folder: Path, *, as_unit: bool
) -> None:
    _prepare(folder, as_unit=as_unit)
    if not machine.gpus:
        raise Invalid("NVML finds no GPU on this machine. Check `nvidia-smi`, or declare some with --gpus.")
    if (head := read_head(run_root)) is None or not os.access(run_root, os.W_OK):
        raise Invalid(
            f"{run_root} is not the head's run root, or root may not read and write it here. "
            "Mount it at the same path as on the head; over NFS, with no_root_squash."
        )
    host, _, port = address.partition(":")
    try:
        with socket.create_connection((host, int(port or head.address.rpartition(":")[2])), timeout=10) as probe:
            own_ip, reached = probe.getsockname()[0], "{}:{}".format(*probe.getpeername())
    except (OSError, ValueError, OverflowError) as error:
        raise Invalid(f"No head answers at {address}: {error}. That of {run_root} is at {head.address}.") from error
    if reached != head.address:
        raise Invalid(f"The head of {run_root} is at {head.address}, and {address} is not that.")
    print(f"Joining {head.address} as {machine}.")
    if as_unit:
        install_unit(run_root)
        return
    _exec_ray([f"--address={head.address}"], machine, _checked_ip(ip or own_ip), head, folder)


def _prepare(folder: Path, *, as_unit: bool) -> None:
    if os.geteuid() != 0:
        raise Invalid("Run this as root: a node starts each job as its submitter.")
    if find_spec("ray") is None:
        raise Invalid("A node needs Ray. Install Allotment with its extra: pip install '.[ray]'.")
    if len(bytes(folder)) > _LONGEST_FOLDER:
        raise Invalid(f"--dir: Ray needs a path of at most {_LONGEST_FOLDER} characters.")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if (found := folder.lstat()).st_uid != 0 or found.st_mode & 0o077:
            raise Invalid(f"--dir: {folder} will hold jobs' output, so only root may have any rights to it.")
        # With this file in its home, Ray does not ask cloud providers' metadata services where it is.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        if not as_unit:
            fcntl.flock(lock := os.open(folder / "lock", os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.set_inheritable(lock, True)
    except BlockingIOError:
        raise Invalid("This machine is a node already. To change it, stop that `allot node` first.") from None
    except OSError as error:
        raise Invalid(f"--dir: cannot use {folder}: {error.strerror}.") from error


def _ip_of_host() -> str:
    try:
        if not ipaddress.ip_address(found := socket.gethostbyname(socket.gethostname())).is_loopback:
            return found
    except OSError:
        pass
    raise Invalid("This host's name gives no address that other machines could reach. Say which with --ip.")


def _checked_ip(ip: str) -> str:
    try:
        socket.create_server((str(ipaddress.IPv4Address(ip)), 0)).close()
    except (OSError, ValueError):
        raise Invalid(f"--ip: {ip} is not an IPv4 address of this machine.") from None
    return ip


def _exec_ray(role: list[str], machine: Machine, ip: str, head: Head, folder: Path) -> NoReturn:
    env = {name: value for name, value in os.environ.items() if not name.startswith("ALLOT_")} | _RAY_ENVIRONMENT
    # Ray's jobs begin with whichever `python` comes first.
    path = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", os.defpath)])
    env |= {"RAY_AUTH_TOKEN": head.token, "HOME": str(folder), "RAY_TMPDIR": str(folder), "PATH": path}
    options = "--block", f"--node-ip-address={ip}", f"--temp-dir={folder / 'ray'}", *machine.ray_options
    print("Ray is starting, and runs until this is stopped.", flush=True)
    os.chdir(folder)
    os.execve(sys.executable, [sys.executable, "-P", "-c", _RAY, "start", *role, *options], env)
