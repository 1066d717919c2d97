"""This host's GPUs, and who uses them, as NVML sees it."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

import psutil

from backends.interface import AttemptId, BackendUnavailable, GpuUse
from backends.local.gpu_numbers import Cards
from policy.model.config import Node, Series
from policy.model.units import GB

_BRAND_WORDS = {"nvidia", "tesla", "geforce", "quadro"}
_DISPLAY_SERVERS = {"X", "Xorg", "Xwayland", "gnome-shell", "kwin_wayland", "kwin_x11"}
"""These have every GPU of a desktop machine open, and do no work on them."""


@dataclass(frozen=True, slots=True)
class Tenant:
    attempt: AttemptId
    gpus: Set[int]


def registered(series: Sequence[Series]) -> list[int]:
    return [gpu for one in series for node in one.nodes for gpu in node.indexes]


def series_id(model: str) -> str:
    """`h100` for `NVIDIA H100 80GB HBM3`: the name up to its first word with a digit, less the brand."""
    words = [word for word in re.findall("[a-z0-9]+", model.lower()) if word not in _BRAND_WORDS]
    last = next((index for index, word in enumerate(words) if re.search("[0-9]", word)), len(words))
    return "-".join(words[: last + 1]) or "gpu"


def machine_size() -> tuple[float, float]:
    """This host's CPUs, and its memory in GB less a tenth for the system."""
    return psutil.cpu_count() or 1, round(0.9 * psutil.virtual_memory().total / GB, 1)


def detect(host: str, cards: Cards) -> list[Series]:
    """A series for each model of whole GPU. Empty with no NVIDIA driver."""
    _check_driver(cards)
    indexes: dict[str, list[int]] = defaultdict(list)
    for number, gpu in cards.gpus.items():
        if "model" in gpu and not gpu.get("mig"):
            indexes[gpu["model"]].append(number)
    found: dict[str, Series] = {}
    for model, gpus in indexes.items():
        id = series_id(model)
        if id in found:
            id = f"{id}-{len(found) + 1}"
        found[id] = Series(id, (Node(host, len(gpus), tuple(gpus), *machine_size()),), display_name=model)
    return list(found.values())


def gpu_use(cards: Cards, tenants: Mapping[int, Tenant]) -> list[GpuUse] | None:
    """`tenants` is keyed by supervisor pid: every descendant of a supervisor belongs to its attempt."""
    _check_driver(cards)
    users = {
        number: {*gpu["pids"], *(pid for pid in gpu["graphics_pids"] if not _is_display_server(pid, tenants))}
        for number, gpu in cards.gpus.items()
        if "pids" in gpu
    }
    for number, gpu in cards.gpus.items():
        # One that is gone runs nothing, and must not hide the others.
        if number not in users and (error := gpu.get("error") or (not users and gpu.get("silent"))):
            raise BackendUnavailable(f"GPU {number} cannot be read ({error}).")
    if not users:
        return None
    held: dict[int, set[int]] = defaultdict(set)
    for number, pids in users.items():
        for pid in pids:
            held[_supervisor_of(pid, tenants) or pid].add(number)
    unused = {gpu for gpu, pids in users.items() if not pids}
    uses = []
    for supervisor, tenant in tenants.items():
        gpus = held.pop(supervisor, set())
        idle = tenant.gpus & unused
        uses.append(GpuUse(tenant.attempt, len(gpus), f"processes on {_name(gpus)}", idle_gpus=len(idle)))
    for pid, gpus in sorted(held.items()):
        uses.append(GpuUse(None, len(gpus), f"{_describe(pid)}: {_name(gpus)}", certain=False))
    return uses


def unusable_driver(error: str) -> str:
    return f"The NVIDIA driver cannot be used ({error})."


def _check_driver(cards: Cards) -> None:
    if cards.driver_error:
        raise BackendUnavailable(unusable_driver(cards.driver_error))


def _is_display_server(pid: int, tenants: Mapping[int, Tenant]) -> bool:
    try:
        return psutil.Process(pid).name() in _DISPLAY_SERVERS and _supervisor_of(pid, tenants) is None
    except psutil.Error:
        return False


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
