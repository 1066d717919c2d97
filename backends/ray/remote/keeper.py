"""Keeps one node's processes of an attempt, and kills them if the Ray worker that it serves dies or the node stops.

Standard input is a socket. An order comes in, and later a line for each request to stop; a line goes out when the
command has started, when it has exited, and when all of its processes are gone. Standard output is the job's.
"""

import json
import math
import os
import select
import shutil
import signal
import time
from contextlib import suppress

from backends.local import process_tree
from backends.local.agent import POLL_SECONDS, AgentStarter
from backends.local.record import Order
from backends.local.spawn import KILLED, CannotStart, make_run_dir, reset_signals, spawn
from backends.local.units import close_scopes, ran_out_of_memory

_WORKER = 0
_RECHECK_SECONDS = 0.05
_LONGEST_TMPDIR = 24
"""Ray puts sockets in it, whose paths must be short."""


def main() -> None:
    if os.fork():
        os._exit(0)  # detach, because Ray kills or signals the children of its own processes
    os.setsid()
    reset_signals()
    process_tree.adopt_orphans()
    signals = process_tree.signal_pipe(signal.SIGCHLD, signal.SIGTERM)
    with open(_WORKER, "rb", closefd=False) as worker:
        sent = json.loads(worker.readline())
    order: Order = sent
    node_is_fit, ray_tmpdir = False, _set_ray_tmpdir(order["env"]) if sent.get("gang") else None
    try:
        # Creating the run root here would put the job's checkpoints on this node's own disk.
        if not os.path.isdir(os.path.dirname(order["run_dir"])):
            raise CannotStart(f"The run directory {order['run_dir']} cannot be made: the run root is not mounted.")
        if order["account"] and os.geteuid() != 0:
            raise CannotStart("Ray does not run as root on this node, so it cannot start a job as its submitter.")
        make_run_dir(order)
        node_is_fit = True
        _keep(spawn(order, 0, 1), signals, order)
    except CannotStart as refusal:
        _tell(exit_code=refusal.exit_code, message=str(refusal), unfit=not node_is_fit)
    if ray_tmpdir:
        with suppress(RecursionError):
            shutil.rmtree(ray_tmpdir, ignore_errors=True)
    _tell(gone=True, verdict=close_scopes(order))


def _set_ray_tmpdir(env: dict[str, str]) -> str:
    """`ray.init()` joins the cluster that is named in this folder, and with none there it starts one.

    RAY_ADDRESS=local would also keep a job from the cluster that it has made itself with `ray start`.
    """
    base = env.get("TMPDIR", "")
    base = base if base.startswith("/") and len(base) <= _LONGEST_TMPDIR else "/tmp"
    env["RAY_TMPDIR"] = os.path.join(base, f"ray-{os.urandom(4).hex()}")
    return env["RAY_TMPDIR"]


def _tell(**news: object) -> None:
    with suppress(OSError):
        os.write(_WORKER, json.dumps(news).encode() + b"\n")


def _keep(command: int, signals: int, order: Order) -> None:
    _tell(started=command)
    groups, sources, kill_at, asked, exited = {command}, [signals, _WORKER], math.inf, False, False
    agent, is_first = AgentStarter(order), order["env"].get("NODE_RANK", "0") == "0"
    while True:
        exits, children_left = process_tree.reap()
        for pid, code in exits:
            if pid == command and not exited:
                exited = True
                # After a kill for memory, systemd ends the rest with SIGTERM, at which a job may well exit with 0.
                code = code or (KILLED if ran_out_of_memory(order) else 0)
                _tell(exit_code=code, signalled=kill_at < math.inf)
        groups = process_tree.signal_groups(groups, 0)
        if not children_left and not groups:
            return
        if _WORKER not in sources or time.monotonic() >= kill_at:
            process_tree.signal_tree(groups, signal.SIGKILL)
        elif (asked or exited) and kill_at == math.inf:
            kill_at = time.monotonic() + order["grace_us"] / 1e6
            process_tree.signal_tree(groups, signal.SIGTERM, signal.SIGCONT)
        is_ending = asked or exited
        if is_first and not is_ending:
            agent.poll()
        ready = select.select(sources, [], [], _RECHECK_SECONDS if is_ending else POLL_SECONDS)[0]
        if signals in ready and signal.SIGTERM in os.read(signals, 256):
            # The node's service is stopping, which does not reach the job's scope. It is as if the worker had died.
            os.dup2(os.open(os.devnull, os.O_RDWR), _WORKER)
        if _WORKER in ready:
            asked = True
            if not _receive():
                sources.remove(_WORKER)


def _receive() -> bytes:
    try:
        return os.read(_WORKER, 256)
    except ConnectionResetError:
        return b""
