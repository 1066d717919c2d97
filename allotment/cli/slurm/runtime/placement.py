"""Which nodes and GPUs a step's tasks get."""

from __future__ import annotations

import fcntl
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from . import mailbox
from .flags import Diagnostics, Flag, UsageError, count_of, gpus_in, last_of, node_count
from .job import attempt_folder, devices, say, spread


class StepRequest(NamedTuple):
    tasks: list[int]
    """How many on each of its nodes."""
    needed: list[int]
    """Ranks of the nodes that it must use."""
    allowed: list[int]
    """Ranks of the nodes that it may use."""
    gpus_per_task: int | None
    gpus_per_node: int | None
    is_bound: bool
    overlaps: bool


def hostnames(text: str) -> list[str]:
    """Each name in a list such as gpu[01-03,7],login."""
    names = []
    for item in re.findall(r"(?:\[[^\]]*\]|[^,\s])+", text):
        if not (found := re.fullmatch(r"([^[]*)\[([^\]]*)\](.*)", item)):
            names.append(item)
            continue
        for span in found[2].split(","):
            if not (ends := re.fullmatch("([0-9]{1,6})(?:-([0-9]{1,6}))?", span)):
                raise UsageError(f"{item!r} is not a list of nodes such as gpu[01-03,7].")
            for number in range(int(ends[1]), int(ends[2] or ends[1]) + 1):
                names += hostnames(found[1] + str(number).zfill(len(ends[1])) + found[3])
    return names


def step_request(
    own: Mapping[str, Flag], defaults: Mapping[str, str], nodes: list[str], diagnostics: Diagnostics
) -> StepRequest:
    """`own` are srun's flags, and `defaults` the job's."""
    given = {**{name: Flag(name, value, "") for name, value in defaults.items()}, **own}
    needed, excluded = (_ranks(own.get(name), nodes) for name in ("nodelist", "exclude"))
    first = own["relative"].count(0) if "relative" in own else 0
    allowed = [rank for rank in range(first, len(nodes)) if rank not in excluded]
    count, per_node = node_count(own) or len(needed) or len(allowed), count_of(given, "ntasks-per-node")
    if not 0 < count <= len(allowed):
        raise UsageError(f"The step needs {count or 1} nodes, and the job has {len(allowed)} for it.")
    is_whole_job = count == len(nodes) and "ntasks-per-node" not in own
    tasks = count_of(given if is_whole_job or not per_node else own, "ntasks") or (per_node or 1) * count
    count = min(count, tasks)
    if needed and "relative" not in own and len(needed) >= count:
        allowed, needed = needed, []
    elif "relative" in own:
        allowed = allowed[:count]
    named = last_of(own, "gres", "gpus", "gpus-per-node")
    on_node = gpus_in(named, diagnostics)[0]
    if named and named.name == "gpus" and on_node:
        if on_node % count:
            raise UsageError(f"{named} cannot be shared equally among {count} nodes.")
        on_node //= count
    per_task = gpus_in((given if on_node is None else own).get("gpus-per-task"), diagnostics)[0]
    found = StepRequest(
        spread(tasks, count), needed, allowed, per_task, on_node, "gpu-bind" not in given, "overlap" in own
    )
    if (most := _gpus_needed(found, found.tasks[0])) > len(devices()):
        raise UsageError(f"The step needs {most} GPUs on a node, and the job has {len(devices())} on each.")
    return found


def _ranks(flag: Flag | None, nodes: list[str]) -> list[int]:
    names = hostnames(flag.value) if flag else []
    if unknown := [name for name in names if name not in nodes]:
        raise UsageError(f"{flag}: {unknown[0]!r} is none of the job's nodes, which are {','.join(nodes)}.")
    return sorted({nodes.index(name) for name in names})


def _gpus_needed(wanted: StepRequest, tasks: int) -> int:
    return max((wanted.gpus_per_task or 0) * tasks, wanted.gpus_per_node or 0)


@contextmanager
def placed(wanted: StepRequest, signals: list[int]) -> Iterator[tuple[int, dict[int, list[list[int]]]]]:
    """The step's number, and each task's GPUs by node. It waits while other steps have the GPUs that it names."""
    folder, has_waited = attempt_folder(), False
    while True:
        with open(folder / "lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            listed = mailbox.names(folder)
            held = _choose(wanted, [mailbox.read(folder / name) for name in listed if name.startswith("held-")])
            if held:
                number = sum(name.startswith("step-") for name in listed)
                (folder / f"step-{number}").mkdir()
                mailbox.write(folder / f"held-{number}", [] if wanted.overlaps else list(held.items()))
                break
        if signals:
            raise UsageError("The step was stopped while it waited for GPUs.")
        if not has_waited:
            say("srun", "Waiting for GPUs that other steps have. --overlap would share them.")
        has_waited = True
        time.sleep(3 * mailbox.POLL_SECONDS)
    try:
        yield number, {rank: _bind(wanted, held[rank], wanted.tasks[at]) for at, rank in enumerate(held)}
    finally:
        with open(folder / "lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / f"held-{number}").unlink()


def _choose(wanted: StepRequest, others: list[list[tuple[int, list[int]]]]) -> dict[int, list[int]] | None:
    """The nodes with the fewest steps, so that steps started side by side spread out."""
    claims = [] if wanted.overlaps else [claim for step in others for claim in step]
    steps, taken = Counter(rank for rank, _ in claims), {(rank, gpu) for rank, gpus in claims for gpu in gpus}
    free = {rank: [gpu for gpu in range(len(devices())) if (rank, gpu) not in taken] for rank in wanted.allowed}
    fitting = [rank for rank in free if len(free[rank]) >= _gpus_needed(wanted, wanted.tasks[0])]
    best = sorted(fitting, key=lambda rank: (rank not in wanted.needed, steps[rank]))[: len(wanted.tasks)]
    if len(best) < len(wanted.tasks) or any(rank in free and rank not in best for rank in wanted.needed):
        return None
    return {rank: free[rank][: _gpus_needed(wanted, wanted.tasks[at])] for at, rank in enumerate(sorted(best))}


def _bind(wanted: StepRequest, gpus: list[int], tasks: int) -> list[list[int]]:
    if (each := wanted.gpus_per_task) and wanted.is_bound:
        return [gpus[task * each : (task + 1) * each] for task in range(tasks)]
    names_none = wanted.gpus_per_task is None and wanted.gpus_per_node is None
    return [list(range(len(devices()))) if names_none else gpus] * tasks
