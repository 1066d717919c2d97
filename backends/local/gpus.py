"""This host's GPUs, and who uses them, as NVML sees it."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import psutil
import pynvml

from backends.interface import AttemptId, GpuUse
from policy.model.config import Node, Series
from policy.model.units import GB

T = TypeVar("T")

_BRAND_WORDS = {"nvidia", "tesla", "geforce", "quadro"}


@dataclass(frozen=True, slots=True)
class Tenant:
    attempt: AttemptId
    gpus: Set[int]


def _ask_each_gpu(question: Callable[[Any], T]) -> list[T | None]:
    """By index, with None for a GPU that does not answer. Empty with no NVIDIA driver."""
    answers: list[T | None] = []
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            answers = [None] * pynvml.nvmlDeviceGetCount()
            for index in range(len(answers)):
                with suppress(pynvml.NVMLError):
                    answers[index] = question(pynvml.nvmlDeviceGetHandleByIndex(index))
        finally:
            pynvml.nvmlShutdown()
    return answers


def models() -> list[str | None]:
    return _ask_each_gpu(pynvml.nvmlDeviceGetName)


def series_id(model: str) -> str:
    """`h100` for `NVIDIA H100 80GB HBM3`: the name up to its first word with a digit, less the brand."""
    words = [word for word in re.findall("[a-z0-9]+", model.lower()) if word not in _BRAND_WORDS]
    last = next((index for index, word in enumerate(words) if re.search("[0-9]", word)), len(words))
    return "-".join(words[: last + 1]) or "gpu"


def machine_size() -> tuple[float, float]:
    """This host's CPUs, and its memory in GB less a tenth for the system."""
    return psutil.cpu_count() or 1, round(0.9 * psutil.virtual_memory().total / GB, 1)


def detect(host: str) -> list[Series]:
    """A series for each model of GPU. Empty with no NVIDIA driver."""
    indexes: dict[str, list[int]] = defaultdict(list)
    for index, model in enumerate(models()):
        if model:
            indexes[model].append(index)
    found: dict[str, Series] = {}
    for model, gpus in indexes.items():
        id = series_id(model)
        if id in found:
            id = f"{id}-{len(found) + 1}"
        found[id] = Series(id, (Node(host, len(gpus), tuple(gpus), *machine_size()),), display_name=model)
    return list(found.values())


def gpu_use(find_tenants: Callable[[], Mapping[int, Tenant]]) -> list[GpuUse] | None:
    """`tenants` is keyed by supervisor pid: every descendant of a supervisor belongs to its attempt."""
    answers = _ask_each_gpu(pynvml.nvmlDeviceGetComputeRunningProcesses)
    users = {gpu: {use.pid for use in uses} for gpu, uses in enumerate(answers) if uses is not None}
    if not users:
        return None
    tenants = find_tenants()
    held: dict[int, set[int]] = defaultdict(set)
    for gpu, pids in users.items():
        for pid in pids:
            held[_supervisor_of(pid, tenants) or pid].add(gpu)
    unused = {gpu for gpu, pids in users.items() if not pids}
    uses = []
    for supervisor, tenant in tenants.items():
        gpus = held.pop(supervisor, set())
        idle = tenant.gpus & unused
        uses.append(GpuUse(tenant.attempt, len(gpus), f"processes on {_name(gpus)}", idle_gpus=len(idle)))
    for pid, gpus in sorted(held.items()):
        uses.append(GpuUse(None, len(gpus), f"{_describe(pid)}: {_name(gpus)}", certain=False))
    return uses


def _supervisor_of(pid: int, tenants: Mapping[int, Tenant]) -> int | None:
    try:
        return next((parent.pid for parent in psutil.Process(pid).parents() if parent.pid in tenants), None)
    except psutil.Error:
        return None


def _describe(pid: int) -> str:
    try:
        process = psutil.Process(pid)
        return f"process {pid} ({process.name()}, of {process.username()})"
    except psutil.Error:
        return f"process {pid}"


def _name(gpus: Set[int]) -> str:
    return f"GPU{'s' * (len(gpus) > 1)} {', '.join(map(str, sorted(gpus)))}" if gpus else "no GPU"
