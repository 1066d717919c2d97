"""The flags that describe a job, and how they combine with the project's defaults."""

import math
import os
from collections.abc import Container
from typing import Annotated, Any, cast

import typer

from allotment.cli import project_file
from allotment.cli.options import stated
from allotment.cli.output import say
from allotment.client.submission import JobOptions
from policy.model.errors import Invalid

Project = Annotated[str | None, typer.Option(help=f"Decides which team pays. By default from {project_file.NAME}.")]
Profile = Annotated[str | None, typer.Option(help="A series of GPUs, or a named profile. By default from there too.")]
Gpus = Annotated[int | None, typer.Option(help="GPUs on all nodes together, or 0.")]
Share = Annotated[float | None, typer.Option(help="On each node. By default its GPUs' share.")]
Name = Annotated[str | None, typer.Option(help="Everyone can see it.")]
Env = Annotated[list[str] | None, typer.Option(metavar="K=V", help="A variable; K alone passes on yours.")]
Image = Annotated[str | None, typer.Option(help="On Kubernetes, the image.")]
TimeLimit = Annotated[str | None, typer.Option(help="Such as 6h, over all attempts.")]
NoBorrow = Annotated[bool, typer.Option("--no-borrow", help="Start only within the team's guarantee.")]
Here = Annotated[bool | None, typer.Option(help="Run in this directory, with this environment.")]
Upload = Annotated[bool | None, typer.Option(help="Send this directory, less what .gitignore lists, and run in that.")]
Inside = Annotated[str | None, typer.Option("--in", metavar="JOB", help="Run after that job, in its run directory.")]

_PLACES = "here", "upload", "workdir", "inside"


def job_options(env: list[str] | None, only: Container[str] | None = None, **flags: Any) -> JobOptions:
    """`flags` that are None were not given. `only` names the project's defaults that apply."""
    given = stated(**flags)
    defaults = {key: value for key, value in project_file.read_defaults().items() if only is None or key in only}
    if any(given.get(place) for place in _PLACES):
        if defaults.pop("upload", False) and given.get("inside"):
            say(f"Nothing is uploaded: it runs among the files of job {given['inside']}.")
        if given.get("upload") or given.get("inside"):
            defaults.pop("here", None)
    if "gpus" in given:
        defaults.pop("nodes", None)
    options = defaults | given | {"env": defaults.get("env", {}) | dict(map(_variable, env or ()))}
    for name in "project", "profile":
        if name not in options:
            raise typer.BadParameter(f"give it, or write it in {project_file.NAME}.", param_hint=f"--{name}")
    if not all(math.isfinite(options.get(name, 0)) for name in ("cpus", "memory_gb")):
        raise Invalid("--cpus and --memory-gb take numbers.")
    return cast(JobOptions, options)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals and name not in os.environ:
        raise Invalid(f"--env {name}: write {name}=VALUE, or set {name} to pass it on.")
    return name, value if equals else os.environ[name]
