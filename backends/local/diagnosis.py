"""What `allot doctor` checks of the local backend."""

import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from backends import gpu_probe
from backends.interface import Diagnosis
from backends.local import gpus
from backends.local.gpu_numbers import PINS_FILE, Cards
from backends.local.orders import find_account
from backends.local.record import Account
from policy.model.config import Series
from policy.model.errors import Invalid
from policy.model.units import GB

_LOW_SPACE = GB // 10


def diagnose(
    state_dir: Path, user: str | None, run_root: Path, series: Sequence[Series], cards: Cards
) -> list[Diagnosis]:
    return [
        *([_account(user, run_root)] if user else []),
        _space("Job records", state_dir),
        _space("Space for runs", run_root),
        _gpus(series, cards, state_dir),
    ]


def _nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists())


def _account(user: str, run_root: Path) -> Diagnosis:
    subject = "Jobs' account"
    try:
        account, _ = find_account(user)
    except Invalid as error:
        return Diagnosis(subject, False, str(error), "Run the server as root, and name an ordinary account.")
    if account and not can_enter(account, _nearest_existing(run_root)):
        remedy = "Set ALLOT_RUN_ROOT to a folder that this account can reach, such as /srv/allotment/runs."
        return Diagnosis(subject, False, f"{user} cannot enter {run_root}, so no job can start.", remedy)
    return Diagnosis(subject, True, f"Jobs run as {user}, who can reach {run_root}.")


def can_enter(account: Account, folder: Path) -> bool:
    probe = subprocess.run(
        ["/bin/sh", "-c", 'test -x "$0"', folder],
        user=account["uid"],
        group=account["gid"],
        extra_groups=account["groups"],
        env={},
        cwd="/",
        timeout=30,
    )
    return probe.returncode == 0


def _space(subject: str, folder: Path) -> Diagnosis:
    free = shutil.disk_usage(_nearest_existing(folder)).free
    enough = free >= _LOW_SPACE
    remedy = None if enough else "Free some space: `allot clean` removes the run directories of finished jobs."
    return Diagnosis(subject, enough, f"{free / GB:.1f} GB are free for {folder}.", remedy)


def _gpus(series: Sequence[Series], cards: Cards, state_dir: Path) -> Diagnosis:
    found, declared = cards.gpus, Counter(gpus.registered(series))
    present = len(found)
    if cards.driver_error:
        remedy = "See `nvidia-smi`. After an upgrade of the driver, reboot."
        if cards.look.get("no_driver"):
            remedy += f" If the GPUs are gone for good, remove {state_dir / PINS_FILE} and restart the server."
        return Diagnosis("GPUs", False, gpus.unusable_driver(cards.driver_error), remedy)
    if cards.nominal:
        return Diagnosis("GPUs", True, f"NVML finds no GPU, so the {declared.total()} registered GPUs are nominal.")
    remedy = "Register each of this host's GPUs once."
    if missing := declared.keys() - found.keys() - cards.missing:
        return Diagnosis("GPUs", False, f"GPU {min(missing)} is registered, but NVML finds only {present}.", remedy)
    for number in sorted(declared):
        gpu = found.get(number, {})
        if "model" not in gpu or "silent" in gpu:
            return Diagnosis("GPUs", False, f"GPU {number} does not answer NVML.", "Drain its node, and see dmesg.")
        if detail := ", ".join(detail for _, detail in gpu_probe.faults(gpu)) or gpu.get("error"):
            cure = (
                "Turn MIG mode off, or take it out of the registry." if gpu.get("mig") else "Reset it, and see dmesg."
            )
            return Diagnosis("GPUs", False, f"GPU {number} is unfit for jobs ({detail}).", cure)
    if shared := [gpu for gpu, count in declared.items() if count > 1]:
        return Diagnosis("GPUs", False, f"GPU {min(shared)} is registered twice, so two jobs could share it.", remedy)
    return Diagnosis("GPUs", True, f"{len(declared)} of the {present} GPUs that NVML finds are registered.")
