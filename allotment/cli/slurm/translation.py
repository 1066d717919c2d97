"""What a script's flags come to: a job's options, and what its runtime needs to know."""

import math
import os
import re
import socket
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, cast

from allotment.cli import project_file
from allotment.cli.slurm import values
from allotment.cli.slurm.resources import choose_profile, size_of, size_variables
from allotment.cli.slurm.runtime.flags import Diagnostics, Flag, UsageError, appends, check_layout, exported, last_of
from allotment.cli.slurm.runtime.job import Submitted, is_node_variable
from allotment.client.submission import JobOptions, environment_here
from policy.model.arrays import parse_array
from policy.model.errors import Expected

_DEFAULTS = "project", "image", "time_limit", "grace", "labels", "no_borrow", "resumable"
_MB_IN_MIB = 1.048576
"""Slurm counts in powers of two, and Allotment in powers of ten."""
_RENDEZVOUS = "NNODES", "NODE_RANK", "MASTER_ADDR", "MASTER_PORT"


class Site(NamedTuple):
    username: str
    series_of: Mapping[str, str]
    """By profile."""
    largest_node: Callable[[str], int]
    """By series, in GPUs."""
    projects: Sequence[str] = ()
    """Some of those that take this person's jobs."""


def translate(
    given: Mapping[str, Flag], name: str, arguments: list[str], site: Site, diagnostics: Diagnostics
) -> tuple[JobOptions, Submitted]:
    """`name` is the job's, unless a flag gives another."""
    text, defaults = {key: flag.value for key, flag in given.items()}, project_file.read_defaults()
    options: dict[str, Any] = {key: defaults[key] for key in _DEFAULTS if key in defaults}
    if not (project := text.get("project") or text.get("account") or options.get("project") or _sole(site.projects)):
        raise UsageError(f"Say which project pays with --account or --project, or as project in {project_file.NAME}.")
    profile = choose_profile(given, site.series_of, defaults.get("profile") or _sole(site.series_of), diagnostics)
    size = size_of(given, lambda: site.largest_node(site.series_of.get(profile, profile)), diagnostics)
    check_layout(given, diagnostics)
    options |= {
        "project": project,
        "profile": profile,
        "name": text.get("job-name") or name,
        "nodes": size.nodes,
        "gpus": size.gpus,
        "cpus": size.cpus,
        "memory_gb": size.memory_mb and math.ceil(size.memory_mb * _MB_IN_MIB) / 1000,
        "workdir": os.path.abspath(text.get("chdir", ".")),
        "image": text.get("image") or options.get("image"),
        "array": text.get("array"),
        "begin": values.moment(given["begin"]) if "begin" in given else None,
        "wait_for_quota": True,  # Slurm queues a job that is over a limit.
        **values.dependencies(given.get("dependency"), diagnostics),
        **_grace(given.get("signal"), diagnostics),
    }
    if "time" in given:
        options["time_limit"] = (minutes := values.minutes(given["time"])) and f"{minutes}m"
    requeue = (last_of(given, "requeue", "no-requeue") or Flag("requeue", "", "")).name == "requeue"
    if not requeue:
        options |= {"no_borrow": True, "resumable": False}
    variables = size_variables(given, size) | _array_variables(given.get("array"))
    variables |= {"JOB_NAME": options["name"], "JOB_ACCOUNT": project, "JOB_PARTITION": profile}
    variables |= {"JOB_USER": site.username, "CLUSTER_NAME": "allotment"}
    variables |= {"SUBMIT_DIR": os.getcwd(), "SUBMIT_HOST": socket.gethostname()}
    inherited = {key: text[key] for key in ("ntasks-per-node", "gpus-per-task", "gpu-bind") if key in text}
    return cast(JobOptions, options), Submitted(
        arguments=arguments,
        environment=defaults.get("env", {}) | _environment(given.get("export"), defaults.get("env", {}), diagnostics),
        variables={f"SLURM_{key}": str(value) for key, value in variables.items() if value is not None},
        input=text.get("input") or os.devnull,
        output=text.get("output") or ("slurm-%A_%a.out" if "array" in given else "slurm-%j.out"),
        error=text.get("error", ""),
        append=appends(given),
        requeue=requeue,
        step_defaults=inherited | ({"ntasks": str(size.tasks)} if size.tasks else {}),
        ignore_unsupported="ignore-unsupported" in given,
    )


def _sole(choices: Collection[str]) -> str | None:
    return next(iter(choices)) if len(choices) == 1 else None


def _grace(flag: Flag | None, diagnostics: Diagnostics) -> dict[str, str]:
    if flag and (found := re.fullmatch("(?:[RB]+:)?(?:(?:SIG)?TERM|15)(?:@([0-9]{1,5}))?", flag.value.upper())):
        diagnostics.notes.append(
            f"{flag} becomes its grace period: SIGTERM comes at the time limit, and not before it."
        )
        return {"grace": f"{found[1] or 60}s"}
    if flag:
        diagnostics.refuse(flag, "a job gets SIGTERM, at a pause or at its time limit, and no other signal")
    return {}


def _array_variables(flag: Flag | None) -> dict[str, object]:
    if flag is None:
        return {}
    try:
        indexes = parse_array(flag.value)[0]
    except Expected as error:
        raise UsageError(f"{flag}: {str(error).removeprefix('array: ')}") from None
    step = re.fullmatch("[0-9]+-[0-9]+:([0-9]+)(%.*)?", flag.value)
    found = {"COUNT": len(indexes), "MIN": indexes[0], "MAX": indexes[-1], "STEP": step[1] if step else 1}
    return {f"ARRAY_TASK_{name}": value for name, value in found.items()}


def _environment(export: Flag | None, of_project: Mapping[str, str], diagnostics: Diagnostics) -> dict[str, str]:
    # Inside a job, the rendezvous variables are that job's and not the person's.
    own = () if "ALLOT_JOB_ID" in os.environ else _RENDEZVOUS
    more = {name: value for name, value in os.environ.items() if name.startswith("BASH_FUNC_") or name in own}
    chosen = exported(export, environment_here() | more | dict(of_project))
    for name in dict.fromkeys(re.findall("(?:^|,)([A-Z_]+)(?=[=,]|$)", export.value) if export else ()):
        if export and (is_node_variable(name) or (name in os.environ and name not in chosen)):
            diagnostics.refuse(
                export._replace(value=name), "that variable is Allotment's, or true only of this sign-in"
            )
    return {name: value for name, value in chosen.items() if not is_node_variable(name)}
