"""Asks NVML how GPUs are. This runs on Ray's nodes too, so `nvml` is whichever copy of pynvml is at hand.

Any call may hang with the driver: make it in a process that can be given up.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypedDict

FATAL_XIDS = frozenset({46, 48, 62, 64, 74, 79, 95, 110, 119, 120, 136, 140, 143, 155, 156, 158})
"""Those for which NVIDIA's catalogue prescribes a reset or a reboot, less 109, which a program can cause."""
HUNG, UNLISTED = "NVML does not answer", "NVML no longer lists it"

_NOT_SUPPORTED, _NO_PERMISSION, _DRIVER_NOT_LOADED, _NO_LIBRARY, _NO_FUNCTION, _UNKNOWN = 3, 4, 9, 12, 13, 999
_CANNOT_TELL = _NOT_SUPPORTED, _NO_PERMISSION, _NO_FUNCTION
_GONE = 8, 11, 15, 16, 28  # no power, no interrupts, off the bus, needs a reset, not found
_MB = 10**6
_MOST_EVENTS = 10_000


class Gpu(TypedDict, total=False):
    """What NVML cannot tell is left out."""

    uuid: str
    model: str
    reading: list[int]
    """Utilisation in per cent, then the memory used and in all, in MB."""
    pids: list[int]
    graphics_pids: list[int]
    mig: bool
    ecc_errors: int
    silent: str
    """The error that shows it to be gone."""
    error: str
    """One that says nothing of its health."""


class Look(TypedDict, total=False):
    gpus: list[Gpu]
    """By index."""
    error: str
    """Why NVML cannot be used."""
    no_driver: bool
    """The error is one that a host without NVIDIA's GPUs gives too."""
    no_library: bool


def look(nvml: Any, indexes: Iterable[int] | None = None, *, processes: bool = False) -> Look:
    """With `indexes`, the other GPUs are left empty."""
    try:
        nvml.nvmlInit()
        try:
            every = range(nvml.nvmlDeviceGetCount())
            wanted = set(every if indexes is None else indexes)
            return {"gpus": [_gpu(nvml, index, processes) if index in wanted else {} for index in every]}
        finally:
            with suppress(nvml.NVMLError):
                nvml.nvmlShutdown()
    except nvml.NVMLError as error:
        no_driver = error.value in (_NO_LIBRARY, _DRIVER_NOT_LOADED)
        return {"gpus": [], "error": _describe(error), "no_driver": no_driver, "no_library": error.value == _NO_LIBRARY}


def _describe(error: Exception) -> str:
    return f"NVML: {error}".rstrip(".")


def _gpu(nvml: Any, index: int, processes: bool) -> Gpu:
    gpu: Gpu = {}

    def ask(question: Callable[..., Any], *arguments: object, gone: tuple[int, ...] = _GONE) -> Any:
        try:
            return question(*arguments)
        except nvml.NVMLError as error:
            if error.value in gone:
                gpu["silent"] = _describe(error)
            elif error.value not in _CANNOT_TELL:
                gpu["error"] = _describe(error)
        except nvml.NVMLLibraryMismatchError:  # a driver too old for the question
            pass
        return None

    # Many drivers give an unknown error for the handle of a GPU that has fallen off the bus.
    if (handle := ask(nvml.nvmlDeviceGetHandleByIndex, index, gone=(*_GONE, _UNKNOWN))) is None:
        return gpu
    if uuid := ask(nvml.nvmlDeviceGetUUID, handle):
        gpu["uuid"] = uuid
    if model := ask(nvml.nvmlDeviceGetName, handle):
        gpu["model"] = model
    if modes := ask(nvml.nvmlDeviceGetMigMode, handle):
        gpu["mig"] = modes[0] == nvml.NVML_DEVICE_MIG_ENABLE
    since_reset = nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, nvml.NVML_VOLATILE_ECC
    if errors := ask(nvml.nvmlDeviceGetTotalEccErrors, handle, *since_reset):
        gpu["ecc_errors"] = errors
    rates, memory = ask(nvml.nvmlDeviceGetUtilizationRates, handle), ask(nvml.nvmlDeviceGetMemoryInfo, handle)
    if rates is not None and memory is not None:
        gpu["reading"] = [min(rates.gpu, 100), memory.used // _MB, memory.total // _MB]
    if processes and (uses := ask(nvml.nvmlDeviceGetComputeRunningProcesses, handle)) is not None:
        gpu["pids"] = [use.pid for use in uses]
        gpu["graphics_pids"] = [use.pid for use in ask(nvml.nvmlDeviceGetGraphicsRunningProcesses, handle) or ()]
    return gpu


def faults(gpu: Gpu) -> list[tuple[str, str]]:
    """The lasting ones: the name of each one's `FaultKind`, and what was seen."""
    if "silent" in gpu:
        return [("SILENT", gpu["silent"])]
    found = [("MIG", "MIG mode is on")] if gpu.get("mig") else []
    if "ecc_errors" in gpu:
        found.append(("ECC", f"uncorrectable ECC errors: {gpu['ecc_errors']}"))
    return found


class XidListener:
    """NVML tells of an Xid only those who were listening. This keeps the GPUs open until its process ends."""

    def __init__(self, nvml: Any, indexes: Iterable[int]) -> None:
        self._nvml, self._events = nvml, None
        self._indexes: dict[bytes, int] = {}
        """By handle, since a GPU that is gone can no longer be asked which it is."""
        with suppress(nvml.NVMLError):
            nvml.nvmlInit()
            self._events = nvml.nvmlEventSetCreate()
            for index in indexes:
                with suppress(nvml.NVMLError):
                    handle = nvml.nvmlDeviceGetHandleByIndex(index)
                    nvml.nvmlDeviceRegisterEvents(handle, nvml.nvmlEventTypeXidCriticalError, self._events)
                    self._indexes[bytes(handle)] = index

    def heard(self) -> list[tuple[int, int]]:
        """The index and number of each fatal Xid since the last call."""
        found = []
        with suppress(self._nvml.NVMLError):  # a time-out, once there are no more
            for _ in range(_MOST_EVENTS if self._indexes else 0):
                event = self._nvml.nvmlEventSetWait_v2(self._events, 0)
                if event.eventData in FATAL_XIDS and bytes(event.device) in self._indexes:
                    found.append((self._indexes[bytes(event.device)], event.eventData))
        return list(dict.fromkeys(found))
