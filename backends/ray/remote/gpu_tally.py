"""Puts together what a gang's ranks say of their GPUs."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from backends.ray.remote.protocol import NVML_TIMEOUT_SECONDS, READINGS_SECONDS, Event, Sample

_MARGIN_SECONDS = 5


def with_ranks(faults: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """One list from each rank's own, with the rank put first in each fault."""
    return [[rank, *fault] for rank, own in enumerate(faults) for fault in own]


class GpuTally:
    def __init__(self, gpus: Sequence[int]) -> None:
        self._blank = [Sample(readings=[None] * count, faults=[]) for count in gpus]
        self._samples: dict[int, tuple[float, Sample]] = {}
        self._reported_at = -math.inf
        self._reported_faults: list[list[Any]] = []

    def add(self, rank: int, sample: Sample | None) -> None:
        if sample:
            self._samples[rank] = time.monotonic(), sample

    def due(self, now_us: int) -> Event | None:
        """A change of faults is told at once."""
        now = time.monotonic()
        fresh = {rank: sample for rank, (at, sample) in self._samples.items() if at > now - _MARGIN_SECONDS}
        samples = [fresh.get(rank, blank) for rank, blank in enumerate(self._blank)]
        faults = with_ranks([sample["faults"] for sample in samples])
        if not fresh or (now < self._reported_at + READINGS_SECONDS and faults == self._reported_faults):
            return None
        self._reported_at, self._reported_faults = now, faults
        return {"read_at": now_us, "readings": [sample["readings"] for sample in samples], "faults": faults}


def examine(ranks: Sequence[Callable[[str], Any]], heartbeat: Callable[[], None]) -> list[list[Any]]:
    """The faults of all ranks, since the first to fail has often only lost touch with the faulty one."""
    found: list[list[Any]] = [[] for _ in ranks]

    def ask(index: int) -> None:
        with suppress(Exception):  # a lost node
            found[index] = ranks[index]("examine")

    threads = [threading.Thread(target=ask, args=(index,), daemon=True) for index in range(len(ranks))]
    deadline = time.monotonic() + NVML_TIMEOUT_SECONDS + _MARGIN_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive() and time.monotonic() < deadline:
            thread.join(0.5)
            heartbeat()
    return with_ranks(found)
