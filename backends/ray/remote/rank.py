"""The command on one node, as the runner sees it. In a gang this is a Ray actor, which holds the node's GPUs."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import ray

from backends.ray.remote.gpu_watch import GpuWatch

_POLL_SECONDS = 1
_CHECK_SECONDS = 5
"""If NVML is slower than this, the command starts on GPUs that have not been checked."""
_CHUNK = 1 << 20
_RAYS_OWN = ("RAY_", "ALLOT_")
_FOR_ANY_ACCOUNT = "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_DEVICE_ORDER"


class Rank:
    def __init__(self) -> None:
        self._news: dict[str, Any] = {}
        self._unread = b""
        self._gpus: GpuWatch | None = None
        self._unpolled_seconds, self._is_orphan = 0, False

    def locate(self) -> tuple[str, str, int]:
        """This node's GPUs for the attempt, its address, and a port that is free on it."""
        address = ray.util.get_node_ip_address()
        with socket.create_server((address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            return ",".join(map(str, ray.get_gpu_ids())), address, probe.getsockname()[1]

    def check(self, sampler_program: str, in_pod: bool, timeout: float) -> list[Any]:
        """Begins to watch its GPUs, and returns their faults."""
        if ids := list(map(str, ray.get_gpu_ids())):
            self._gpus = self._gpus or GpuWatch(sampler_program, ids, in_pod, timeout)
        sample = self._gpus and self._gpus.sample(_CHECK_SECONDS)
        return sample["faults"] if sample else []

    def examine(self) -> list[Any]:
        return self._gpus.examine() if self._gpus else []

    def start(self, keeper_program: str, order: dict[str, Any]) -> None:
        """A gang's command inherits no RAY_ variable: with Ray's token it could take more GPUs."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_RAYS_OWN)}
        # Ray's own variables are root's, and may hold anything.
        passed_on = {name: inherited[name] for name in _FOR_ANY_ACCOUNT if name in inherited}
        env = (passed_on if order["account"] else inherited) | order["env"]
        workdir = os.path.abspath(order["workdir"])
        self._keeper, theirs = socket.socketpair()
        self._output, writer = os.pipe()
        os.set_blocking(self._output, False)
        if order["account"] and os.geteuid() == 0:
            os.fchown(writer, order["account"]["uid"], order["account"]["gid"])  # for `> /dev/stderr`
        command = [sys.executable, "-I", "-S", "-X", "utf8", "-c", keeper_program]
        subprocess.run(command, stdin=theirs.fileno(), stdout=writer, stderr=writer, env=inherited, check=True)
        theirs.close()
        os.close(writer)
        order = order | {"env": env, "rank_envs": [{}], "workdir": workdir}
        self._keeper.sendall(json.dumps(order).encode() + b"\n")
        if timeout := order.get("orphan_seconds"):
            threading.Thread(target=self._end_if_orphaned, args=(timeout,), daemon=True).start()

    def _end_if_orphaned(self, timeout: int) -> None:
        """Counts sleeps, so that a machine that was frozen does not take that for silence."""
        while self._unpolled_seconds < timeout:
            time.sleep(1)
            self._unpolled_seconds += 1
        if not self._news.get("gone"):
            self._is_orphan = True
            with suppress(OSError):
                self._keeper.shutdown(socket.SHUT_WR)

    def stop(self) -> None:
        with suppress(OSError):
            self._keeper.sendall(b"stop\n")

    def poll(self) -> tuple[bytes, dict[str, Any]]:
        """New output, and all that the keeper has said. `gone` is held back until the output has been handed over."""
        self._unpolled_seconds = 0
        if self._is_orphan:
            raise ChildProcessError("it was out of touch with the head node, and ended the command")
        ready = select.select([self._keeper.fileno(), self._output], [], [], _POLL_SECONDS)[0]
        if self._keeper.fileno() in ready:
            received = b""
            with suppress(ConnectionResetError):
                received = self._keeper.recv(1 << 16)
            *lines, self._unread = (self._unread + received).split(b"\n")
            for line in lines:
                self._news |= json.loads(line)
            if not received and "gone" not in self._news:
                if command := self._news.get("started"):
                    with suppress(ProcessLookupError):
                        os.killpg(command, signal.SIGKILL)  # or it would run on beside the next attempt
                raise ChildProcessError("the process that watched over the command was killed")
        output = b""
        with suppress(BlockingIOError):
            output = os.read(self._output, _CHUNK)
        sample = self._gpus and self._gpus.sample()
        return output, self._news | {"gone": self._news.get("gone", False) and not output, "sample": sample}
