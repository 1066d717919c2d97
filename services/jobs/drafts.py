"""The job that a request becomes: its project, profile, defaults and name, under the present configuration."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from posixpath import basename

from policy.config.validation import check_size
from policy.model.arrays import task_name
from policy.model.config import Config, Profile, Project, Series
from policy.model.errors import Invalid
from policy.model.slices import is_mig_slice, is_time_slice
from policy.model.specs import JobSpec, LaunchMode, part_of
from policy.model.units import Instant, format_duration
from services.core.access import Caller
from services.core.cluster import Cluster
from services.core.errors import Forbidden, NotFound
from services.core.job_records import JobRecord
from services.jobs.accounts import check_ray_access, runs_as_ray
from services.jobs.requests import MAX_NAME_LENGTH, JobRequest

MAX_GPUS = 1_000_000
_IGNORED = {
    "image": "does not use the image: the command runs directly on its nodes",
    "cpus": "does not reserve or limit its CPUs, as the nodes declare none",
    "memory_gb": "does not reserve or limit its memory, as the nodes declare none",
}
_INTERPRETER = re.compile(r"python[0-9.]{0,9}|torchrun|accelerate|deepspeed|uv|(ba|z)?sh|Rscript|julia")
_SCRIPT = re.compile(r"(?:[^=\s]*/)?(\w[\w.-]{0,80}\.(?:py|sh|R|jl))")


def not_applied(job: JobRecord, cluster: Cluster) -> dict[str, str]:
    """What the backend accepts of this job and does not apply, by field, each with a sentence."""
    backend, series = cluster.site.backend, cluster.config.series.get(job.series)
    counted = {name for name in ("cpus", "memory_gb") if series and any(getattr(n, name) for n in series.nodes)}
    ignored = (name for name in backend.ignores if getattr(job, name) and name not in counted)
    found = {name: f"The {backend.name} backend {_IGNORED[name]}." for name in ignored}
    if runs_as_ray(cluster, job):
        found["account"] = (
            "As a driver or with a runtime environment, it runs as Ray's account and not its submitter's."
        )
    if series and is_mig_slice(series.k8s_resource, series.node_labels) and job.gpus > (job.nodes or 1):
        found["gpus"] = (
            "Every MIG slice is billed, but they do not add up to a larger GPU, and a process may see only one."
            " Start a process on each, or ask for one larger slice."
        )
    return found


def draft_job(submitter: Caller, request: JobRequest, now: Instant, sender: Caller | None = None) -> JobRecord:
    """The job that a checked request would become, without an id. Of an array, its first task."""
    config, spec = submitter.cluster.config, request.spec
    project, profile = _project(submitter, spec.project), _profile(config, spec.profile)
    check_ray_access(submitter.cluster, submitter.username, spec)
    gpus = profile.gpus if spec.gpus is None else spec.gpus
    nodes = spec.nodes if spec.nodes is not None or gpus != profile.gpus else profile.nodes
    _check_numbers(config, spec, gpus, nodes)
    _check_time_slices(config.series[profile.series], gpus, nodes)
    filled = part_of(spec, JobSpec)
    filled |= {"gpus": gpus, "nodes": nodes, "name": spec.name or _default_name(spec.command)}
    filled |= {name: getattr(spec, name) or getattr(profile, name) for name in ("image", "cpus", "memory_gb")}
    filled["resumable"] = profile.resumable if spec.resumable is None else spec.resumable
    filled["resumable"] &= not spec.interactive
    settings = config.settings
    filled["time_limit_us"] = spec.time_limit_us or settings.default_time_limit_us or settings.max_time_limit_us
    check_time_limit(sender or submitter, filled["time_limit_us"])
    if request.indexes:
        filled |= {"array_index": request.indexes[0], "name": task_name(filled["name"], request.indexes[0])}
    is_deferred = bool(spec.after or spec.throttle or (spec.begin_at or 0) > now)
    # Its limits as they stand now say nothing of when it will start.
    filled["wait_for_quota"] |= is_deferred or bool(request.indexes)
    return JobRecord(
        **filled,
        is_deferred=is_deferred,
        first_try=request.first_try,
        username=submitter.username,
        team_path=config.path(project.team),
        series=profile.series,
        submitted_at=now,
        retry_of=request.retry_of,
    )


def check_time_limit(caller: Caller, limit_us: int | None) -> None:
    most_us = caller.cluster.config.settings.max_time_limit_us
    if most_us and (limit_us or 0) > most_us and not caller.is_admin:
        raise Invalid(f"timeLimit may be at most {format_duration(most_us)} (max_time_limit).", field="timeLimit")


def _project(submitter: Caller, name: str) -> Project:
    submitter.refuse_auditor()
    config = submitter.cluster.config
    if (project := config.projects.get(name)) is None:
        raise NotFound(f"There is no project {name[:MAX_NAME_LENGTH]!r}.", field="project")
    if not submitter.may_submit_to(project):
        message = f"Project {name} belongs to team {project.team}, and {submitter.username} is not a member of it."
        raise Forbidden(message, field="project")
    if project.archived or (project.team and config.teams[project.team].archived):
        raise Invalid(f"Project {name}, or its team, is archived.", field="project")
    return project


def _profile(config: Config, id: str) -> Profile:
    if (profile := config.profile(id)) is None:
        known = ", ".join([*config.series, *config.profiles])
        hint = f"There are: {known}." if known else "An admin must register a series of GPUs first."
        raise NotFound(f"There is no profile {id[:MAX_NAME_LENGTH]!r}. {hint}", field="profile")
    return profile


def _check_numbers(config: Config, spec: JobSpec, gpus: int, nodes: int | None) -> None:
    if not 0 <= gpus <= MAX_GPUS:
        raise Invalid(f"gpus must be between 0 and {MAX_GPUS:,}, not {gpus}.", field="gpus")
    if nodes is not None and (nodes < 1 or gpus % nodes):
        raise Invalid(f"nodes: {gpus} GPUs cannot be shared equally among {nodes} nodes.", field="nodes")
    check_size(cpus=spec.cpus, memoryGb=spec.memory_gb)
    if not gpus and spec.mode is LaunchMode.DRIVER:
        raise Invalid("mode: a driver needs at least one GPU.", field="mode")
    if spec.time_limit_us == 0:
        raise Invalid("timeLimit must be longer than 0s.", field="timeLimit")
    longest = config.settings.max_grace_period_us
    if spec.grace_us is not None and spec.grace_us > longest:
        raise Invalid(f"gracePeriod may be at most {format_duration(longest)} (max_grace_period).", field="gracePeriod")


def _check_time_slices(series: Series, gpus: int, nodes: int | None) -> None:
    if is_time_slice(series.k8s_resource, series.node_labels) and gpus > (nodes or 1):
        raise Invalid(
            f"gpus: Series {series.id} is time slices, and a second on one node would be billed with no promise of more"
            " compute or memory. Ask for one GPU, or for as many nodes as GPUs.",
            field="gpus",
        )


def _default_name(command: Sequence[str]) -> str:
    """Only the program and its script: everyone sees a job's name, and not everyone may see its arguments."""
    words = command[0].split()
    name = basename(words[0].rstrip("/"))[:MAX_NAME_LENGTH] if words else ""
    if name in ("sh", "bash") and command[1:2] == ("-c",) and len(command) > 2:
        command = command[2].removeprefix("exec ").split()
    return _with_script(command) or (name if name and name.isprintable() else "job")


def _with_script(command: Sequence[str]) -> str | None:
    if command and _INTERPRETER.fullmatch(name := basename(command[0])):
        for before, word in pairwise(takewhile("-c".__ne__, command)):
            if found := _SCRIPT.fullmatch(word) or (before == "-m" and re.fullmatch(r"([\w.]{1,80})", word)):
                return f"{name} {found[1]}"
    return None
