"""Holds a job's process to its share, in a transient scope of systemd. This runs on Ray's nodes too."""

import os
import subprocess

from backends.local.record import Limits, Order

_GPUS = "/proc/driver/nvidia/gpus"
_NVIDIA_MAJOR = 195
"""Of each GPU's device, and of the two below."""
_ALWAYS_OPEN = "/dev/nvidiactl", "/dev/nvidia-modeset"
_OTHER_DRIVERS = "block-*", *(f"char-{major}" for major in range(1, 512) if major != _NVIDIA_MAJOR)
"""Files' permissions still guard these. By number, since one such as nvidia-uvm may be loaded only on first use."""
_MANAGER = "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"
_TIMEOUT_SECONDS = 30


def can_limit() -> bool:
    return os.geteuid() == 0 and os.path.isdir("/run/systemd/system")


def enter_scope(limits: Limits, gpus: str) -> dict[str, str]:
    """Moves this process. `gpus` lists the host's indexes or UUIDs. Returns the variables that are then different."""
    # By default a shutdown would stop the scope first, and the job would seem to have ended by itself.
    properties = [["PIDs", "au", "1", str(os.getpid())], ["DefaultDependencies", "b", "false"]]
    if limits["millicpus"]:
        properties.append(["CPUQuotaPerSecUSec", "t", str(max(10, limits["millicpus"]) * 1000)])
    if limits["memory_mb"]:
        properties += [["MemoryMax", "t", str(limits["memory_mb"] * 10**6)], ["MemorySwapMax", "t", "0"]]
    if (own := own_gpu_files(gpus)) is not None:
        allowed = [*own, *_ALWAYS_OPEN, *_OTHER_DRIVERS]
        entries = (word for device in allowed for word in (device, "rw"))
        properties += [["DevicePolicy", "s", "closed"], ["DeviceAllow", "a(ss)", str(len(allowed)), *entries]]
    words = [limits["unit"], "fail", str(len(properties)), *(word for each in properties for word in each), "0"]
    _run("busctl", "call", *_MANAGER, "StartTransientUnit", "ssa(sv)a(sa(sv))", *words)
    _run("systemctl", "start", limits["unit"])  # waits for the start that was only queued
    return _renumbered(own)


def join_scope(limits: Limits, gpus: str) -> dict[str, str]:
    """The same for a scope that the job's command has entered already."""
    if not (group := _property(limits, "ControlGroup")):
        raise OSError(0, "its scope has ended")
    with open(f"/sys/fs/cgroup{group}/cgroup.procs", "r+b", buffering=0) as members:
        members.write(str(os.getpid()).encode())
    return _renumbered(own_gpu_files(gpus))


def ran_out_of_memory(order: Order) -> bool:
    try:
        return can_limit() and any(_property(limits, "Result") == "oom-kill" for limits in order.get("limits", ()))
    except OSError:
        return False


def close_scopes(order: Order) -> str | None:
    """Once the job's processes are gone. Returns what to tell the submitter, if the kernel killed one for memory."""
    messages = [_close_scope(limits) for limits in order.get("limits", ())] if can_limit() else []
    return next(filter(None, messages), None)


def _close_scope(limits: Limits) -> str | None:
    try:
        if _property(limits, "ActiveState") == "inactive":
            return None
        _run("systemctl", "stop", limits["unit"])
        result = _property(limits, "Result")
        if result != "success":
            _run("systemctl", "reset-failed", limits["unit"])
    except OSError:
        return None
    if result != "oom-kill":
        return None
    if not limits["memory_mb"]:
        return "It was killed because its node ran out of memory."
    most = limits["memory_mb"] / 1000
    return f"It was killed for memory: it may use {most:g} GB on a node. Ask for more with --memory-gb."


def _renumbered(own: list[str] | None) -> dict[str, str]:
    """CUDA counts only what it can open."""
    return {} if own is None else {"CUDA_VISIBLE_DEVICES": ",".join(map(str, range(len(own))))}


def own_gpu_files(gpus: str) -> list[str] | None:
    """None on a node with no driver. An index past the last card is a GPU that was only declared, and has no file."""
    if not (files := _gpu_files()):
        return None
    ids = [id for id in gpus.split(",") if id]
    if unknown := [id for id in ids if id not in files and not id.isdecimal()]:
        raise OSError(0, f"{unknown[0]} is neither the index nor the whole UUID of a GPU on its node")
    return [files[id] for id in ids if id in files]


def _gpu_files() -> dict[str, str]:
    """By UUID and by index, which NVML gives in the order of their places on the bus."""
    cards = []
    for place in sorted(os.listdir(_GPUS)) if os.path.isdir(_GPUS) else ():
        with open(f"{_GPUS}/{place}/information") as lines:
            facts = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
        if "Device Minor" in facts:
            cards.append((facts.get("GPU UUID"), f"/dev/nvidia{facts['Device Minor']}"))
    return {id: file for index, (uuid, file) in enumerate(cards) for id in (str(index), uuid) if id}


def _property(limits: Limits, name: str) -> str:
    return _run("systemctl", "show", "--value", f"--property={name}", limits["unit"])


def _run(*command: str) -> str:
    """With none of the job's variables, since this is root."""
    try:
        done = subprocess.run(
            command, env={"PATH": os.defpath}, cwd="/", capture_output=True, text=True, timeout=_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise OSError(0, "systemd does not answer") from None
    if done.returncode:
        raise OSError(0, done.stderr.strip().rstrip("."))
    return done.stdout.strip()
