"""A rank's end of sampler.py. That is a process of its own, so that a hung or crashing NVML takes nothing with it."""

import json
import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import ray

_FRESH_SECONDS = 10
_HUNG = None, "DRIVER", "NVML does not answer"
_CHUNK = 1 << 20


class GpuWatch:
    """`timeout` is how long NVML may be silent before it counts as hung."""

    def __init__(self, program: str, ids: list[str], in_pod: bool, timeout: float) -> None:
        self._program, self._timeout = program, timeout
        labels = {}
        with suppress(AttributeError):  # an older Ray
            labels = ray.get_runtime_context().get_node_labels()
        self._task: dict[str, Any] = {
            "binding": os.path.join(os.path.dirname(ray.__file__), "_private", "thirdparty", "pynvml"),
            "ids": ids,
            "in_pod": in_pod,
            "had_gpus": "ray.io/accelerator-type" in labels,
        }
        self._sampler = _Sampler(program, self._task)

    def sample(self, wait: float = 0) -> Any:
        """The latest if it is fresh, or None. It waits only for the first."""
        sampler = self._sampler
        sampler.read(time.monotonic() + wait, to_the_end=False)
        age = time.monotonic() - sampler.heard_at
        if sampler.running and age > _FRESH_SECONDS + self._timeout:
            return {"readings": [None] * len(self._task["ids"]), "faults": [_HUNG]}
        return sampler.latest if age < _FRESH_SECONDS else None

    def examine(self) -> list[Any]:
        """The faults since the start. Only a new process notices a driver that has been upgraded meanwhile."""
        samplers = [self._sampler]
        if self._sampler.latest:
            samplers.append(_Sampler(self._program, self._task | {"had_gpus": True}))
        for sampler in samplers:
            sampler.ask_to_end()
        deadline = time.monotonic() + self._timeout
        faults: list[Any] = []
        for sampler in samplers:
            sampler.read(deadline, to_the_end=True)
            faults += (sampler.latest["faults"] if sampler.latest else []) + [_HUNG] * sampler.running
            sampler.kill()
        return list(dict.fromkeys(map(tuple, faults)))


class _Sampler:
    def __init__(self, program: str, task: dict[str, Any]) -> None:
        self.latest: Any = None
        self.heard_at, self.running, self._unread = time.monotonic(), False, b""
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", "-c", program, json.dumps(task)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            self.running = True

    def read(self, deadline: float, *, to_the_end: bool) -> None:
        while self.running and (output := self._process.stdout):
            wait = max(0, deadline - time.monotonic()) if to_the_end or not self.latest else 0
            if not select.select([output], [], [], wait)[0]:
                return
            received = os.read(output.fileno(), _CHUNK)
            if not received:
                self.running = False
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(1)  # or it would be a zombie for as long as the job runs
            *lines, self._unread = (self._unread + received).split(b"\n")
            for line in lines:
                with suppress(ValueError):  # NVML prints some complaints
                    self.latest, self.heard_at = json.loads(line), time.monotonic()

    def ask_to_end(self) -> None:
        if self.running and self._process.stdin:
            self._process.stdin.close()

    def kill(self) -> None:
        if self.running:
            self._process.kill()
