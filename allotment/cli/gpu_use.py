"""How busy GPUs are, in words and in tables."""

from collections.abc import Iterator
from typing import Any

from allotment.cli.api import currency
from allotment.cli.output import local_time
from policy.model.text import count
from policy.model.units import format_cents

GPU_USE = "measuredGpuSeconds utilisation idleGpuSeconds idleAmount"
JOB_GPU_USE = f"""gpuSeconds gpuUse {{ {GPU_USE} peakMemoryGb idleSince pausesAt
    latest {{ utilisation memoryGb memoryTotalGb }} }}"""
IDLE_HEADERS = "MEASURED", "BUSY", "HELD AND IDLE", "IDLE COST"


def idle_cells(use: dict[str, Any] | None) -> list[str | None]:
    if use is None:
        return ["not measured", None, None, None]
    measured, idle = (f"{use[name] / 3600:,.2f}" for name in ("measuredGpuSeconds", "idleGpuSeconds"))
    return [measured, f"{use['utilisation']:.0%}", idle, use["idleAmount"] and format_cents(int(use["idleAmount"]))]


def gpu_use_notes(job: dict[str, Any]) -> Iterator[str]:
    use, is_running = job["gpuUse"], job["state"] == "RUNNING"
    if use is None:
        if is_running and job["gpus"]:
            yield "There is no measurement of how busy its GPUs are."
        return
    if latest := use["latest"]:
        memory = f"{latest['memoryGb']:,.1f} of {latest['memoryTotalGb']:,.1f} GB"
        yield f"Its GPUs are {latest['utilisation']:.0%} busy, and hold {memory} of memory."
    elif is_running:
        yield "Its GPUs are not being measured at present."
    measured, idle = (count(use[name] / 3600, "GPU-hour") for name in ("measuredGpuSeconds", "idleGpuSeconds"))
    cost = f", which cost {format_cents(int(use['idleAmount']))} {currency()}" if use["idleAmount"] else ""
    wasted = f" Held and idle: {idle}{cost}." if use["idleGpuSeconds"] else ""
    yield f"Over the {measured} measured, they were {use['utilisation']:.0%} busy.{wasted}"
    if use["idleSince"]:
        pause = f" Unless it uses them, it will be paused at {local_time(use['pausesAt'])}." if use["pausesAt"] else ""
        yield f"All of them have been idle since {local_time(use['idleSince'])}.{pause}"
