"""What this machine offers to jobs."""

import json
import socket
from typing import NamedTuple

import pynvml

from backends import gpu_probe
from backends.local import gpus as nvml
from backends.local.units import can_limit
from backends.ray.inventory import INIT_LABEL, NAME_LABEL, SERIES_LABEL
from policy.config.validation import check_config
from policy.model.config import Config, Series
from policy.model.errors import Invalid
from policy.model.units import GB


class Machine(NamedTuple):
    gpus: int
    cpus: int
    memory_gb: float
    labels: dict[str, str]

    @property
    def ray_options(self) -> list[str]:
        amounts = f"--num-gpus={self.gpus}", f"--num-cpus={self.cpus}", f"--memory={round(self.memory_gb * GB)}"
        return [*amounts, f"--labels={json.dumps(self.labels)}"]

    def __str__(self) -> str:
        gpus = f"{self.gpus} × {self.labels[SERIES_LABEL]}" if self.gpus else "no GPU, so no jobs"
        return f"{self.labels[NAME_LABEL]}: {gpus}, {self.cpus} CPUs, {self.memory_gb:g} GB"


def this_machine(
    name: str | None,
    series: str | None,
    gpus: int | None,
    cpus: int | None,
    memory_gb: float | None,
    labels: dict[str, str],
) -> Machine:
    """What is not given is found."""
    look = gpu_probe.look(pynvml)
    if "error" in look and not look["no_driver"] and gpus != 0:
        raise Invalid(nvml.unusable_driver(look["error"]))
    # Ray gives out the first GPUs by index, so it cannot pass over one.
    if divided := [index for index, gpu in enumerate(look["gpus"][:gpus]) if gpu.get("mig")]:
        raise Invalid(f"GPU {divided[0]} is in MIG mode. Turn that off, or offer those before it: --gpus {divided[0]}.")
    models = [gpu.get("model") for gpu in look["gpus"]]
    kinds = sorted({nvml.series_id(model) for model in models if model})
    if len(kinds) > 1 and not series:
        raise Invalid(f"This machine has GPUs of several kinds ({', '.join(kinds)}). Name one series with --series.")
    if models and gpus is not None and gpus > len(models):
        raise Invalid(f"--gpus: NVML finds only {len(models)}.")
    series = series or next(iter(kinds), "gpu")
    labels |= {NAME_LABEL: name or socket.gethostname().split(".")[0].lower(), SERIES_LABEL: series}
    check_config(Config(series={series: Series(series, node_labels=labels)}))
    found_cpus, found_gb = nvml.machine_size()
    labels |= {INIT_LABEL: "systemd"} if can_limit() else {}
    return Machine(len(models) if gpus is None else gpus, cpus or int(found_cpus), memory_gb or found_gb, labels)
