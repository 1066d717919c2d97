"""`allot shell`."""

import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Annotated

import typer

from allotment.cli import job_flags as flags
from allotment.cli.api import ask, client
from allotment.cli.follow import wait_until_running
from allotment.cli.output import say, working
from allotment.cli.terminal import attach
from allotment.client import Unreachable
from policy.model.arrays import JobReference
from policy.model.errors import Invalid

commands = typer.Typer()

_IDLE_COMMAND = ["sleep", "999999999"]
_DEFAULTS_FOR_A_SHELL = "project", "profile", "image", "env", "here", "upload"
_DISCONNECTED = 255
"""As ssh exits."""


@commands.command()
def shell(
    words: Annotated[list[str] | None, typer.Argument(metavar="[JOB] [-- CMD...]")] = None,
    project: flags.Project = None,
    profile: flags.Profile = None,
    gpus: flags.Gpus = None,
    cpus: flags.Share = None,
    memory_gb: flags.Share = None,
    name: flags.Name = None,
    here: flags.Here = None,
    upload: flags.Upload = None,
    inside: Annotated[
        str | None, typer.Option("--in", metavar="JOB", help="In that ended job's run directory.")
    ] = None,
    env: flags.Env = None,
    image: flags.Image = None,
    time_limit: flags.TimeLimit = None,
    no_borrow: flags.NoBorrow = False,
) -> None:
    """Open a terminal on GPUs: inside a running job of yours, or as a new job that ends when you leave."""
    asked = {"project": project, "profile": profile, "gpus": gpus, "cpus": cpus, "memory_gb": memory_gb, "name": name}
    asked |= {"here": here, "upload": upload, "inside": inside, "image": image, "time_limit": time_limit}
    asked["no_borrow"] = no_borrow or None
    if words and JobReference.read(words[0]):
        if env or any(value is not None for value in asked.values()):
            raise Invalid("A shell inside a job has what that job has. Those flags are for a new one.")
        raise typer.Exit(_attach_once_running(client().job(words[0]).number, words[1:]))
    options = flags.job_options(env, _DEFAULTS_FOR_A_SHELL, **asked, after_any=inside and [inside], interactive=True)
    options.setdefault("name", "shell")
    # Closing the window must give the GPUs back too.
    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with working("Uploading") if options.get("upload") else nullcontext():
        id = client().submit(_IDLE_COMMAND, **options).id
    ends_job = True
    try:
        say(f"This is job {id}. It ends when you leave.")
        raise typer.Exit(_attach_once_running(id, words or ()))
    except Unreachable as error:
        ends_job = False
        raise Unreachable(
            f"{error}. Job {id} goes on: `allot shell {id}` returns, `allot cancel {id}` ends it."
        ) from None
    finally:
        if ends_job:
            ask("mutation($id: ID!) { finishJob(id: $id) { id } }", id=id)


def _attach_once_running(id: str, command: Sequence[str]) -> int:
    wait_until_running(id)
    code = attach(id, command)
    return _DISCONNECTED if code is None else code
