"""The profile, nodes, GPUs, CPUs and memory that a script's flags come to."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from allotment.cli.project_file import NAME
from allotment.cli.slurm.runtime.flags import Diagnostics, Flag, UsageError, count_of, gpus_in, last_of, node_count
from allotment.cli.slurm.runtime.job import compressed_counts, spread
from allotment.cli.slurm.values import megabytes
from policy.model.text import first_few

_GPU_FLAGS = "gres", "gpus", "gpus-per-node", "gpus-per-task"
_SLURMS_PROFILES = {"all", "none", "energy", "task", "lustre", "network"}


class Size(NamedTuple):
    nodes: int
    gpus: int
    tasks: int | None
    """None if the script does not say."""
    cpus: int | None
    """On each node, as is the memory. None leaves it to Allotment."""
    memory_mb: int | None


def choose_profile(
    given: Mapping[str, Flag], series_of: Mapping[str, str], default: str | None, diagnostics: Diagnostics
) -> str:
    """`series_of` has every profile. A type of GPU says more than a partition, which is often just `gpu`."""
    own, partition = given.get("profile"), given.get("partition")
    if own and own.value not in series_of and set(own.value.lower().split(",")) <= _SLURMS_PROFILES:
        diagnostics.note(own, "Allotment does not record that")
        own = None
    known = f"The profiles are {first_few(list(series_of), 12)}" if series_of else "There is no profile yet"
    typed = [(flag, kind) for flag in map(given.get, _GPU_FLAGS) if flag and (kind := gpus_in(flag, Diagnostics())[1])]
    by_case = {id.lower(): id for id in series_of} | {id: id for id in series_of}
    kinds = [by_case.get(kind) or by_case.get(kind.lower()) for _, kind in typed]
    listed = [name for name in partition.value.split(",") if name in series_of] if partition else []
    offered = [*listed, *filter(None, [default])]
    if first := next(filter(None, kinds), None):
        offered = [*(name for name in offered if series_of.get(name) == first), first]
    if own and own.value not in series_of:
        raise UsageError(f"{own} is no profile. {known}.")
    if not (chosen := own.value if own else next(iter(offered), None)):
        unknown = next((f"{flag} names no profile. " for flag in (*(flag for flag, _ in typed), partition) if flag), "")
        raise UsageError(f"{unknown}Say where it runs with --profile or --partition, or as profile in {NAME}. {known}.")
    for (flag, _), profile in zip(typed, kinds, strict=True):
        if not profile or profile not in (chosen, series_of.get(chosen)):
            if own:
                diagnostics.notes.append(f"{flag}: its type gives way to the profile {chosen}.")
            else:
                diagnostics.refuse(flag, f"it would run on {chosen}, which is not of that type. Choose with --profile")
    if partition and chosen not in listed:
        diagnostics.note(partition, f"it runs on the profile {chosen}")
    return chosen


def size_of(given: Mapping[str, Flag], largest_node: Callable[[], int], diagnostics: Diagnostics) -> Size:
    """`largest_node` gives the most GPUs that a node of the series has."""
    nodes, tasks, tasks_per_node = node_count(given), count_of(given, "ntasks"), count_of(given, "ntasks-per-node")
    counts = {name: gpus_in(given.get(name), diagnostics)[0] for name in _GPU_FLAGS}
    stated = last_of(given, *(name for name in ("gres", "gpus-per-node") if counts[name] is not None))
    per_node, per_task, total = stated and counts[stated.name], counts["gpus-per-task"], counts["gpus"]
    if per_task and total and not (tasks or tasks_per_node):
        tasks = max(1, total // per_task)
    if nodes and tasks and tasks < nodes:
        diagnostics.notes.append(f"{given['nodes']} becomes {tasks}, as in Slurm: there are no more tasks than that.")
        nodes = tasks
    if not nodes and tasks and tasks_per_node:
        nodes = math.ceil(tasks / tasks_per_node)
    if tasks_per_node and nodes and not tasks:
        tasks = tasks_per_node * nodes
    if total is None and per_task and per_node is None:
        total = per_task * (tasks or tasks_per_node or nodes or 1)
    if not nodes and total:
        units = tasks if per_task and tasks else total
        fewest = math.ceil(total / (per_node or largest_node() or total))
        nodes = next((count for count in range(fewest, units + 1) if not units % count), 1)
    nodes = nodes or 1
    tasks = tasks or (tasks_per_node and tasks_per_node * nodes)
    gpus, most_tasks = (per_node or 0) * nodes if total is None else total, math.ceil((tasks or nodes) / nodes)
    named = "; ".join(str(flag) for flag in given.values() if flag.name in (*_GPU_FLAGS, "nodes", "ntasks"))
    if gpus % nodes or per_node not in (None, gpus // nodes) or (per_task or 0) * most_tasks > gpus // nodes:
        raise UsageError(f"Each of a job's nodes has the same number of GPUs, and these do not come to that: {named}.")
    if tasks_per_node and most_tasks > tasks_per_node:
        raise UsageError(f"{given['ntasks-per-node']} is too few for {tasks} tasks on {nodes} nodes.")
    if "exclusive" in given and not 0 < largest_node() <= gpus // nodes:
        diagnostics.refuse(given["exclusive"], f"a job has a node to itself by asking for its {largest_node()} GPUs")
    cpus = None if gpus or not tasks else most_tasks
    if flag := last_of(given, "cpus-per-task", "cpus-per-gpu"):
        cpus = flag.count() * (most_tasks if flag.name == "cpus-per-task" else gpus // nodes) or None
    memory = None
    if flag := last_of(given, "mem", "mem-per-cpu", "mem-per-gpu"):
        memory = (
            megabytes(flag) * {"mem": 1, "mem-per-cpu": cpus or most_tasks, "mem-per-gpu": gpus // nodes}[flag.name]
        )
        if not memory:
            diagnostics.note(flag, "it gets the share of memory that goes with its GPUs, or its CPUs")
    return Size(nodes, gpus, tasks, cpus, memory or None)


def size_variables(given: Mapping[str, Flag], size: Size) -> dict[str, object]:
    """Without SLURM_ before their names. As in Slurm, most are there only if the script has said so."""
    tasks = spread(max(size.tasks or 0, size.nodes), size.nodes)
    found: dict[str, object] = {
        "JOB_NUM_NODES": size.nodes,
        "NNODES": size.nodes,
        "NTASKS": size.tasks,
        "NPROCS": size.tasks,
        "TASKS_PER_NODE": compressed_counts(tasks),
        "CPUS_ON_NODE": size.cpus or tasks[0],
        "JOB_CPUS_PER_NODE": compressed_counts([size.cpus or tasks[0]] * size.nodes),
        "GPUS_ON_NODE": size.gpus // size.nodes or None,
    }
    for name in "ntasks-per-node", "cpus-per-task", "cpus-per-gpu", "gpus", "gpus-per-node", "gpus-per-task":
        found[name.upper().replace("-", "_")] = given[name].value if name in given else None
    if flag := last_of(given, "mem", "mem-per-cpu", "mem-per-gpu"):
        found["MEM_PER_NODE" if flag.name == "mem" else flag.name.upper().replace("-", "_")] = megabytes(flag)
    return found
